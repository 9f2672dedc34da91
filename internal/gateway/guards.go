package gateway

import (
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

// excludes reports whether the entry's own lists keep a tool out.
func (s *server) excludes(t Tool) bool {
	return slices.ContainsFunc(s.Entry.ExcludeTools, t.nearlyNamed) || s.Entry.IncludeTools != nil && !slices.ContainsFunc(s.Entry.IncludeTools, t.named)
}

// named reports whether a pattern matches the tool's own name, or one that Castellan gives it.
func (t Tool) named(pattern string) bool {
	matches := func(name string) bool {
		return pattern == name || doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern, Plain(name))
	}
	return matches(t.Upstream) || strings.HasPrefix(pattern, Prefix) && slices.ContainsFunc(t.Names(), matches)
}

// nearlyNamed is named for a pattern that keeps tools out, where too little is worse than too much.
// Letter case and punctuation do not count, the server's name may come first as any editor puts it,
// and one pattern may list several.
func (t Tool) nearlyNamed(pattern string) bool {
	if t.named(pattern) {
		return true
	}
	pattern, _, _ = strings.Cut(strings.TrimLeft(pattern, "^("), "(") // Gemini allows arguments here
	own, server := words(t.Upstream), words(t.Server)+"_"
	prefixes := []string{"", "mcp_" + server, "mcp_*_"}
	// The tools of a server named git may be git_log and blame, and git_* then means only the first.
	if pattern != t.Server+"_*" {
		prefixes = append(prefixes, server)
	}
	for one := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return r == ',' || r == '|' }) {
		// An editor that reaches the tool through Castellan puts Castellan's name first.
		one = strings.TrimPrefix(words(strings.ReplaceAll(one, ".*", "*")), "mcp_castellan_")
		for _, prefix := range prefixes {
			if rest, ok := strings.CutPrefix(one, prefix); ok && matchWords(rest, own) {
				return true
			}
		}
	}
	return false
}

func matchWords(pattern, name string) bool {
	return doublestar.MatchUnvalidated(pattern, name) || strings.ReplaceAll(pattern, "_", "") == strings.ReplaceAll(name, "_", "")
}

// words lowers a name, and puts one "_" for each run of punctuation within it other than "*".
func words(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return r != '*' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}), "_")
}

// unmatched returns the patterns of the entry's lists that match none of the tools, and so may be misspelt.
func (s *server) unmatched(tools []Tool) (patterns []string) {
	for _, list := range []struct {
		patterns []string
		matches  func(Tool, string) bool
	}{{s.Entry.ExcludeTools, Tool.nearlyNamed}, {s.Entry.IncludeTools, Tool.named}} {
		for _, pattern := range list.patterns {
			if !slices.ContainsFunc(tools, func(t Tool) bool { return list.matches(t, pattern) }) {
				patterns = append(patterns, pattern)
			}
		}
	}
	return patterns
}

// offered returns the tools of a listing that are neither left out nor held back.
func (s *server) offered(l *listing) []Tool {
	held := s.held(l)
	return slices.DeleteFunc(slices.Clone(l.tools()), func(t Tool) bool { return s.excludes(t) || held.tools[t.Upstream] })
}

// heldNames names what only a pin keeps back: tools, as they would be listed, and the server's instructions.
func (s *server) heldNames(l *listing) (names []string) {
	held := s.held(l)
	if held.instructions {
		names = append(names, instructionsMember)
	}
	for _, t := range l.tools() {
		if held.tools[t.Upstream] && !s.excludes(t) {
			names = append(names, t.Name)
		}
	}
	return names
}
