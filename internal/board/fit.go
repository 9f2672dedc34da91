package board

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// replyBytes is the room for the lists in a default reply. What is left of 4 KB
// holds the other members, and the envelope.
const replyBytes = 3700

// size returns the bytes that v takes in a list, with the escapes that it gains in a text block.
func size(v any) int {
	data, _ := json.Marshal(v, jsontext.AllowInvalidUTF8(true)) // an error recurs, and is reported, when the reply is written
	return len(data) + 1 + bytes.Count(data, []byte(`"`)) + bytes.Count(data, []byte(`\`))
}

// fit returns as many items from the start as room holds, and the room left.
// The first is always kept, so that a reply is never empty for want of space.
func fit[T any](items []T, room int) ([]T, int) {
	for i := range items {
		need := size(&items[i])
		if need > room && i > 0 {
			return items[:i], room
		}
		room -= need
	}
	return items, room
}
