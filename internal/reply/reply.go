// Package reply fits lists and text into the bytes that a tool's reply may take of a model's context.
package reply

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/text"
)

const (
	// Room is the bytes for the lists in a default reply. What is left of 4 KB holds the other members, and the envelope.
	Room = 3700
	// Short is the bytes that a note or a reason keeps in a full list.
	Short = 160
)

// Size returns the bytes that v takes in a list, with the escapes that it gains in a text block.
func Size(v any) int {
	data, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // an error recurs, and is reported, when the reply is written
	return len(data) + 1 + bytes.Count(data, []byte(`"`)) + bytes.Count(data, []byte(`\`))
}

// Fit returns as many items from the start as room holds, and the room left.
// The first is always kept, so that a reply is never empty for want of space.
func Fit[T any](items []T, room int) ([]T, int) {
	for i := range items {
		need := Size(&items[i])
		if need > room && i > 0 {
			return items[:i], room
		}
		room -= need
	}
	return items, room
}

// FitStrictly is Fit for a list that may be left empty.
func FitStrictly[T any](items []T, room int) []T {
	if kept, left := Fit(items, room); left >= 0 {
		return kept
	}
	return nil
}

// Clip cuts s to about this many bytes of a reply, where one character can take seven.
func Clip(s string, room int) string {
	const quotes = 5 // what Size counts for an empty string
	s = text.Clip(s, room)
	for need := Size(s) - quotes; need > room && s != "…"; need = Size(s) - quotes {
		s = text.Clip(s, len(s)*room/need)
	}
	return s
}
