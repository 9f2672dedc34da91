package shell

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// gitReaders are the subcommands that change no file of the checkout.
const gitReaders = "add blame branch cat-file config describe diff fetch for-each-ref grep log ls-files ls-remote " +
	"ls-tree merge-base push reflog remote rev-list rev-parse shortlog show show-ref status tag"

func (s *scope) git(args []string, in stream) stream {
	global := parseLeading(args, "-C -c --git-dir --work-tree")
	for _, dir := range global.values("-C") {
		s = s.within(dir)
	}
	verb, args := at(global.operands, 0), after(global.operands, 1)
	if verb == "rev-parse" && slices.Equal(args, []string{"--show-toplevel"}) {
		return stream{text: s.top()}
	}
	if i := slices.Index(args, recurseSetting); verb == "config" && i >= 0 && i+1 < len(args) {
		s.recursion = new(gitTrue(args[i+1]))
	}
	if among(verb, gitReaders) {
		return stream{}
	}
	s.unclear()
	if global.has("--git-dir --work-tree") || s.vars["GIT_DIR"]+s.vars["GIT_WORK_TREE"] != "" || slices.Contains(args, "-h") {
		return stream{}
	}
	before := len(s.Discards)
	switch verb {
	case "commit":
		s.Commits = true
	case "rm":
		if a := parse(args, ""); !a.has("--cached -n --dry-run") {
			s.remove(a.operands...)
		}
	case "mv":
		if a := parse(args, ""); !a.has("-n --dry-run") {
			s.place("mv", a)
		}
	case "apply":
		s.gitApply(parse(args, "-p -C --directory --exclude --include"), in)
	case "stash":
		s.stash(parse(args, "-m --message"))
	case "reset":
		if parse(args, "").has("--hard") {
			s.discard(Discard{Verb: "reset --hard", Tracked: true})
		}
	case "checkout":
		s.checkout(parse(args, "-b -B --orphan"))
	case "switch":
		if parse(args, "-c -C").has("-f --force --discard-changes") {
			s.discard(Discard{Verb: "switch --force", Tracked: true})
		}
	case "restore":
		if a := parse(args, "-s --source"); !a.has("-S --staged") || a.has("-W --worktree") {
			s.restore(verb, a.value("-s --source"), a.operands)
		}
	case "worktree":
		if a := parse(args, ""); at(a.operands, 0) == "remove" && a.has("-f --force") && len(a.operands) == 2 {
			if inner := s.within(a.operands[1]); inner.top() == inner.path(".") {
				inner.discard(Discard{Verb: "worktree remove --force", Tracked: true, Untracked: true})
			}
		}
	case "clean":
		s.clean(parse(args, "-e --exclude"))
	case "submodule":
		s.submodule(parseLeading(args, "").operands)
	}
	if among(verb, "reset checkout switch restore") {
		s.recurse(s.Discards[before:], global.values("-c"), parse(args, ""))
	}
	return stream{}
}

// recurseSetting makes git's commands act in submodules too.
const recurseSetting = "submodule.recurse"

// recurse says how far into submodules the discards of one command reach. Its own options outrank its -c settings.
func (s *scope) recurse(discards []Discard, settings []string, a arguments) {
	choice := s.recursion
	for _, setting := range settings {
		if key, value, valued := strings.Cut(setting, "="); strings.EqualFold(key, recurseSetting) {
			choice = new(!valued || gitTrue(value))
		}
	}
	for _, o := range a.options { // git takes any start of an option that is no other's
		if name, negated := strings.CutPrefix(o.name, "--no"); strings.HasPrefix(strings.TrimLeft(name, "-"), "rec") {
			choice = new(!negated && (o.value == "" || gitTrue(o.value)))
		}
	}
	if choice != nil && !*choice {
		return
	}
	for i, d := range discards {
		discards[i].Recursion = &Recursion{Paths: s.reach(d.Pathspecs), IfConfigured: choice == nil}
	}
}

func gitTrue(value string) bool {
	return value != "" && !among(strings.ToLower(value), "false no off 0")
}

// top returns the top of the checkout that the shell is in, or "".
func (s *scope) top() string {
	for dir := s.path("."); dir != "" && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			return dir
		}
	}
	return ""
}

