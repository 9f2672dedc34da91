package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"castellan/internal/text"
)

// report prints v as JSON under --json, and otherwise has show put it in words.
func (a *app) report(v any, show func()) error {
	if a.json {
		return a.printJSON(v)
	}
	show()
	return nil
}

func (a *app) printJSON(v any) error {
	return json.MarshalEncode(jsontext.NewEncoder(safeJSON{a.out}, jsontext.AllowInvalidUTF8(true)), v, json.Deterministic(true))
}

// safeJSON escapes what could drive a terminal. An encoder writes whole tokens, so no character is split.
type safeJSON struct{ io.Writer }

func (w safeJSON) Write(tokens []byte) (int, error) {
	_, err := io.WriteString(w.Writer, text.JSON(string(tokens)))
	return len(tokens), err
}

// say prints a line. No text in it can drive the terminal.
func (a *app) say(format string, args ...any) {
	a.print(text.Block(fmt.Sprintf(format, args...)))
}

// print writes a line as it is. If it is lost the command fails, unless its reader has left.
func (a *app) print(line string) {
	if _, err := fmt.Fprintln(a.out, line); err != nil && !errors.Is(err, syscall.EPIPE) {
		a.unwritten = err
	}
}

// table prints rows in columns, under a header if one is given.
func (a *app) table(header string, rows [][]string) {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	if header != "" {
		fmt.Fprintln(w, strings.ReplaceAll(header, " ", "\t"))
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Line(cell)
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	w.Flush()
	for line := range strings.Lines(out.String()) {
		a.print(strings.TrimRight(line, " \n"))
	}
}

// span words a number of seconds, to the precision that a glance needs.
func span(seconds int) string {
	d := time.Duration(seconds) * time.Second
	if d >= 10*time.Minute {
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	}
	return d.String()
}

// some joins the first few of a list, and counts the rest.
func some(items []string, n int) string {
	if len(items) <= n {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s +%d", strings.Join(items[:n], ", "), len(items)-n)
}

// count words a number of things whose plural takes an s.
func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// indented moves in each line of a text but the first.
func indented(s string) string { return strings.ReplaceAll(s, "\n", "\n    ") }

// when returns the words if the condition holds, and otherwise none.
func when(holds bool, words string) string {
	if holds {
		return words
	}
	return ""
}

// mermaidLabel escapes the markup that Mermaid reads even inside quotes.
func mermaidLabel(s string) string {
	var label strings.Builder
	for _, r := range text.Line(s) {
		if strings.ContainsRune("\"#&<>`%$\\*", r) {
			fmt.Fprintf(&label, "#%d;", r)
		} else {
			label.WriteRune(r)
		}
	}
	return label.String()
}

// isTerminal reports whether a stream is a terminal.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
