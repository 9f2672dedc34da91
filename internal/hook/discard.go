package hook

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"castellan/field"
	"castellan/internal/git"
	"castellan/internal/presence"
	"castellan/internal/shell"
	"castellan/internal/workspace"
)

const (
	whileMarked = math.MaxInt64 // an edit counts for as long as its mark lasts
	// leftWork is the subject under which a conversation is told of the work that ended agents have left.
	leftWork = "left work"
)

// byRepository gives each submodule that a discard runs in a discard of its own.
func byRepository(ctx context.Context, discards []shell.Discard) (spread []shell.Discard) {
	for _, d := range discards {
		if d.Submodules == nil {
			spread = append(spread, d)
		}
		repo, err := workspace.Find(d.Dir, false)
		if err != nil {
			continue
		}
		paths := d.Submodules
		if r := d.Recursion; paths == nil && r != nil && (!r.IfConfigured || (git.Repo{Dir: repo.Checkout}).RecursesIntoSubmodules(ctx)) {
			paths, d.Pathspecs = r.Paths, nil
		}
		if paths == nil {
			continue
		}
		named := each(paths, func(path string) string {
			path, _ = filepath.EvalSymlinks(path)
			return path
		})
		for _, dir := range submodules(ctx, repo.Checkout) {
			if d.Dir = dir; slices.ContainsFunc(named, func(path string) bool { return within(path, dir) }) {
				spread = append(spread, d)
			}
		}
	}
	return spread
}

// submodules returns the folders of those that are checked out, at any depth.
func submodules(ctx context.Context, checkout string) (dirs []string) {
	for _, path := range (git.Repo{Dir: checkout}).Submodules(ctx) {
		if dir := filepath.Join(checkout, path); workspace.GitDirOf(dir) != "" {
			dirs = append(append(dirs, dir), submodules(ctx, dir)...)
		}
	}
	return dirs
}

// judgeDiscard denies a git command that would throw away another agent's uncommitted work. If that agent has ended,
// or did the work hours ago, it does so only once, since the user may well have asked for a clean start.
func (c *command) judgeDiscard(ctx context.Context, conv *presence.Conversation, s *site, d shell.Discard) {
	repo, err := workspace.Find(d.Dir, false)
	if err != nil || repo.GitDir == "" || repo.Checkout != s.ws.Checkout && (repo.GitDir == s.ws.GitDir || !within(s.ws.Checkout, d.Dir)) {
		return
	}
	ruled, past := len(conv.Tx().Settings.Policy) > 0, conv.PastEdits()
	if !ruled && len(past) == 0 && conv.Alone() && len(conv.EditedByOthers()) == 0 {
		return
	}
	zones := discarded(ctx, conv, s, repo, d)
	var live, left []string
	var first string
	var latest int64
	for _, zone := range touchedByOthers(conv, s, zones, past) {
		agent, seq := author(ctx, conv, s, zone, past[zone])
		if agent == "" {
			continue
		}
		if work := fmt.Sprintf("%s (%s)", plain(zone), plain(agent)); seq > 0 {
			left, latest = append(left, work), max(latest, seq)
		} else {
			live = append(live, work)
		}
		if first == "" {
			first = zone
		}
		if len(live) > namedFiles {
			break
		}
	}
	told := conv.Told(leftWork)
	switch {
	case len(live) > 0:
		s.denial.add(first, sayDiscards(d, live, "Leave it where it is."))
	case len(left) > 0 && (told.Upto < latest || c.event.ID != "" && told.Event == c.event.ID):
		s.denial.add(first, sayDiscards(d, left, "That agent has ended, or did this hours ago. If the user wants its work gone, the same command will go through if you run it again."))
		s.leftWork = latest
	case ruled:
		s.denial = guard(conv, zones)
	}
}

// discarded returns the files whose uncommitted changes a command would throw away.
func discarded(ctx context.Context, conv *presence.Conversation, s *site, repo *workspace.Workspace, d shell.Discard) (zones []string) {
	status, err := git.Repo{Dir: d.Dir}.With("GIT_LITERAL_PATHSPECS=0").Status(ctx, d.Pathspecs)
	if err != nil && ctx.Err() != nil { // git is too slow to say, and a guess that spares work is the better one
		return perhapsDiscarded(conv, s, repo, d)
	}
	for _, e := range status.Edits {
		if e.Untracked && d.Untracked || !e.Untracked && d.Tracked {
			if zone, err := s.ws.Zone(filepath.Join(repo.Checkout, e.Path)); err == nil {
				zones = append(zones, zone)
			}
		}
	}
	return zones
}

