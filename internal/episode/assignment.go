package episode

import (
	"context"
	"fmt"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/claims"
	"castellan/internal/fault"
	"castellan/internal/land"
	"castellan/internal/presence"
	"castellan/internal/settings"
	"castellan/internal/tasks"
	"castellan/trace"
)

// The stages of a task that a run holds.
const (
	stageWork   = "work"
	stageReview = "review"
	stageCheck  = "check"
)

// An assignment is a task, or a zone that is worked on in a slot. The run holds its claim from
// the first wake until its change has landed or is given up, which may take further wakes.
type assignment struct {
	wakeClaim
	key          string // the task's id, or a name for the zone's attempts
	agent        string
	node         field.Node
	worker       settings.Worker
	zone, signal string
	task         *tasks.Task // nil for a zone
	buildsOn     []Prerequisite

	last     *activeWake // its latest wake, if it has had one
	failures int
	change   land.Change
	progress land.Progress
	toReview bool      // its next wake is a reviewer's
	landsBy  time.Time // see expectLanding

	conflicts int      // how often it has come back for one
	resolving []string // the files of the conflict that it was last woken for, until it comes back again
}

// String names the assignment in a message.
func (a *assignment) String() string {
	if a.task != nil {
		return "task " + a.key
	}
	return "the change for " + a.zone
}

// message returns the message of the assignment's commit.
func (a *assignment) message() string {
	if a.task != nil {
		return land.Message(a.key, trace.Mask(a.task.Title))
	}
	return fmt.Sprintf("Answer %s in %s\n", a.signal, a.zone)
}

// wakeFor starts an assignment's worker.
func (e *Engine) wakeFor(ctx, work context.Context, a *assignment, why string) {
	s := &activeWake{wakeClaim: a.wakeClaim, worker: a.worker, assignment: a, calls: e.lastCalls[a.node.Name]}
	s.wake = Wake{Node: a.node.Name, Zone: a.zone, Signal: a.signal, Agent: a.agent, Why: why}
	if a.task != nil {
		s.wake.Task = a.key
	}
	if !e.equip(ctx, s, a.progress.Slot) {
		return
	}
	if p := a.progress; s.cli != nil && s.slot != nil && p.Agent == a.worker.With && (p.Slot == s.slot.N || s.cli.ResumesElsewhere) {
		s.resume = p.Conversation
	}
	a.last = s
	e.launch(work, s)
}

// startFollowUps wakes the reviewers and the workers that changes are waiting for. They go before any new work.
func (e *Engine) startFollowUps(ctx, work context.Context) (err error) {
	e.followUps = slices.DeleteFunc(e.followUps, func(a *assignment) bool {
		switch wanted, known := e.check.needs(a.zone, a.signal); {
		case known && !wanted:
			e.note("wake_end", "%s is not needed: %v", a, errNeedless)
			e.endAssignment(a, stopped, errNeedless.Error())
		case !known || err != nil || e.ending != nil || e.room(e.outlook.Topology) <= 0 || !a.toReview && (!e.hasRoom(a.node) || e.waitsItsTurn(a)):
			return false
		case a.toReview:
			err = e.wakeReviewer(ctx, work, a)
		default:
			err = e.wakeAgain(ctx, work, a)
		}
		return err == nil
	})
	return err
}

// waitsItsTurn reports whether a change that has conflicted twice waits for another that is being merged into the same file.
// Of those that resolve one conflict at once only the first can land, and the wakes of the others are wasted.
func (e *Engine) waitsItsTurn(a *assignment) bool {
	if f := a.progress.Feedback; a.conflicts > 1 && f.Kind == land.Conflict {
		for _, other := range e.assignments {
			if slices.ContainsFunc(other.resolving, func(file string) bool { return slices.Contains(f.Files, file) }) {
				return true
			}
		}
	}
	return false
}

// wakeAgain wakes the worker of a change that has come back.
func (e *Engine) wakeAgain(ctx, work context.Context, a *assignment) error {
	held, err := board.Get(ctx, e.Tools.As(a.agent).Hold, func(tx *board.Tx) (bool, error) {
		if len(claims.ByToken(tx, a.Token)) == 0 {
			return false, nil
		}
		claims.ForgetVerdict(tx, a.Token)
		if a.task == nil {
			return true, nil
		}
		presence.Start(tx, "its change has come back")
		t, err := tasks.Report(tx, a.Token, tasks.Progress{Stage: new(stageWork)})
		a.task = &t // as it may have been edited
		return true, err
	})
	if fault.Is(err, fault.ClaimLost) || err == nil && !held {
		e.endAssignment(a, stopped, errClaimLost.Error())
		return nil
	} else if err != nil {
		return err
	}
	if f := a.progress.Feedback; f.Kind == land.Conflict {
		a.resolving = f.Files
	}
	e.wakeFor(ctx, work, a, map[land.Kind]string{
		land.Conflict: "its change conflicts", land.Check: "its change failed the check", land.Review: "its change was rejected",
	}[a.progress.Feedback.Kind])
	return nil
}

