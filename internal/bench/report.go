package main

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A line of the report is text, or the cells of a table's row.
type line struct {
	text  string
	cells []any
}

// lines are what the section being measured has reported, on one seed.
var lines []line

// say adds a paragraph to the report.
func say(format string, args ...any) {
	lines = append(lines, line{text: fmt.Sprintf("\n"+format, args...)})
}

// progress tells whoever is waiting, and stays out of the report.
func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, "… "+format+"\n", args...) }

// table starts a table.
func table(columns ...string) {
	say("| %s |\n|---|%s", strings.Join(columns, " | "), strings.Repeat("--:|", len(columns)-1))
}

func row(cells ...any) { lines = append(lines, line{cells: cells}) }

// print prints a section, given its lines on each seed. Each figure is the median of the
// seeds', and a target is judged by that. Paragraphs are the first seed's, and a row's words the middle one's.
func (b *bench) print(seeds [][]line) {
	for i, l := range seeds[0] {
		if l.cells == nil {
			fmt.Println(l.text)
			continue
		}
		shown := make([]string, len(l.cells))
		for j, cell := range l.cells {
			var same []any
			for _, other := range seeds {
				// A row that failed on one seed has no figure there.
				if i < len(other) && j < len(other[i].cells) && reflect.TypeOf(other[i].cells[j]) == reflect.TypeOf(cell) {
					same = append(same, other[i].cells[j])
				}
			}
			slices.SortStableFunc(same, func(x, y any) int { return cmp.Compare(magnitude(x), magnitude(y)) })
			shown[j] = b.score(same[len(same)/2])
		}
		fmt.Printf("| %s |\n", strings.Join(shown, " | "))
	}
}

// magnitude orders the values that one cell had on several seeds.
func magnitude(cell any) float64 {
	if t, ok := cell.(target); ok {
		return t.shortfall
	}
	switch v := reflect.ValueOf(cell); {
	case v.CanInt():
		return float64(v.Int())
	case v.CanFloat():
		return v.Float()
	}
	return 0
}

type (
	byteCount int
	perSecond float64
	ratio     float64
	average   float64 // of counts
	seconds   float64 // of virtual time
	share     float64 // from 0 to 1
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
	case average:
		return fmt.Sprintf("%.1f", v)
	case seconds:
		return fmt.Sprintf("%.0f s", v)
	case share:
		return fmt.Sprintf("%.0f%%", 100*v)
	}
	return fmt.Sprint(cell)
}

type figure interface{ ~int | ~int64 | ~float64 }

// A target is the cell that says what a figure should be, and whether it is.
type target struct {
	text      string
	shortfall float64 // above 0 if it is missed
}

func atMost[T figure](got, limit T) target {
	return target{"≤ " + show(limit), float64(got - limit)}
}

func atLeast[T figure](got, limit T) target {
	return target{"≥ " + show(limit), float64(limit - got)}
}

// score shows a cell, and counts it if it is a target.
func (b *bench) score(cell any) string {
	t, ok := cell.(target)
	switch {
	case !ok:
		return show(cell)
	case t.shortfall <= 0:
		b.met++
		return t.text + " met"
	}
	b.missed++
	return t.text + " **missed**"
}

// besidePeer starts a table for the rows that compare prints.
func besidePeer(peer string) { table("Figure", "Castellan", peer, "Ratio", "Target") }

func compare(name string, ours, theirs time.Duration, limit ratio) {
	row(name, ours, theirs, over(ours, theirs), atMost(over(ours, theirs), limit))
}

// alone starts a table for the rows that bound prints.
func alone() { table("Figure", "Castellan", "Target") }

func bound[T figure](name string, got, limit T) { row(name, got, atMost(got, limit)) }
