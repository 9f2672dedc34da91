package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// say prints a paragraph of the report.
func say(format string, args ...any) { fmt.Printf("\n"+format+"\n", args...) }

// progress tells whoever is waiting, and stays out of the report.
func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, "… "+format+"\n", args...) }

// table starts a table. Its rows print as they are measured.
func table(columns ...string) {
	fmt.Printf("\n| %s |\n|---|%s\n", strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)-1))
}

func row(cells ...any) { fmt.Printf("| %s |\n", strings.Join(each(cells, show), " | ")) }

type (
	byteCount int
	perSecond float64
	ratio     float64
)

func over[T figure](a, b T) ratio { return ratio(a) / ratio(b) }

func rate(n int, took time.Duration) perSecond { return perSecond(float64(n) / took.Seconds()) }

// show gives a figure about three digits, and its unit.
func show(cell any) string {
	digits := func(n float64, unit string) string {
		if n >= 999.5 {
			return fmt.Sprintf("%.0f%s", n, unit)
		}
		return strconv.FormatFloat(n, 'g', 3, 64) + unit
	}
	switch v := cell.(type) {
	case time.Duration:
		if v < time.Millisecond {
			return digits(v.Seconds()*1e6, " µs")
		}
		return digits(v.Seconds()*1e3, " ms")
	case byteCount:
		if v < 1e6 {
			return fmt.Sprintf("%d B", v)
		}
		return digits(float64(v)/1e6, " MB")
	case perSecond:
		return digits(float64(v), "/s")
	case ratio:
		return fmt.Sprintf("%.2f", v)
	}
	return fmt.Sprint(cell)
}

type figure interface{ ~int | ~int64 | ~float64 }

// atMost scores a figure, and returns the cell that gives its target and the verdict.
func atMost[T figure](b *bench, got, limit T) string {
	return b.score(got <= limit, "≤ "+show(limit))
}

func atLeast[T figure](b *bench, got, limit T) string {
	return b.score(got >= limit, "≥ "+show(limit))
}

func (b *bench) score(met bool, target string) string {
	if met {
		b.met++
		return target + " met"
	}
	b.missed++
	return target + " **missed**"
}

// besidePeer starts a table for the rows that compare prints.
func besidePeer(peer string) { table("Figure", "Castellan", peer, "Ratio", "Target") }

func (b *bench) compare(name string, ours, theirs time.Duration, limit ratio) {
	row(name, ours, theirs, over(ours, theirs), atMost(b, over(ours, theirs), limit))
}

// alone starts a table for the rows that bound prints.
func alone() { table("Figure", "Castellan", "Target") }

func bound[T figure](b *bench, name string, got, limit T) { row(name, got, atMost(b, got, limit)) }
