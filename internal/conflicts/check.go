package conflicts

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/claims"
	"castellan/internal/presence"
	"castellan/internal/reply"
	"castellan/internal/signals"
	"castellan/internal/store"
	"castellan/internal/text"
	"castellan/internal/workspace"
	"castellan/trace"
)

// The kinds of conflict.
const (
	Claimed     = "claim"
	RecentEdit  = "recent_edit"
	Uncommitted = "uncommitted"
	Committed   = "committed"
)

const (
	// recently is how long an edit counts as a conflict.
	recently = 30 * time.Minute
	// gitTime is how long git has for all the worktrees together.
	gitTime = 20 * time.Second
	// uncheckedRoom is the part of a reply that the unchecked worktrees may take.
	uncheckedRoom = reply.Room / 4
)

// A Conflict is one sign that someone else is touching a path.
type Conflict struct {
	Path     string `json:"path"`
	Kind     string `json:"kind" jsonschema:"claim, recent_edit, uncommitted or committed"`
	Agent    string `json:"agent" jsonschema:"empty if no agent is known to work there"`
	Worktree string `json:"worktree"`
	Branch   string `json:"branch,omitzero"`
	Zone     string `json:"zone,omitzero" jsonschema:"what was claimed or marked, if more than the path"`
	Reason   string `json:"reason,omitzero"`
	Age      int    `json:"age_seconds,omitzero" jsonschema:"of a recent edit"`
	Clash    bool   `json:"clash,omitzero" jsonschema:"a trial merge fails in this file"`
	Against  string `json:"against,omitzero" jsonschema:"the worktree that it conflicts with, if every pair was compared"`

	change *Change // for git's kinds
}

// Unchecked is a worktree that git could not read.
type Unchecked struct {
	Worktree string `json:"worktree"`
	Error    string `json:"error"`
}

// CheckResult answers whether anyone else is touching some paths.
type CheckResult struct {
	Conflicts []Conflict  `json:"conflicts" jsonschema:"claims first"`
	Omitted   int         `json:"omitted" jsonschema:"conflicts left out; a larger limit returns more"`
	Checked   int         `json:"checked" jsonschema:"how many paths were given, or found changed"`
	Unchecked []Unchecked `json:"unchecked,omitzero" jsonschema:"the first few worktrees that git could not read"`
}

// Check returns what others are doing within the scopes, or with none, to
// what this checkout has changed. With no limit the reply is kept small.
func Check(ctx context.Context, session board.Session, scopes []field.Scope, limit int) (r CheckResult, err error) {
	if session.Workspace == nil { // "nobody" would be a false comfort
		if err := session.Board.Shared(ctx); err != nil {
			return r, err
		}
	}
	gitCtx, cancel := withGitTime(ctx)
	defer cancel()
	s := askGit(gitCtx, session.Workspace, scopes)
	var found []Conflict
	err = session.Read(ctx, func(tx *board.Tx) error {
		selves := presence.Selves(tx)
		if s.blind {
			s.scopes = editedBy(tx, selves)
		}
		held := claimsOn(tx, s.scopes, func(c store.Claim) bool { return !slices.Contains(selves, c.Agent) })
		found = slices.Concat(claimConflicts(tx, held, s.scopes), editConflicts(tx, selves, s.scopes), gitConflicts(s.work, s.scopes, s.diverged))
		found = slices.DeleteFunc(found, func(c Conflict) bool { return sameQueue(tx.Local(tx.Checkout), c.Worktree) })
		nameAgents(tx, found)
		return nil
	})
	found = inTurns(found)
	// Trial merges take time, so only those conflicts get one that can be in the reply.
	if r.Conflicts = found[:min(limit, len(found))]; limit == 0 {
		r.Conflicts, _ = reply.Fit(found, reply.Room)
	}
	r.Checked, r.Unchecked = len(s.scopes), unchecked(append(s.work, tryMerges(gitCtx, r.Conflicts)...))
	if limit == 0 {
		_, left := reply.Fit(r.Unchecked, uncheckedRoom)
		r.Conflicts, _ = reply.Fit(r.Conflicts, reply.Room-uncheckedRoom+left)
	}
	r.Omitted = len(found) - len(r.Conflicts)
	slices.SortFunc(r.Conflicts, byWeight)
	return r.detached(), err
}