// perhapsDiscarded returns what others have marked or claimed within a command's reach, changed or not.
func perhapsDiscarded(conv *presence.Conversation, s *site, repo *workspace.Workspace, d shell.Discard) (zones []string) {
	paths := []string{repo.Checkout}
	if len(d.Pathspecs) > 0 && !slices.ContainsFunc(d.Pathspecs, func(spec string) bool { return strings.ContainsAny(spec, ":*?[") }) {
		paths = each(d.Pathspecs, func(spec string) string {
			if filepath.IsAbs(spec) {
				return spec
			}
			return filepath.Join(d.Dir, spec)
		})
	}
	marked := conv.EditedByOthers()
	for _, path := range paths {
		reach, err := s.ws.Zone(path)
		if err != nil {
			continue
		}
		zones = append(zones, coveredBy([]field.Scope{{Base: reach}}, marked)...)
		for _, hold := range conv.Holds(reach) {
			zones = append(zones, hold.Zone)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(zones)))
}

// touchedByOthers narrows many files to those that author may find an agent for, since asking of each takes queries.
func touchedByOthers(conv *presence.Conversation, s *site, zones []string, past map[string]field.Deposit) []string {
	if len(zones) <= maxFiles {
		return zones
	}
	marked := map[string]bool{}
	for _, zone := range conv.EditedByOthers() {
		marked[zone] = true
	}
	var held []field.Scope
	for _, hold := range conv.HoldsHere(field.Top) {
		held = append(held, s.session.ScopeOf(hold.Zone))
	}
	return slices.DeleteFunc(slices.Clone(zones), func(zone string) bool {
		return !marked[zone] && past[zone].Seq == 0 && !slices.ContainsFunc(held, func(scope field.Scope) bool { return scope.Covers(zone) })
	})
}

// author returns the other agent whose work a file's uncommitted changes are, if any: the one that holds it, or else
// one that has edited it since it was last committed. If the agent has left that work, seq is the number of its edit.
func author(ctx context.Context, conv *presence.Conversation, s *site, zone string, past field.Deposit) (agent string, seq int64) {
	for _, hold := range conv.HoldsHere(zone) {
		if hold.Standing == presence.Binding || hold.Standing == presence.Resting {
			return hold.Agent, 0
		}
	}
	committedSince := func(at time.Time) bool { // without an answer, as before the first commit, it is not
		commit, _ := git.Repo{Dir: s.ws.Checkout}.Run(ctx, "rev-list", "-1", fmt.Sprint("--max-age=", at.Unix()+1), "HEAD", "--", zone)
		return commit != ""
	}
	if edits := conv.Edits(zone, whileMarked); len(edits) > 0 {
		live := slices.IndexFunc(edits, func(e field.Share) bool { return !conv.Ended(e.Agent) })
		switch edit := edits[max(0, live)]; {
		case committedSince(edit.At):
			return "", 0
		case live < 0:
			return edit.Agent, edit.Seq
		default:
			return edit.Agent, 0
		}
	}
	if past.Seq == 0 {
		return "", 0
	}
	// Most old edits were committed long ago, so one that git has no time for counts only if it is the file's last change.
	if changed, _ := changedAt(filepath.Join(s.ws.Checkout, zone)); changed.After(past.At) && (committedSince(past.At) || ctx.Err() != nil) {
		return "", 0
	}
	return past.Agent, past.Seq
}

func sayDiscards(d shell.Discard, work []string, then string) string {
	instead := "`git restore -- FILE...` undoes your changes, `git stash push -- FILE...` sets them aside, and `git worktree add DIR` gives you a clean checkout"
	if !d.Tracked {
		instead = "`git clean -n` lists the untracked ones, and `rm FILE...` removes yours"
	}
	return fmt.Sprintf("Castellan: do not run this `git %s`. It would take away another agent's uncommitted work: %s. %s Name only your own files: %s.",
		d.Verb, few(work), then, instead)
}

// few names the first few of some things.
func few(things []string) string {
	if len(things) > namedFiles {
		return strings.Join(things[:namedFiles], ", ") + " and more"
	}
	return strings.Join(things, ", ")
}
