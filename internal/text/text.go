// Package text makes other people's text fit to store, quote and show.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clip cuts s to at most limit bytes at a character boundary, and marks the cut with "…".
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	end := max(limit-len("…"), 0)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + "…"
}

// Line returns s as one line that cannot drive a terminal.
func Line(s string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' {
			return ' '
		}
		return printable(r)
	}, s)
}

// Block is Line for text that keeps its line breaks and tabs.
func Block(s string) string { return strings.Map(printable, s) }

// JSON escapes the control characters that JSON text may hold raw, and a terminal would obey.
func JSON(s string) string {
	var out strings.Builder
	for _, r := range s {
		if r >= 0x7f && printable(r) != r {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func printable(r rune) rune {
	switch {
	case r == '\n' || r == '\t':
		return r
	case r == '\r':
		return -1
	case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
		return utf8.RuneError
	}
	return r
}

// Dollars words a cost, with enough digits that a small one does not read as nothing.
func Dollars(cost float64) string {
	if cost > 0 && cost < 0.01 {
		return fmt.Sprintf("$%.6f", cost)
	}
	return fmt.Sprintf("$%.2f", cost)
}