// detached drops what git said from the conflicts, so that they can be kept and compared.
func (r CheckResult) detached() CheckResult {
	for i := range r.Conflicts {
		r.Conflicts[i].change = nil
	}
	return r
}

func withGitTime(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, gitTime, errors.New("git took more than "+gitTime.String()))
}

// unchecked returns the first few worktrees that git could not read.
func unchecked(work []Work) (failed []Unchecked) {
	for _, w := range work {
		if w.Err != nil && !slices.ContainsFunc(failed, func(u Unchecked) bool { return u.Worktree == valid(w.Worktree) }) {
			failed = append(failed, Unchecked{valid(w.Worktree), text.Clip(valid(w.Err.Error()), reply.Short)})
		}
	}
	failed, _ = reply.Fit(failed, uncheckedRoom)
	return failed
}

// A gitReport is what git has to say. It is made outside any transaction, since git may be slow.
type gitReport struct {
	scopes   []field.Scope
	work     []Work
	diverged bool // as in focus
	blind    bool // git could not say what this checkout has changed
}

func askGit(ctx context.Context, ws *workspace.Workspace, scopes []field.Scope) gitReport {
	r := gitReport{scopes: scopes, blind: len(scopes) == 0}
	if ws == nil || ws.GitDir == "" {
		return r
	}
	s := newSurvey(ctx, ws, Others(ws))
	if len(scopes) == 0 {
		changed, err := s.changed()
		if err != nil {
			r.work = []Work{{Worktree: ws.Checkout, Err: err}}
			return r
		}
		r.scopes, r.blind, r.diverged = fileScopes(changed), false, ws.Checkout == ws.Main
	}
	f := focus{diverged: r.diverged}
	for _, scope := range r.scopes {
		f.within = append(f.within, scope.Base)
	}
	if f.diverged || len(f.within) > 0 {
		r.work = s.compare(s.here, rivals(s.here, s.others), f)
	}
	return r
}

// editedBy returns the zones that an agent has marked as edited.
func editedBy(tx *board.Tx, selves []string) (scopes []field.Scope) {
	cells, _ := signals.Read(tx, signals.Filter{Signal: field.Editing}, signals.All)
	for _, cell := range cells {
		if slices.ContainsFunc(cell.Shares, func(s field.Share) bool { return slices.Contains(selves, s.Agent) }) {
			scopes = append(scopes, field.Scope{Base: cell.Zone})
		}
	}
	return scopes
}

// about names a conflict for the narrower of what was asked and what another has taken.
func (c Conflict) about(asked, taken field.Scope) Conflict {
	if c.Path = taken.String(); !asked.Contains(taken) && c.Path != asked.String() {
		c.Path, c.Zone = valid(asked.String()), taken.String()
	}
	return c
}

// claimsOn returns those of the claims that overlap any of the scopes, and that count.
func claimsOn(tx *board.Tx, scopes []field.Scope, counts func(store.Claim) bool) (held []store.Claim) {
	if len(scopes) == 1 {
		held = claims.On(tx, scopes[0])
	} else { // one query serves many paths better than one for each
		held = claims.Where(tx, func(c store.Claim) bool { return slices.ContainsFunc(scopes, c.Scope.Overlaps) })
	}
	return slices.DeleteFunc(held, func(c store.Claim) bool { return !counts(c) })
}

// worktree returns the path of a stored checkout. The caller's own may have been stored under another.
func worktree(tx *board.Tx, checkout string) string {
	if tx.Here(checkout) {
		checkout = tx.Checkout
	}
	return tx.Local(checkout)
}

func claimConflicts(tx *board.Tx, held []store.Claim, scopes []field.Scope) (found []Conflict) {
	for _, c := range held {
		for _, scope := range scopes {
			if c.Scope.Overlaps(scope) {
				found = append(found, Conflict{Kind: Claimed, Agent: c.Agent, Worktree: worktree(tx, c.Checkout), Reason: trace.Excerpt(c.Reason, reply.Short)}.about(scope, c.Scope))
			}
		}
	}
	return found
}

