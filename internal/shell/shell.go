// Package shell tells what a command line would do to files. It parses the command and
// looks at the file system, and never runs any part of it. It reports only what is plain
// from the text: whatever depends on a program's output or an unknown variable is left out.
package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Beyond these bounds the rest of a command is unclear.
const (
	maxScript = 1 << 20 // bytes of a command, or of a patch that it names
	maxWork   = 1 << 22 // bytes parsed or expanded, and entries of folders read
	maxSteps  = 5000    // statements, counting each turn of a loop
	maxDepth  = 8       // scripts, functions and wrappers within one another
)

// Effects is what a command plainly does.
type Effects struct {
	Files    []string // that it writes or removes, as absolute paths
	Trees    []Tree
	Discards []Discard
	// ReadOnly is set if every part of the command is known to change no file.
	ReadOnly bool
	// Dir is the last folder in which it is known to run something else.
	Dir string
	// Commits is set if it runs `git commit`.
	Commits bool
}

// Writes reports whether the command plainly changes anything.
func (e Effects) Writes() bool { return len(e.Files)+len(e.Trees)+len(e.Discards) > 0 }

// A Tree is a folder in which a command changes every file, or every file of a kind.
type Tree struct {
	Dir   string
	match func(path string) bool // nil for every file
}

// Changes reports whether the command changes a file that lies within the tree.
func (t Tree) Changes(path string) bool { return t.match == nil || t.match(path) }

// Whole reports whether the command changes every file in the tree.
func (t Tree) Whole() bool { return t.match == nil }

// A Discard is a git command that throws uncommitted work away.
type Discard struct {
	Verb      string   // git's subcommand
	Dir       string   // where git runs
	Pathspecs []string // none for the whole checkout
	// Which files it throws away.
	Tracked, Untracked bool
	// Submodules, if set, makes it run not in Dir, but in each submodule at or below these paths.
	Submodules []string
	Recursion  *Recursion // if it may run in submodules as well as in Dir
}

// A Recursion says in which submodules a Discard runs too.
type Recursion struct {
	Paths        []string // it runs in those at or below these
	IfConfigured bool     // it does so only if git's settings have submodule.recurse
}

// Analyse returns the effects of a command that starts in dir, for a user with that home folder.
func Analyse(command, dir, home string) Effects {
	a := &analysis{Effects: Effects{ReadOnly: true, Dir: dir}}
	s := &scope{analysis: a, vars: map[string]string{"PWD": dir, "IFS": " \t\n"}}
	if home != "" {
		s.vars["HOME"] = home
	}
	s.script(command)
	slices.Sort(a.Files)
	a.Files = slices.Compact(a.Files)
	return a.Effects
}

// analysis is what all the scopes of one command share.
type analysis struct {
	Effects
	work, steps, depth int
	recursion          *bool // what `git config` has set submodule.recurse to
}

// unknown stands in a word for text that only running the command would tell.
const unknown = "\uE000"

func known(word string) bool { return !strings.Contains(word, unknown) }

// unclear records that the command may change files in ways that cannot be told.
func (s *scope) unclear() { s.ReadOnly, s.Dir = false, cmp.Or(s.path("."), s.Dir) }

// spend counts work, and reports whether the analysis may go on.
func (a *analysis) spend(work int) bool {
	if a.work += work; a.work > maxWork || a.steps > maxSteps || a.depth > maxDepth+1 { // the innermost command counts too
		a.ReadOnly = false
		return false
	}
	return true
}

// path returns the absolute path that a word names, or "" if that is unknown.
func (s *scope) path(word string) string {
	dir := s.vars["PWD"]
	switch {
	case word == "" || !known(word):
		return ""
	case filepath.IsAbs(word):
		return filepath.Clean(word)
	case !known(dir) || !filepath.IsAbs(dir):
		return ""
	}
	return filepath.Join(dir, word)
}

// write records that files are written. Devices and folders cannot be.
func (s *scope) write(words ...string) {
	for _, word := range words {
		if word == "-" || strings.HasPrefix(word, "/dev/") {
			continue
		}
		s.unclear()
		if path := s.path(word); path != "" && !isDir(path) {
			s.Files = append(s.Files, path)
		}
	}
}

// rewrite records that files are changed if they exist.
func (s *scope) rewrite(words ...string) {
	s.unclear()
	for _, word := range words {
		if exists(s.path(word)) {
			s.write(word)
		}
	}
}

// rewriteAll is rewrite for words that may also name folders, in which the files that match are changed.
func (s *scope) rewriteAll(match func(path string) bool, words ...string) {
	s.unclear()
	for _, word := range words {
		if path := s.path(word); isDir(path) {
			s.Trees = append(s.Trees, Tree{path, match})
		} else {
			s.rewrite(word)
		}
	}
}

// remove records that files, or folders with all that is in them, are taken away.
func (s *scope) remove(words ...string) {
	for _, word := range words {
		// Removing a link leaves alone what it leads to.
		if !isLink(s.path(word)) {
			s.rewriteAll(nil, word)
		}
	}
	s.unclear()
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&os.ModeSymlink != 0
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil || filepath.Base(path) == standIn
}

// among reports whether a word is in a list that is separated by spaces.
func among(word, list string) bool {
	for entry := range strings.FieldsSeq(list) {
		if entry == word {
			return true
		}
	}
	return false
}