// advance decides what follows a wake of an assignment's worker.
func (e *Engine) advance(s *activeWake) {
	a, w, left := s.assignment, &e.record.Wakes[s.wake.N-1], s.left
	e.check.submitted(*w)
	if s.slot != nil {
		a.change, a.progress = left.Change, left.progress
	}
	switch {
	case s.slot == nil || w.Outcome != string(field.Done):
		e.endAssignment(a, w.Outcome, w.Detail)
	case left.feedback != nil:
		e.sendBack(a, left.feedback, left.Unfit != nil || left.feedback.Kind != land.Conflict)
	case len(left.Files) > 0 && e.slots.reviewer.IsAgent():
		a.toReview, e.followUps = true, append(e.followUps, a)
	case len(left.Files) > 0:
		e.submit(a)
	default:
		e.endAssignment(a, w.Outcome, s.report.verdict.Note)
	}
}

// sendBack returns a change to its worker or, once its attempts are spent, gives it up.
// A conflict is not the worker's fault and does not count: each one means that another change has landed.
func (e *Engine) sendBack(a *assignment, f *land.Feedback, counts bool) {
	a.toReview, a.progress.Feedback, a.progress.Queued, a.resolving = false, f, nil, nil
	if f.Kind == land.Conflict {
		a.conflicts++
	}
	e.slots.pool.Remember(a.key, a.progress)
	note := trace.Excerpt(fmt.Sprintf("%s: %s", f.Kind, f.Text), checkNote)
	if counts {
		a.failures++
	}
	if counts && a.failures >= e.outlook.Settings.Tasks.Attempts {
		e.note("task", "%s is given up after %d attempts (%s)", a, a.failures, firstLine(note))
		e.endAssignment(a, string(field.Failed), note)
		return
	}
	e.note("task", "%s goes back to its worker (%s)", a, firstLine(note))
	progress := tasks.Progress{Stage: new(stageWork)}
	if counts {
		progress.Failure = note
		e.rejudge(a, string(field.Failed), note)
	}
	e.reportProgress(a, progress)
	e.followUps = append(e.followUps, a)
}

// rejudge changes the outcome of an assignment's latest wake, now that more is known of its change.
func (e *Engine) rejudge(a *assignment, outcome, detail string) {
	if a.last != nil {
		w := &e.record.Wakes[a.last.wake.N-1]
		w.Outcome, w.Detail = outcome, detail
	}
}

// reportProgress has the next tick record a task's progress.
func (e *Engine) reportProgress(a *assignment, p tasks.Progress) {
	if a.task != nil {
		e.unreported = append(e.unreported, taskProgress{a.Token, a.agent, p})
	}
}

type taskProgress struct {
	token int64
	agent string
	tasks.Progress
}

// storeProgress tells the store how far tasks have got.
func (e *Engine) storeProgress(ctx context.Context) error {
	if len(e.unreported) == 0 {
		return nil
	}
	err := e.Tools.Write(ctx, func(tx *board.Tx) error {
		for _, p := range e.unreported {
			_, _ = tasks.Report(tx, p.token, p.Progress) // the next step finds that a claim is lost
			presence.Rest(tx, p.agent, "its wake has ended")
		}
		return nil
	})
	if err == nil {
		e.unreported = nil
	}
	return err
}

// endAssignment has the next tick release an assignment, with this outcome of a wake.
func (e *Engine) endAssignment(a *assignment, outcome, note string) {
	delete(e.assignments, a.key)
	if outcome != string(field.Done) && outcome != stopped {
		e.rejudge(a, outcome, note)
	}
	end := release{Token: a.Token, Agent: a.agent, Node: a.node.Name, Zone: a.zone, Note: note}
	if a.task != nil {
		end.Task = a.key
	}
	if a.last != nil {
		end.After = a.last.report.verdict.After
	}
	if e.slots != nil && outcome == string(field.Done) {
		if e.slots.forget(a); !e.slots.pool.Private {
			end.Commit = a.change.Landing
		}
	}
	e.endClaim(end, outcome)
	if a.last != nil {
		w := e.record.Wakes[a.last.wake.N-1]
		w.Outcome, w.Ended = outcome, time.Now()
		e.check.woke(w, a.last.refusal())
	}
}
