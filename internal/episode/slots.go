package episode

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/land"
	"castellan/internal/settings"
	"castellan/internal/tasks"
)

// Landing is where a run's workers work, and what becomes of their changes.
type Landing struct {
	Tasks, Plan      bool // the goal is the backlog; a planner writes it first
	Isolate, InPlace bool
	Onto, Remote     string
	// NamedID is set if the user chose the run's id, and with it the default branch.
	NamedID bool
	// These two outrank the settings.
	Check, ReviewWith string
}

// slots is the state of a run whose workers have worktrees of their own. Its members do not change once the run has begun.
type slots struct {
	repo      *land.Repo
	pool      *land.Pool
	branch    land.Branch
	queue     *land.Queue
	queueDone chan struct{}
	head      string // of a run of tasks: the checkout's commit at the start
	base      string // of an isolated run: the checkout as it stood
	// These are set if base is not the user's own commit. They give up the mark on it, and the tidying that would follow a kill.
	endPrivate    func() error
	revokeTidying func()

	check     string
	checkTime time.Duration
	reviewer  settings.Worker
	protected []field.Scope

	tokens   sync.Map     // of the claims on the changes in the queue, by key
	logs     atomic.Int64 // numbers the logs of checks and setups
	compared atomic.Bool  // the first run of --until has been compared with the checkout
	chores   sync.WaitGroup
}

// wantsSlots decides between slots and the checkout.
func (e *Engine) wantsSlots() bool {
	agents, workers := 0, e.workers(e.outlook.Settings)
	for i, n := range e.outlook.Topology.Nodes {
		if workers[i].IsAgent() {
			agents += n.Parallel
		}
	}
	return e.ws.GitDir != "" && !e.InPlace && (e.forTasks() || e.Isolate || min(agents, cmp.Or(e.Workers, agents)) > 1)
}

// checkInPlace refuses a run in the checkout that was asked for what only slots can do.
func (e *Engine) checkInPlace() error {
	if e.Check+e.ReviewWith+e.Onto+e.Remote == "" && !e.Isolate {
		if set := e.outlook.Settings.Land; e.forTasks() && (set.Check+set.ReviewWith != "" || len(set.Review)+len(set.Protect) > 0) {
			e.note("start", "tasks are done in the checkout, so nothing under [land] applies: they are neither checked nor reviewed")
		}
		return nil
	}
	if e.ws.GitDir == "" {
		return errors.New("--check, --review-with, --onto, --remote and --isolate need a git repository")
	}
	return errors.New("--check and --review-with judge changes made in slots, and this run works in the checkout: add --isolate, or use --until")
}

func (e *Engine) newSlots(ctx, work context.Context) *slots {
	set := e.outlook.Settings.Land
	l := &slots{repo: land.Open(ctx, e.ws.Checkout), check: cmp.Or(e.Check, set.Check), checkTime: set.CheckTimeout.Duration, protected: set.Protected,
		reviewer: settings.Worker{Name: reviewSignal, With: cmp.Or(e.ReviewWith, set.ReviewWith), Command: set.Review}}
	if script := scriptOf(set.Review); script != "" && !l.reviewer.IsAgent() { // or a change could approve itself
		l.protected = append(slices.Clone(l.protected), field.Scope{Base: script})
	}
	l.pool = land.NewPool(work, l.repo, e.ws)
	l.pool.Private, l.pool.Setup, l.pool.Recovered = !e.forTasks(), set.Setup, e.recovered
	l.pool.RunSetup = func(ctx context.Context, slot *land.Slot) error { return e.setUp(ctx, slot, set.Setup) }
	return l
}

// openSlots readies the pool, the branch and the queue, and sees that the check works in a slot.
func (e *Engine) openSlots(ctx, work context.Context) error {
	l, set := e.slots, e.outlook.Settings.Land
	if err := l.pool.Recover(ctx); err != nil {
		return err
	}
	e.unname(ctx)
	open := e.openBranch
	if !e.forTasks() {
		open = e.isolate
	}
	tip, err := open(ctx)
	if err != nil {
		return err
	}
	l.queue = &land.Queue{Repo: l.repo, Branch: l.branch, Green: tip, Width: min(set.ParallelChecks, e.outlook.Topology.Capacity()),
		Confirm: e.confirm, Report: func(r land.Result) { e.post(func() { e.leftQueue(r) }) }, Flaky: e.flaky}
	if l.check != "" {
		l.queue.Check = e.checkCommit
	} else if e.Until == "" {
		e.note("start", "nothing is checked before it lands: give --check, or check under [land] in castellan.toml")
	}
	l.queueDone = make(chan struct{})
	go func() {
		defer close(l.queueDone)
		if err := l.queue.Run(work); work.Err() == nil {
			e.post(func() { e.end(Failed, "nothing more can land: %v", err) })
		}
	}()
	return nil
}

// forget drops the attempts of an assignment that is done. A ref that stays does no harm, so a failure is not reported.
func (l *slots) forget(a *assignment) {
	l.chores.Go(func() { _ = l.pool.Forget(context.Background(), a.key) })
}

// recovered tells of work that a killed run left in a slot. It may run off the loop.
func (e *Engine) recovered(key, ref string) {
	if !filepath.IsAbs(ref) {
		e.keepRef(key, ref)
	}
	e.post(func() { e.note("task", "unfinished work of an earlier run is kept as %s", ref) })
}

// keepRef has a task name what keeps its attempt. It may run off the loop, which reports a store that fails.
func (e *Engine) keepRef(key, ref string) {
	if ref != "" && !isZoneKey(key) {
		_ = e.Tools.Write(context.Background(), func(tx *board.Tx) error {
			tasks.SetRef(tx, key, ref)
			return nil
		})
	}
}

// zoneKey names the attempts at a zone's work. No task's id can be the same.
func (e *Engine) zoneKey(w field.Wake) string {
	return "+" + digest(e.ws.Checkout, e.Goal, w.Node.Name, strings.TrimPrefix(w.Cell.Zone, e.goalZone()))
}

func isZoneKey(key string) bool { return key[0] == '+' }

func digest(parts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// closeSlots waits for the queue, which has been told to stop, and gives back what has not landed.
func (e *Engine) closeSlots(ctx context.Context) {
	l := e.slots
	if l == nil {
		return
	}
	if l.queueDone != nil {
		<-l.queueDone
	}
	e.readMail()
	for _, a := range e.assignments {
		e.endAssignment(a, stopped, runEnded)
	}
	l.chores.Wait()
	switch {
	case l.branch == nil:
	case l.pool.Private:
		e.endIsolation(ctx)
	case e.Remote == "":
		_, _ = l.branch.Tip(ctx) // which takes the branch back, if the last worker has committed on it
	}
	if l.revokeTidying != nil {
		l.revokeTidying()
	}
}
