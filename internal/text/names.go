package text

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns at most n of the names, those closest to word first.
// A name that contains the word, or is contained in it, beats any misspelling.
func Nearest(word string, names []string, n int) []string {
	word = strings.ToLower(Clip(word, 128))
	distance := make(map[string]int, len(names))
	for _, name := range names {
		lower := strings.ToLower(name)
		distance[name] = levenshtein.ComputeDistance(word, lower)
		if !strings.Contains(lower, word) && !strings.Contains(word, lower) {
			distance[name] += 1000
		}
	}
	names = slices.Clone(names)
	slices.SortStableFunc(names, func(a, b string) int { return distance[a] - distance[b] })
	return names[:min(n, len(names))]
}

// Alike reports whether one name could be a slip for the other.
func Alike(a, b string) bool {
	return levenshtein.ComputeDistance(strings.ToLower(a), strings.ToLower(b)) <= min(len(a), len(b), 10)/5
}

// Near is a looser Alike, for a suggestion among a few names. One may also be part of the other.
func Near(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	shorter := min(len(a), len(b))
	return shorter > 2 && (strings.Contains(a, b) || strings.Contains(b, a)) || levenshtein.ComputeDistance(a, b) <= (shorter+1)/3
}