func editConflicts(tx *board.Tx, selves []string, scopes []field.Scope) (found []Conflict) {
	above := map[string]field.Cell{} // paths share most of their folders
	for _, scope := range scopes {
		cells, _ := signals.Read(tx, signals.Filter{Scope: scope, Signal: field.Editing}, signals.All)
		for _, zone := range field.Ancestors(scope.Base) {
			if _, ok := above[zone]; !ok {
				above[zone] = signals.At(tx, zone, field.Editing)
			}
			cells = append(cells, above[zone])
		}
		for _, cell := range cells {
			for _, s := range cell.Shares {
				if age := tx.Now.Sub(s.At); age <= recently && !cell.Faded(tx.Now) && !slices.Contains(selves, s.Agent) && !leftSlot(tx, s) {
					found = append(found, Conflict{Kind: RecentEdit, Agent: s.Agent, Worktree: worktree(tx, s.Checkout), Age: int(age.Seconds())}.about(scope, field.Scope{Base: cell.Zone}))
				}
			}
		}
	}
	return found
}

// leftSlot reports whether an edit was made in a slot, by a worker whose change has since landed or been set aside.
func leftSlot(tx *board.Tx, edit field.Share) bool {
	return workspace.IsSlot(tx.Local(edit.Checkout)) && len(claims.Of(tx, edit.Agent)) == 0
}

func gitConflicts(work []Work, scopes []field.Scope, diverged bool) (found []Conflict) {
	covered := coverage(scopes)
	for _, w := range work {
		for _, change := range w.Changes {
			if covered(change.Path) || diverged && change.Diverged {
				found = append(found, w.conflict(change))
			}
		}
	}
	return found
}

func (w Work) conflict(change Change) Conflict {
	c := Conflict{Path: valid(change.Path), Kind: Uncommitted, Worktree: valid(w.Worktree), Branch: valid(w.Branch), change: &change}
	if change.Committed {
		c.Kind = Committed
	}
	return c
}

// nameAgents guesses whose work each conflict of git's kinds is.
func nameAgents(tx *board.Tx, found []Conflict) {
	residents := sync.OnceValue(func() map[string]string { return presence.LastIn(tx) })
	for i, c := range found {
		if c.change == nil {
			continue
		}
		// Whoever last edited the file there is a better guess than whoever was last there.
		editors := signals.At(tx, c.Path, field.Editing).Shares
		if at := slices.IndexFunc(editors, func(s field.Share) bool { return s.Checkout == tx.Stored(c.Worktree) }); at >= 0 {
			found[i].Agent = editors[at].Agent
		} else {
			found[i].Agent = residents()[tx.Stored(c.Worktree)]
		}
	}
}

// coverage returns a test of whether any scope covers a path. Only globs are tried one by one.
func coverage(scopes []field.Scope) func(path string) bool {
	named := map[string]bool{}
	var globs []field.Scope
	for _, s := range scopes {
		// app/[id]/page.tsx reads as a glob while only another worktree has it.
		if named[s.String()] = true; s.Glob != "" {
			globs = append(globs, s)
		}
	}
	return func(path string) bool {
		return slices.ContainsFunc(append(field.Ancestors(path), path), func(zone string) bool { return named[zone] }) ||
			slices.ContainsFunc(globs, func(s field.Scope) bool { return s.Covers(path) })
	}
}

// inTurns drops repeats, and orders conflicts so that every party's first comes
// before any party's second. One large branch then cannot crowd the rest out of a reply.
func inTurns(found []Conflict) []Conflict {
	slices.SortFunc(found, byWeight)
	type party struct{ kind, agent, worktree string }
	had := map[party]int{}
	var rounds [][]Conflict
	for _, c := range slices.Compact(found) {
		p := party{c.Kind, c.Agent, c.Worktree}
		if had[p] == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[had[p]] = append(rounds[had[p]], c)
		had[p]++
	}
	return slices.Concat(rounds...)
}

func byWeight(a, b Conflict) int {
	kinds := []string{Claimed, RecentEdit, Uncommitted, Committed}
	return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), strings.Compare(a.Path, b.Path),
		strings.Compare(a.Worktree, b.Worktree), strings.Compare(a.Agent, b.Agent), strings.Compare(a.Zone, b.Zone))
}

func clashesFirst(a, b Conflict) int {
	switch {
	case a.Clash == b.Clash:
		return cmp.Or(byWeight(a, b), strings.Compare(a.Against, b.Against))
	case a.Clash:
		return -1
	}
	return 1
}

// valid makes a name from the file system fit for JSON.
func valid(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }
