package conflicts

import (
	"context"
	"errors"
	"slices"

	"castellan/internal/board"
	"castellan/internal/workspace"
)

// All returns the files that both worktrees of any pair have changed, clashes first.
func All(ctx context.Context, session board.Session, limit int) (r CheckResult, err error) {
	ws := session.Workspace
	if ws.GitDir == "" {
		return r, errors.New("there are no worktrees to compare outside a git repository")
	}
	gitCtx, cancel := withGitTime(ctx)
	defer cancel()
	s := newSurvey(gitCtx, ws, Others(ws))
	var found []Conflict
	var work []Work
	for ours, others := range s.everyPair {
		edited, err := ours.uncommitted(gitCtx)
		if err != nil {
			work = append(work, Work{Worktree: ours.top, Err: err})
			continue
		}
		for _, w := range s.compare(ours, others, focus{}) {
			work = append(work, w)
			for _, change := range w.Changes {
				if change.contested && (change.Diverged || slices.Contains(edited, change.Path)) {
					c := w.conflict(change)
					c.Against = valid(ours.top)
					found = append(found, c)
				}
			}
		}
	}
	r.Checked, r.Unchecked = len(s.others)+1, unchecked(append(work, tryMerges(gitCtx, found)...))
	slices.SortFunc(found, clashesFirst)
	r.Conflicts = found[:min(limit, len(found))]
	r.Omitted = len(found) - len(r.Conflicts)
	err = session.Read(ctx, func(tx *board.Tx) error { nameAgents(tx, r.Conflicts); return nil })
	return r.detached(), err
}

// everyPair yields each worktree with those that come after it.
func (s *survey) everyPair(yield func(*side, []*side) bool) {
	sides := append([]*side{s.here}, s.others...)
	for i, ours := range sides[:len(sides)-1] {
		if !yield(ours, rivals(ours, sides[i+1:])) {
			return
		}
	}
}

// rivals returns those of the others that a side can conflict with.
func rivals(ours *side, others []*side) []*side {
	return slices.DeleteFunc(slices.Clone(others), func(theirs *side) bool { return sameQueue(ours.top, theirs.top) })
}

// sameQueue reports whether two worktrees are both slots, whose work the merge queue reconciles.
func sameQueue(a, b string) bool { return workspace.IsSlot(a) && workspace.IsSlot(b) }

// A Merge is the trial merge of two worktrees as they stand.
type Merge struct {
	Worktree string   `json:"worktree"`
	Against  string   `json:"against"`
	Clashes  []string `json:"clashes,omitzero"`
	Commit   string   `json:"commit,omitzero"` // none if it clashes outside submodules; no ref names it
}

// Merges makes the trial merge of this checkout with each worktree that has work that it lacks, or with all, of every pair.
func Merges(ctx context.Context, ws *workspace.Workspace, all bool) (merges []Merge, _ error) {
	if ws.GitDir == "" {
		return nil, errors.New("a trial merge needs a git repository")
	}
	t, err := newTrials(ctx)
	if err != nil {
		return nil, err
	}
	defer t.close()
	t.keep = true
	s := newSurvey(ctx, ws, Others(ws))
	for ours, others := range s.everyPair {
		for _, w := range s.compare(ours, others, focus{}) {
			i := slices.IndexFunc(w.Changes, func(c Change) bool { return c.pair.outermost().related })
			if i < 0 { // where git could not tell, the conflicts say so
				continue
			}
			m, p := Merge{Worktree: valid(w.Worktree), Against: valid(ours.top)}, w.Changes[i].pair.outermost()
			tree, clashes, err := t.merge(p, nil)
			if err == nil && len(clashes) == 0 {
				m.Commit, err = t.in(p, ours).Run(ctx, "commit-tree", "--no-gpg-sign", "-m", "A trial merge", "-p", ours.Commit, "-p", p.theirs.Commit, tree)
			}
			if err != nil {
				return nil, err
			}
			for _, path := range clashes {
				m.Clashes = append(m.Clashes, valid(path))
			}
			merges = append(merges, m)
		}
		if !all {
			break
		}
	}
	return merges, nil
}
