package field

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

const globMarks = "*?[]{}"

// Overlaps reports whether some path might lie within both s and t.
func (s Scope) Overlaps(t Scope) bool {
	if overlap, certain := s.overlapsByBase(t); certain {
		return overlap
	}
	return s.pattern().meets(t.pattern())
}

// overlapsByBase answers without reading a glob, where that is possible.
func (s Scope) overlapsByBase(t Scope) (overlap, certain bool) {
	if s.Glob == "" && s.Covers(t.Base) || t.Glob == "" && t.Covers(s.Base) {
		return true, true
	}
	return false, s.Glob == "" && t.Glob == "" || !Covers(s.Base, t.Base) && !Covers(t.Base, s.Base)
}

// AnyOverlaps returns a test of whether a scope overlaps any of these.
// It reads each glob once, and not once for every pair.
func AnyOverlaps(scopes []Scope) func(Scope) bool {
	patterns := make([]pattern, len(scopes))
	for i, s := range scopes {
		patterns[i] = s.pattern()
	}
	return func(t Scope) bool {
		var theirs pattern // most scopes are told apart by their bases alone
		for i, s := range scopes {
			overlap, certain := s.overlapsByBase(t)
			if !certain && theirs.paths == nil {
				theirs = t.pattern()
			}
			if overlap || !certain && patterns[i].meets(theirs) {
				return true
			}
		}
		return false
	}
}

// A pattern is a scope with its braces written out, and each alternative split into steps.
type pattern struct {
	paths [][]step
	file  bool
}

// A step is one segment of a path.
type step struct {
	text       string
	glob       bool
	head, tail string // of a glob: what comes before its first mark, and after its last
}

func (s step) deep() bool { return s.glob && s.text == "**" }

func (s Scope) pattern() pattern {
	p := pattern{file: s.File}
	for _, glob := range expand(s.Glob) {
		p.paths = append(p.paths, append(steps(s.Base, false), steps(glob, true)...))
	}
	return p
}

func steps(text string, glob bool) (out []step) {
	for part := range strings.SplitSeq(norm.NFC.String(text), "/") {
		if first := strings.IndexAny(part, globMarks); glob && first >= 0 {
			out = append(out, step{part, true, part[:first], part[strings.LastIndexAny(part, globMarks)+1:]})
		} else if part != "" && part != Top {
			out = append(out, step{text: part})
		}
	}
	return out
}

func (p pattern) meets(q pattern) bool {
	if p.file {
		p, q = q, p
	}
	for _, a := range p.paths {
		for _, b := range q.paths {
			if q.file && coversFile(a, b) || !q.file && foldersMeet(a, b) {
				return true
			}
		}
	}
	return false
}

// foldersMeet compares two paths that each cover all below them. From the first ** on, one
// can pass over all that is left of the other, so only the steps before it can tell them apart.
func foldersMeet(a, b []step) bool {
	for i := range min(len(a), len(b)) {
		if a[i].deep() || b[i].deep() {
			break
		} else if !stepsMeet(a[i], b[i]) {
			return false
		}
	}
	return true
}

// coversFile reports whether a path matches a file, or a folder above it. Each run
// of steps after a ** takes the earliest place that fits, which leaves the most for the rest.
func coversFile(path, file []step) bool {
	for anchored := true; ; anchored = false {
		run := path
		if i := slices.IndexFunc(path, step.deep); i >= 0 {
			run = path[:i]
		}
		for len(file) < len(run) || !foldersMeet(run, file) {
			if anchored || len(file) <= len(run) {
				return false
			}
			file = file[1:]
		}
		if len(run) == len(path) {
			return true
		}
		path, file = path[len(run)+1:], file[len(run):]
	}
}

func stepsMeet(a, b step) bool {
	switch {
	case a.text == b.text:
		return true
	case a.glob && b.glob:
		// Only the fixed ends can prove two patterns apart.
		return (strings.HasPrefix(a.head, b.head) || strings.HasPrefix(b.head, a.head)) &&
			(strings.HasSuffix(a.tail, b.tail) || strings.HasSuffix(b.tail, a.tail))
	case a.glob:
		return a.matches(b.text)
	}
	return b.glob && b.matches(a.text)
}

func (s step) matches(name string) bool {
	return strings.HasPrefix(name, s.head) && strings.HasSuffix(name, s.tail) && doublestar.MatchUnvalidated(s.text, name)
}

// expand writes out the braces in glob, and gives up once past maxAlternatives.
func expand(glob string) []string {
	var done []string
	braced := []string{glob}
	for len(braced) > 0 && len(done)+len(braced) <= maxAlternatives {
		glob, braced = braced[0], braced[1:]
		open := strings.LastIndexByte(glob, '{') // the last to open holds no other
		choices, rest, closed := strings.Cut(glob[open+1:], "}")
		if open < 0 || !closed {
			done = append(done, glob)
			continue
		}
		for choice := range strings.SplitSeq(choices, ",") {
			braced = append(braced, glob[:open]+choice+rest)
		}
	}
	return append(done, braced...)
}
