package episode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"castellan/internal/checkpoint"
	"castellan/internal/culprit"
	"castellan/internal/fault"
	"castellan/internal/git"
	"castellan/internal/workspace"
)

// Changes is what a run did to the checkout's files.
type Changes struct {
	Compare string              `json:"compare"` // a command that shows them
	Restore string              `json:"restore"` // a command that undoes them
	Files   []checkpoint.Change `json:"files"`
	// Tests are those among the files that were tests, and have been changed or deleted.
	Tests []checkpoint.Change `json:"tests"`
	// Foreign are the files that changed during the run, though no worker changed them.
	Foreign []checkpoint.Change `json:"foreign,omitzero"`
	// Clashes, if any, kept all of the changes out of the checkout.
	Clashes []checkpoint.Left `json:"clashes,omitzero"`
	// Unstaged has the blob of each file whose staged version was only in the index, and has left it.
	Unstaged map[string]string `json:"unstaged,omitempty"`
	HeadWas  string            `json:"head_was,omitzero"` // if HEAD moved during the run
	Ref      string            `json:"ref,omitzero"`      // only in older records, whose checkpoint is this ref
}

func (c *Changes) setCommands(id string) {
	c.Compare, c.Restore = "castellan episodes diff "+id, "castellan episodes undo "+id
}

func changesIn(saved *checkpoint.Checkpoint, id string) *Changes {
	c := &Changes{Files: saved.Changes(), Foreign: saved.Foreign(), Unstaged: saved.Unstaged()}
	c.setCommands(id)
	for _, f := range c.Files {
		if !isAdded(f) && isTest(f) {
			c.Tests = append(c.Tests, f)
		}
	}
	return c
}

func isTest(f checkpoint.Change) bool {
	return !f.Ignored && path.Clean(f.Path) == f.Path && culprit.IsTest(f.Path) // a folder's path ends in a slash
}

// checkpointsDir is beside the store, where no `git clean` reaches.
func checkpointsDir(ws *workspace.Workspace) string { return filepath.Join(ws.StoreDir, "checkpoints") }

func checkpointDir(ws *workspace.Workspace, id string) string {
	return filepath.Join(checkpointsDir(ws), id)
}

// inPlace is what a run knows of its work in the checkout itself.
type inPlace struct {
	head   string
	writes []writeSpan
}

// takeCheckpoint saves the uncommitted work, before the first wake that is meant to edit it.
func (e *Engine) takeCheckpoint(ctx context.Context) error {
	if e.checkpoint != nil {
		return nil
	}
	if e.ws == nil || e.ws.GitDir == "" {
		e.noteOnce("checkpoint", "this is not a git repository, so the workers' edits cannot be undone")
		return nil
	}
	saved, unsaved, err := checkpoint.Take(ctx, checkpointDir(e.ws, e.ID), e.ws.Checkout)
	if err != nil {
		return fmt.Errorf("cannot save the uncommitted work: %w", err)
	}
	e.checkpoint = saved
	e.inPlace.head, _ = git.Repo{Dir: e.ws.Checkout}.Head(ctx) // it serves only for a warning
	if len(unsaved) == 0 {
		e.note("checkpoint", "saved the checkout")
	} else {
		e.note("checkpoint", "saved the checkout, except what is unreadable, over %d MiB, or past %d MiB in all: %s",
			checkpoint.MaxFile>>20, checkpoint.MaxTotal>>20, list(slices.Values(unsaved)))
	}
	return nil
}

func (e *Engine) tracks(s *activeWake) bool { return e.checkpoint != nil && s.dir == e.ws.Checkout }

// trackStart tells the checkpoint that a wake is about to start.
func (e *Engine) trackStart(s *activeWake) {
	if e.tracks(s) {
		e.trackTrouble(e.checkpoint.Work(context.Background()))
	}
}

// trackExit has the checkpoint take in the work of a wake that is no longer active.
func (e *Engine) trackExit(s *activeWake) {
	if !e.tracks(s) {
		return
	}
	e.inPlace.writes = append(e.inPlace.writes, s.activity.writes(s.wake.Started, s.report.code == 0)...)
	look := e.checkpoint.Rest
	for _, other := range e.active {
		if e.tracks(other) {
			look = e.checkpoint.Update
		}
	}
	e.trackTrouble(look(context.Background()))
}

