package field

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	globMarks = "*?[]{}"
	// These two keep the cost of comparing globs small.
	maxGlob         = 256
	maxAlternatives = 32
)

// A Scope is what a filter, a claim or a rule names: a zone or a glob, with
// everything below it. The zero Scope names nothing in particular, and covers all.
type Scope struct {
	Base string // a zone
	Glob string // a pattern from Base; empty if the scope is Base itself
	File bool   // nothing lies below Base
}

// Kind says what a path is in a checkout.
type Kind int

// The kinds of path.
const (
	Missing Kind = iota
	File
	Folder
)

// ParseScope reads a clean zone that may be a glob. As far as kind finds the
// path in the checkout it is taken literally, so app/[id]/page.tsx is that file.
func ParseScope(zone string, kind func(zone string) Kind) (Scope, error) {
	parts := strings.Split(zone, "/")
	for i, part := range parts {
		if !strings.ContainsAny(part, "*?[{") || kind(path.Join(parts[:i+1]...)) != Missing {
			continue
		}
		s := Scope{Base: path.Join(Top, path.Join(parts[:i]...)), Glob: path.Join(parts[i:]...)}
		switch {
		case !doublestar.ValidatePattern(s.Glob):
			return Scope{}, fmt.Errorf("%q is not a valid glob: a [ or { is not closed", zone)
		case len(s.Glob) > maxGlob || len(expand(s.Glob)) > maxAlternatives:
			return Scope{}, fmt.Errorf("a glob may have %d bytes and %d alternatives", maxGlob, maxAlternatives)
		}
		return s, nil
	}
	k := kind(zone)
	return Scope{Base: zone, File: k == File || k == Missing && namesAFile(path.Base(zone))}, nil
}

// namesAFile judges a path that does not exist yet. Taking a folder for a file would
// hide a conflict, so .github, v1.2 and conf.d do not count as having extensions.
func namesAFile(name string) bool {
	ext := path.Ext(name)
	return len(ext) > 1 && ext != name && ext != ".d" && unicode.IsLetter(rune(ext[1]))
}

func (s Scope) String() string { return path.Join(s.Base, s.Glob) }

// Covers reports whether zone lies within s.
func (s Scope) Covers(zone string) bool {
	if s.Glob == "" {
		return s.Base == "" || Covers(s.Base, zone)
	}
	return Covers(s.Base, zone) && s.meets(Scope{Base: zone, File: true})
}

// Contains reports whether all of t certainly lies within s.
func (s Scope) Contains(t Scope) bool { return s == t || s.Covers(t.Base) }

// Overlaps reports whether some path might lie within both s and t.
func (s Scope) Overlaps(t Scope) bool {
	switch {
	case s.Glob == "" && s.Covers(t.Base), t.Glob == "" && t.Covers(s.Base):
		return true
	case s.Glob == "" && t.Glob == "", !Covers(s.Base, t.Base) && !Covers(t.Base, s.Base):
		return false
	}
	return s.meets(t)
}

// A step is one segment of a scope.
type step struct {
	text string
	glob bool
}

func (s step) deep() bool { return s.glob && s.text == "**" }

// paths returns the steps of each alternative of s.
func (s Scope) paths() [][]step {
	var paths [][]step
	for _, glob := range expand(s.Glob) {
		paths = append(paths, append(steps(s.Base, false), steps(glob, true)...))
	}
	return paths
}

func steps(text string, glob bool) (out []step) {
	for part := range strings.SplitSeq(text, "/") {
		if part != "" && part != Top {
			out = append(out, step{part, glob && strings.ContainsAny(part, globMarks)})
		}
	}
	return out
}

func (s Scope) meets(t Scope) bool {
	theirs := t.paths()
	for _, a := range s.paths() {
		if slices.ContainsFunc(theirs, func(b []step) bool { return pathsMeet(a, b, s.File, t.File) }) {
			return true
		}
	}
	return false
}

// pathsMeet walks two patterns together, trying each pair of positions once.
// A pattern that ends covers whatever is left of the other, unless it is a file.
func pathsMeet(a, b []step, aFile, bFile bool) bool {
	named := func(s step) bool { return !s.deep() }
	tried := make([]bool, (len(a)+1)*(len(b)+1))
	var walk func(i, j int) bool
	walk = func(i, j int) bool {
		at := i*(len(b)+1) + j
		if tried[at] {
			return false
		}
		tried[at] = true
		switch {
		case i == len(a):
			return !aFile || !slices.ContainsFunc(b[j:], named)
		case j == len(b):
			return !bFile || !slices.ContainsFunc(a[i:], named)
		case a[i].deep() || b[j].deep():
			return walk(i+1, j) || walk(i, j+1)
		}
		return stepsMeet(a[i], b[j]) && walk(i+1, j+1)
	}
	return walk(0, 0)
}

func stepsMeet(a, b step) bool {
	switch {
	case a.text == b.text:
		return true
	case a.glob && b.glob:
		// Only the fixed ends can prove two patterns apart.
		aHead, aTail := ends(a.text)
		bHead, bTail := ends(b.text)
		return (strings.HasPrefix(aHead, bHead) || strings.HasPrefix(bHead, aHead)) &&
			(strings.HasSuffix(aTail, bTail) || strings.HasSuffix(bTail, aTail))
	case a.glob:
		return doublestar.MatchUnvalidated(a.text, b.text)
	}
	return b.glob && doublestar.MatchUnvalidated(b.text, a.text)
}

func ends(glob string) (head, tail string) {
	return glob[:strings.IndexAny(glob, globMarks)], glob[strings.LastIndexAny(glob, globMarks)+1:]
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
