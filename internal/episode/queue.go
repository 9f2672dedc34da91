package episode

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/claims"
	"castellan/internal/land"
	"castellan/internal/tasks"
)

// The run's side of the merge queue.

// goOnWith takes a task up where an earlier wake or run left it, and reports whether that needs no worker.
func (e *Engine) goOnWith(ctx context.Context, a *assignment) bool {
	l := e.slots
	// What was fit for the queue under other terms has to be judged again.
	a.progress = l.pool.Recall(ctx, a.key, digest(a.task.Title, a.task.Body, fmt.Sprint(l.reviewer.With, l.reviewer.Command, l.protected)))
	if landing := a.task.Landing; landing != "" {
		tip, _ := l.branch.Tip(ctx) // if this fails, the queue looks again before it lands anything
		if landed, _ := l.repo.Contains(ctx, tip, landing); landed {
			e.leftQueue(land.Result{Change: land.Change{Task: a.key, Landing: landing}, Landed: true})
			return true
		}
	}
	if a.progress.Queued == nil {
		return false
	}
	a.change = *a.progress.Queued
	e.submit(a)
	return true
}

// submit puts an assignment's change in the queue.
func (e *Engine) submit(a *assignment) {
	l := e.slots
	if a.task != nil {
		a.change.Landing = a.task.Landing
	}
	a.toReview, a.progress.Queued, a.progress.Feedback = false, new(a.change), nil
	l.pool.Remember(a.key, a.progress)
	l.tokens.Store(a.key, a.Token)
	e.reportProgress(a, tasks.Progress{Stage: new(stageCheck)})
	l.queue.Submit(a.change)
	e.expectLanding(a)
	if l.queue.Check != nil {
		e.note("task", "%s is in the queue for the check", a)
	}
}

// expectLanding lets free workers wait for a queued task to land, for a tenth of the time that its wake took. Otherwise
// they would take lesser work just before a longer chain is freed. Nobody waits for a check that takes longer than that.
func (e *Engine) expectLanding(a *assignment) {
	if a.task == nil || a.last == nil {
		return
	}
	w, checks := e.record.Wakes[a.last.wake.N-1], e.record.Checks
	if patience := w.Ended.Sub(w.Started) / 10; len(checks) == 0 || checks[len(checks)-1].Millis < patience.Milliseconds() {
		a.landsBy = time.Now().Add(patience)
	}
}

// aboutToLand returns the tasks that free workers may wait for, and how long that holds for all of them.
func (e *Engine) aboutToLand() (ids []string, left time.Duration) {
	for id, a := range e.assignments {
		if until := time.Until(a.landsBy); until > 0 {
			ids, left = append(ids, id), min(cmp.Or(left, until), until)
		}
	}
	return ids, left
}

// confirm records, before the branch moves, which commit each task is about to land as.
// It returns those whose claim has been lost, as when a task is cancelled. It runs off the loop.
func (e *Engine) confirm(ctx context.Context, changes []land.Change) (withdrawn []string, err error) {
	if e.slots.pool.Private {
		if err := e.slots.repo.Keep(ctx, changes[len(changes)-1].Landing); err != nil {
			return nil, err
		}
	}
	record := func(tx *board.Tx) error {
		withdrawn = nil
		for _, c := range changes {
			stored, _ := e.slots.tokens.Load(c.Task)
			if token := stored.(int64); len(claims.ByToken(tx, token)) == 0 {
				withdrawn = append(withdrawn, c.Task)
			} else if !isZoneKey(c.Task) {
				if _, err := tasks.Report(tx, token, tasks.Progress{Landing: &c.Landing}); err != nil {
					withdrawn = append(withdrawn, c.Task)
				}
			}
		}
		return nil
	}
	for e.Tools.WriteDurably(ctx, record) != nil { // the loop reports a store that fails
		select {
		case <-time.After(retryAfter):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return withdrawn, nil
}

// A Landed is a task's commit on the run's branch.
type Landed struct {
	Task   string `json:"task"`
	Commit string `json:"commit"`
}

// leftQueue takes in what the queue has made of a change.
func (e *Engine) leftQueue(r land.Result) {
	a := e.assignments[r.Task]
	e.slots.tokens.Delete(r.Task)
	a.landsBy = time.Time{}
	switch {
	case r.Landed:
		if a.change.Landing = r.Landing; e.slots.pool.Private {
			e.unfinished.Base, e.unfinished.Tip = e.slots.base, r.Landing
			e.saveUnfinished()
			e.note("landed", "%s is merged", a)
		} else {
			e.note("landed", "%s landed as %.12s", a, r.Landing)
		}
		if a.task != nil && !e.slots.pool.Private {
			e.record.Landed = append(e.record.Landed, Landed{a.key, r.Landing})
		}
		e.endAssignment(a, string(field.Done), "")
	case r.Feedback != nil:
		e.sendBack(a, r.Feedback, r.Feedback.Kind != land.Conflict)
	default:
		a.progress.Queued = nil
		e.slots.pool.Remember(a.key, a.progress)
		e.note("task", "%s does not land, as %v", a, errClaimLost)
		e.endAssignment(a, stopped, "")
	}
}
