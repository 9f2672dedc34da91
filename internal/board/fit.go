package board

import (
	"github.com/go-json-experiment/json"
)

// replyBytes is the room for the lists in a default reply. What is left of 4 KB
// holds the other members, and the escapes that the reply gains as a text block.
const replyBytes = 3300

// fit returns as many items from the start as room holds, and the room left.
// The first is always kept, so that a reply is never empty for want of space.
func fit[T any](items []T, room int) ([]T, int) {
	for i := range items {
		data, _ := json.Marshal(&items[i]) // an error recurs, and is reported, when the reply is written
		if len(data)+1 > room && i > 0 {
			return items[:i], room
		}
		room -= len(data) + 1
	}
	return items, room
}