func (e *Engine) trackTrouble(err error) {
	if err != nil {
		e.noteOnce("trouble", "cannot list the changed files: %v", err)
	}
}

func (e *Engine) changedAnything() bool {
	return e.checkpoint != nil && len(e.checkpoint.Changes()) > 0
}

// compare finishes the checkpoint, and puts what has changed in the record.
func (e *Engine) compare(ctx context.Context) {
	if e.checkpoint == nil {
		return
	}
	e.trackTrouble(e.checkpoint.Finish(ctx, func(file string, at time.Time) bool {
		return slices.ContainsFunc(e.inPlace.writes, func(w writeSpan) bool { return w.covers(file, at) })
	}))
	e.record.Changes = changesIn(e.checkpoint, e.ID)
	if head, err := (git.Repo{Dir: e.ws.Checkout}).Head(ctx); err == nil && head != e.inPlace.head {
		e.record.Changes.HeadWas = e.inPlace.head
	}
}

// bringIn makes the changes between two commits in the checkout, uncommitted. If any clashes
// with what the user has done meanwhile it makes none, and keeps them for `episodes apply`.
func (e *Engine) bringIn(ctx context.Context, from, to string) error {
	saved, err := checkpoint.FromCommits(ctx, checkpointDir(e.ws, e.ID), e.ws.Checkout, from, to)
	if err != nil {
		return fmt.Errorf("cannot bring the work, which is commit %s, into the checkout: %w", to, err)
	}
	e.record.Changes = changesIn(saved, e.ID)
	result, err := saved.Apply(ctx, checkpoint.Options{AllOrNone: true})
	if err != nil {
		return fmt.Errorf("cannot bring the work into the checkout: %w; `castellan episodes apply %s` tries again", err, e.ID)
	}
	if e.record.Changes.Clashes = result.Left; len(result.Left) > 0 {
		e.note("checkpoint", "the work clashes with the checkout, so it is kept for `castellan episodes apply %s`", e.ID)
	}
	return nil
}

// OpenCheckpoint returns the checkpoint of a run that is over, as checkpoint.Open does.
func OpenCheckpoint(ctx context.Context, ws *workspace.Workspace, id string) (c *checkpoint.Checkpoint, done func(), _ error) {
	r, recordErr := Load(ws, id) // a worker may have deleted the record, and the checkpoint does without it
	if f, ok := errors.AsType[*fault.Error](recordErr); ok && f.Code == fault.InvalidArguments {
		return nil, nil, recordErr
	}
	if IsLive(ws, id) {
		return nil, nil, fmt.Errorf("run %s is live: wait for its end, or stop it", id)
	}
	c, done, err := checkpoint.Open(ctx, checkpointDir(ws, id))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return c, done, err
	case recordErr != nil:
		return nil, nil, recordErr
	case r.Changes != nil && r.Changes.Ref != "":
		return nil, nil, fault.New(fault.NotFound, "run %s is an older version's, which saved the checkout as %s", id, r.Changes.Ref).
			WithHint("`git restore --source=%s -- FILE` brings back one file as it was.", r.Changes.Ref)
	case len(r.Landed) > 0:
		return nil, nil, onBranch(r)
	}
	return nil, nil, fault.New(fault.NotFound, "run %s has no checkpoint", id).
		WithHint("A run takes one before an agent, or a worker under --until or --tasks, first works in a git checkout.")
}

// onBranch says how to see or discard the work of a run that left the checkout alone.
func onBranch(r Record) error {
	var ids []string
	for _, landed := range r.Landed {
		ids = append(ids, landed.Task)
	}
	return fault.New(fault.NotFound, "run %s left the checkout alone: its work is on the branch %s", r.GoalID, r.Branch).
		WithHint("`git diff %.12s~ %.12s` shows it. To discard it, delete the branch or revert its commits, and run `castellan tasks reopen %s`.",
			r.Landed[0].Commit, r.Landed[len(r.Landed)-1].Commit, strings.Join(ids, " "))
}

// FindChanges fills in what a killed run had changed.
func (r *Record) FindChanges(ctx context.Context, ws *workspace.Workspace) {
	if r.Status != Killed {
		return
	}
	if saved, done, err := checkpoint.Open(ctx, checkpointDir(ws, r.GoalID)); err == nil {
		defer done()
		r.Changes = changesIn(saved, r.GoalID)
	}
}
