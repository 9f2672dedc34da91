// Package culprit finds the files that a failed command's output points at.
package culprit

import (
	"context"
	"slices"
	"strings"
	"time"

	"castellan/internal/git"
	"castellan/internal/text"
)

const (
	maxFindings = 256
	maxTests    = 20   // names in one finding
	maxLines    = 1024 // bytes in one finding
)

// Finding is one file that the output blames.
type Finding struct {
	// File is a slash path from the top of the checkout.
	File string
	// Lines are the parts of the output that concern it, as plain text of at most 1 KB.
	Lines string
	// Tests are the names of the failing tests that led there, where the output gives them.
	Tests []string
	// Build says that a compiler or a linter names it, and not a test.
	Build bool
	// After are the files of other findings, from which this one may only follow. Only Ordered sets it.
	After []string

	reports []*report        // of each of the tests
	within  map[*report]bool // all that name it
}

// Find returns the files that output blames, in the order in which it names them. The command
// ran in cwd, within checkout. Only the checkout's own files count: not dependencies, nor what git
// ignores. A stack trace outside any test's failure counts only when no error names a file,
// a warning only when nothing else does, and what is known to be from passing tests never does.
func Find(output, checkout, cwd string) []Finding {
	tree := newTree(checkout, cwd)
	mixed := plainLines(output)
	lines := make([]string, 0, len(mixed)+1)
	var mentions []mention
	for _, s := range splitStreams(mixed, tree) {
		first := len(lines)
		lines = append(append(lines, s.lines...), "")
		mentions = append(mentions, scan(lines, first, s.dir, tree)...)
	}
	for _, weight := range []int{stated, traced, warned} {
		if found := withoutIgnored(collect(lines, mentions, tree, weight), checkout); len(found) > 0 {
			return found
		}
	}
	return nil
}

// collect gathers the lines of each file that the mentions of this weight name.
func collect(lines []string, mentions []mention, tree *tree, weight int) []Finding {
	var found []Finding
	index := map[string]int{}
	type quote struct{ finding, line int }
	quoted := map[quote]bool{}
	for _, m := range mentions {
		if m.weight() != weight || m.excused() {
			continue
		}
		file := tree.locate(m)
		if file == "" {
			continue
		}
		m.explain()
		i, ok := index[file]
		if !ok {
			if i = len(found); i == maxFindings {
				continue
			}
			index[file] = i
			found = append(found, Finding{File: file, within: map[*report]bool{}})
		}
		f := &found[i]
		f.within[m.report] = true
		f.Build = f.Build || m.compiled && !m.frame && m.report.test == ""
		if name := m.report.test; name != "" && len(f.Tests) < maxTests && !slices.Contains(f.Tests, name) {
			f.Tests, f.reports = append(f.Tests, name), append(f.reports, m.report)
		}
		for _, line := range m.excerpt(lines) {
			if q := (quote{i, line}); len(found[i].Lines) <= maxLines && !quoted[q] {
				quoted[q] = true
				found[i].Lines += text.Clip(text.Block(lines[line]), maxLines/3) + "\n"
			}
		}
	}
	for i := range found {
		found[i].Lines = text.Clip(strings.TrimSpace(found[i].Lines), maxLines)
	}
	return found
}

// withoutIgnored drops the files that git ignores. Outside a repository it drops none.
func withoutIgnored(found []Finding, checkout string) []Finding {
	if len(found) == 0 {
		return nil
	}
	// Unlike check-ignore, ls-files does not give up at a path inside a submodule.
	args := []string{"--others", "--ignored", "--"}
	for _, f := range found {
		args = append(args, f.File)
	}
	ignored, _ := listFiles(checkout, args...)
	return slices.DeleteFunc(found, func(f Finding) bool { return slices.Contains(ignored, f.File) })
}

// listFiles runs git ls-files, for a second at most.
func listFiles(checkout string, args ...string) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return git.Repo{Dir: checkout}.Records(ctx, append([]string{"--literal-pathspecs", "ls-files", "-z", "--exclude-standard"}, args...)...)
}
