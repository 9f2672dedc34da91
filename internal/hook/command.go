package hook

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"castellan/field"
	"castellan/internal/git"
	"castellan/internal/host"
	"castellan/internal/presence"
	"castellan/internal/shell"
)

const (
	// gitWait is git's part of a hook's deadline.
	gitWait = 450 * time.Millisecond
	// namedFiles is how many files of a folder, or of a discard, a denial names.
	namedFiles = 3
)

// A command is the shell command of an event. Before it runs, what it plainly writes goes to the guard
// as an edit's files do. Afterwards, what it has changed is marked as theirs are.
type command struct {
	shell.Effects
	event host.Event
	visit presence.Visit
	run   presence.Command
}

// commandSites returns the command that an event is about, if any, and the event's sites.
func (h Hook) commandSites(ctx context.Context, e host.Event, visit presence.Visit) (*command, []*site, error) {
	if e.Command == "" || e.Moment != host.BeforeTool && e.Moment != host.AfterTool {
		sites, err := h.sites(e)
		return nil, sites, err
	}
	home, _ := os.UserHomeDir()
	c := &command{event: e, visit: visit}
	if e.Moment == host.AfterTool {
		sites, err := h.sites(e)
		for _, s := range sites {
			if run, ok := presence.FindCommand(s.ws, visit.Conversation, e.Command); ok {
				temporary := func(file string) bool { return slices.Contains(run.New, file) && !exists(file) }
				c.run, e.Cwd, e.Files = run, run.Dir, slices.DeleteFunc(run.Files, temporary)
				sites, err = h.sites(e)
				return c, sites, err
			}
		}
		c.ReadOnly, c.run.Dir = shell.Analyse(e.Command, e.Cwd, home).ReadOnly, e.Cwd
		return c, sites, err
	}
	c.Effects = shell.Analyse(e.Command, e.Cwd, home)
	c.Discards = byRepository(ctx, c.Discards)
	c.run = presence.Command{Dir: c.Dir, Files: c.Files[:min(maxFiles, len(c.Files))], Commits: c.Commits}
	c.run.New = slices.DeleteFunc(slices.Clone(c.run.Files), exists)
	if c.Dir != e.Cwd && len(enclosing(c.Dir)) == 0 { // it ends up outside any project
		c.run.Dir = e.Cwd
	}
	for _, tree := range c.Trees {
		e.Files = append(e.Files, tree.Dir)
	}
	for _, d := range c.Discards {
		e.Files = append(e.Files, d.Dir)
	}
	e.Files = append(slices.Compact(e.Files), c.Files...)
	sites, err := h.sites(e)
	for _, s := range sites { // the folders were only to find the sites
		s.zones = slices.DeleteFunc(s.zones, func(zone string) bool { return s.ws.Kind(zone) == field.Folder })
	}
	return c, sites, err
}

// judge adds to the guard's verdict at a site what only a command can do: change a folder, or discard work.
func (c *command) judge(ctx context.Context, conv *presence.Conversation, s *site) {
	c.run.Names = append(c.run.Names, conv.Names()...)
	ctx, cancel := context.WithTimeout(ctx, gitWait)
	defer cancel()
	for _, tree := range c.Trees {
		if len(s.denial.zones) == 0 && ctx.Err() == nil {
			s.denial = guard(conv, guardedIn(ctx, conv, s, tree))
		}
	}
	for _, d := range c.Discards {
		if len(s.denial.zones) == 0 {
			c.judgeDiscard(ctx, conv, s, d)
		}
	}
}

// guardedIn returns, for each claim or rule that reaches into a tree, a few of its files that the command changes.
// Ignored files count only where they are claimed by name, so that anyone may remove a cache.
func guardedIn(ctx context.Context, conv *presence.Conversation, s *site, tree shell.Tree) (zones []string) {
	folder, err := s.ws.Zone(tree.Dir)
	if err != nil || !within(s.ws.Checkout, tree.Dir) {
		return nil
	}
	changes := func(zone string) bool {
		file := filepath.Join(tree.Dir, strings.TrimPrefix(zone, folder+"/"))
		return tree.Changes(file) && exists(file)
	}
	listed := map[string][]string{}
	for _, scope := range guardedScopes(conv, folder) {
		start := folder // the narrower of the two, which may be in a submodule that git would not enter from above
		if field.Covers(folder, scope.Base) {
			start = scope.Base
		}
		switch kind := s.ws.Kind(start); {
		case kind == field.File && scope.Covers(start) && changes(start):
			zones = append(zones, start)
		case kind != field.Folder:
		case tree.Whole() && scope.Covers(start) && (scope.Glob == "" && scope.Base == start || path.Base(start) == ".git" || forbidden(conv, start) != nil):
			zones = append(zones, start)
		default:
			if _, ok := listed[start]; !ok {
				listed[start] = listFiles(ctx, filepath.Join(s.ws.Checkout, start))
			}
			found := 0
			for _, name := range listed[start] {
				if zone := path.Join(start, name); found < namedFiles && scope.Covers(zone) && changes(zone) {
					zones, found = append(zones, zone), found+1
				}
			}
		}
	}
	return zones
}

// listFiles returns the paths from a folder of the files in it, but for those that git ignores.
func listFiles(ctx context.Context, dir string) []string {
	files, err := git.Repo{Dir: dir}.Records(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if git.Exited(err, 128) { // it is in no repository
		_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files = append(files, name)
			}
			return ctx.Err()
		})
	}
	return files
}

// within reports whether a path that exists lies in a folder. A zone alone does not tell, being the same in every worktree.
func within(dir, path string) bool {
	path, _ = filepath.EvalSymlinks(path)
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// end forgets the command. Until its changes are marked, that record keeps other agents' hooks from taking them for their own.
func (c *command) end(sites []*site) {
	for _, s := range sites {
		presence.EndCommand(s.ws, c.visit.Conversation, c.event.Command)
	}
}

// begin records that the command is about to run, unless it can change nothing.
func (c *command) begin(sites []*site) (err error) {
	if c.ReadOnly {
		return nil
	}
	for _, s := range sites {
		err = errors.Join(err, presence.BeginCommand(s.ws, c.visit.Conversation, c.event.Command, c.run))
	}
	return err
}
