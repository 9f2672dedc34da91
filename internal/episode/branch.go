package episode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"castellan/internal/land"
)

// openBranch finds or makes the branch that tasks land on, and returns its tip once that has passed the check.
func (e *Engine) openBranch(ctx context.Context) (tip string, err error) {
	l, name := e.slots, e.branchName(ctx)
	if l.branch, err = l.repo.Branch(ctx, name, e.Remote); err != nil {
		return "", fmt.Errorf("--onto: %w", err)
	}
	if tip, err = l.branch.Tip(ctx); err != nil {
		return "", err
	}
	isNew := tip == ""
	l.head, err = l.repo.Head(ctx)
	if tip = cmp.Or(tip, l.head); tip == "" || err != nil {
		return "", cmp.Or(err, errors.New("the repository has no commit for a branch to start from: make one, or run with --in-place"))
	}
	if err := l.repo.Try(ctx, tip); err != nil {
		return "", err
	}
	e.note("start", "tasks land on %s, from %.12s", path.Join(e.Remote, name), tip)
	if status, _ := l.repo.Status(ctx, nil); len(status.Edits) > 0 {
		e.note("start", "the checkout's uncommitted work (%s) is not in the slots", list(func(yield func(string) bool) {
			for _, edit := range status.Edits {
				yield(edit.Path)
			}
		}))
	}
	if l.repo.Anonymous {
		e.note("start", "git has no user.name and user.email here, so the commits bear Castellan's name")
	}
	if err := e.checkBase(ctx, tip); err != nil {
		return "", err
	}
	if name == land.BranchPrefix+e.ID && e.Onto == "" {
		e.unfinished.Branch = name
		e.saveUnfinished()
	}
	if isNew {
		if err := land.Create(ctx, l.branch, tip); err != nil {
			return "", err
		}
	}
	e.record.Branch, e.record.Remote, e.record.LandedBefore = name, e.Remote, l.repo.TasksAhead(ctx, tip)
	return tip, nil
}

// lacksPrerequisite returns why the branch's tip is no place to start a task from, or "".
func (e *Engine) lacksPrerequisite(ctx context.Context, a *assignment) string {
	for _, before := range a.buildsOn {
		if before.Commit == "" || slices.Contains(e.record.Landed, Landed{before.ID, before.Commit}) {
			continue
		}
		tip, err := e.slots.branch.Tip(ctx)
		var lacking land.Lacking
		if err == nil {
			lacking, err = e.slots.repo.Lacks(ctx, tip, before.ID, before.Commit)
		}
		switch {
		case err != nil:
			return fmt.Sprintf("it builds on %s, whose commit cannot be looked for: %v", before.ID, err)
		case len(lacking.Branches) > 0:
			return fmt.Sprintf("it builds on %s, whose change is on %s and not here: run with --onto %[2]s, or merge that first", before.ID, lacking.Branches[0])
		case lacking.Unknown && e.ws.Remote.Chosen(): // with a store of its own, the clone has had the commit and let it go
			return fmt.Sprintf("it builds on %s, whose commit %.12s this clone lacks: fetch it, or share a branch with --remote and --onto", before.ID, before.Commit)
		}
	}
	return ""
}