func (s *scope) discard(d Discard) {
	if d.Dir = s.path("."); d.Dir != "" && !strings.ContainsAny(strings.Join(d.Pathspecs, ""), unknown+standIn) {
		s.Discards = append(s.Discards, d)
	}
}

// reach returns the paths that a command on submodules names, or else the whole checkout.
func (s *scope) reach(names []string) (paths []string) {
	for _, name := range names {
		if fromTop, ok := strings.CutPrefix(name, ":/"); ok {
			name = filepath.Join(s.top(), fromTop)
		} else if filepath.Base(name) == "*" { // which in a pathspec matches at any depth
			name = filepath.Dir(name)
		}
		paths = append(paths, s.path(name))
	}
	if paths == nil {
		return []string{s.top()}
	}
	return paths
}

func (s *scope) submodule(args []string) {
	switch action, a := at(args, 0), parse(after(args, 1), "--reference --depth --jobs -j"); {
	case among(action, "update deinit") && a.has("-f --force"):
		s.discard(Discard{Verb: "submodule " + action + " --force", Tracked: true, Untracked: action == "deinit", Submodules: s.reach(a.operands)})
	case action == "foreach":
		before := s.Effects
		s.subshell().script(strings.Join(parseLeading(args[1:], "").operands, " "))
		s.Files, s.Trees = before.Files, before.Trees // its paths are not from this folder
		for i := len(before.Discards); i < len(s.Discards); i++ {
			s.Discards[i].Submodules = s.reach(nil)
		}
	}
}

func (s *scope) stash(a arguments) {
	d := Discard{Verb: "stash", Tracked: true, Untracked: a.has("-u -a --include-untracked --all")}
	switch action := at(a.operands, 0); {
	case a.has("-p --patch -S --staged --pathspec-from-file"):
		return
	case action == "" || a.dashes == 0:
		d.Pathspecs = a.operands
	case action == "push":
		d.Pathspecs = a.operands[1:]
	case action != "save":
		return
	}
	s.discard(d)
}

func (s *scope) clean(a arguments) {
	if !a.has("-f --force") || a.has("-n --dry-run -X") {
		return
	}
	d := Discard{Verb: "clean", Pathspecs: a.operands, Untracked: true}
	if len(d.Pathspecs) == 0 {
		d.Pathspecs = []string{"."}
	}
	// As in .gitignore, a pattern is from the top if it has a slash before its end, and else matches at any depth.
	for _, pattern := range a.values("-e --exclude") {
		if pattern = strings.TrimSuffix(pattern, "/"); !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		spared := ":(exclude,top,glob)" + strings.TrimPrefix(pattern, "/")
		d.Pathspecs = append(d.Pathspecs, spared, spared+"/**")
	}
	s.discard(d)
}

func (s *scope) checkout(a arguments) {
	source, paths := "", a.operands
	// Without "--", git takes the first operand for a commit if it is one. Here it is one unless it looks like a path.
	if first := at(paths, 0); a.dashes > 0 || a.dashes < 0 && !exists(s.path(first)) && !strings.ContainsAny(first, "*:") {
		source, paths = first, after(paths, 1)
	}
	switch {
	case a.has("-p --patch"):
	case len(paths) > 0 && !a.has("-b -B --orphan"):
		s.restore("checkout", source, paths)
	case a.has("-f --force"):
		s.discard(Discard{Verb: "checkout --force", Tracked: true})
	}
}

// restore follows a command that brings files back from a commit, or with no source, from the index.
func (s *scope) restore(verb, source string, pathspecs []string) {
	if len(pathspecs) == 0 {
		return
	}
	s.discard(Discard{Verb: verb, Pathspecs: pathspecs, Tracked: true})
	if !among(cmp.Or(source, "HEAD"), "HEAD @") && !slices.ContainsFunc(pathspecs, func(p string) bool { return strings.HasPrefix(p, ":") }) {
		s.rewriteAll(nil, pathspecs...)
	}
}

func (s *scope) gitApply(a arguments, in stream) {
	if a.has("--check --stat --numstat --summary") && !a.has("--apply") || a.has("--cached --directory --exclude --include") {
		return
	}
	patches := []stream{in}
	for _, file := range a.operands {
		patches = append(patches, stream{file: s.path(file)})
	}
	for _, patch := range patches {
		s.within(s.top()).applyDiff(patch, cmp.Or(a.value("-p"), "1"))
	}
}
