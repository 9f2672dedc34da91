package episode

import (
	"context"
	"errors"
	"fmt"
	"time"

	"castellan/field"
	"castellan/internal/live"
	"castellan/internal/text"
	"castellan/trace"
)

const (
	// breath is the least time between ticks, so that a flood of deposits is taken in gulps.
	breath = 2 * time.Millisecond
	// retry is how soon a tick that met a broken store or broken settings is tried again.
	retry = 500 * time.Millisecond
)

// loop ticks until the run is over. Workers and checks run under work.
func (e *Engine) loop(ctx, work context.Context) {
	for e.over == nil {
		began := time.Now()
		posted := e.host.Posted.Next()
		changed, err := e.board.Changed(ctx)
		var sleep time.Duration
		if err == nil {
			sleep, err = e.tick(ctx, work)
		}
		if e.troubled(ctx, err) {
			sleep = retry
		}
		if e.over != nil {
			return
		}
		var checked chan checkResult
		if e.check != nil {
			checked = e.check.done
		}
		select {
		case <-posted:
		case <-changed:
		case s := <-e.exits:
			e.exited(s)
		case result := <-checked:
			e.checked(result)
		case <-time.After(min(sleep, e.timeout-time.Since(e.began))):
		case <-ctx.Done():
			e.end(Interrupted, "stopped by a signal")
		}
		if time.Since(e.began) >= e.timeout {
			e.timeUp()
		}
		time.Sleep(breath - time.Since(began))
	}
}

// troubled reports whether a tick failed, and says so when that changes. A run
// outlasts an outage: it holds still, and goes on by itself afterwards.
func (e *Engine) troubled(ctx context.Context, err error) bool {
	switch {
	case ctx.Err() != nil:
		e.end(Interrupted, "stopped by a signal")
	case err != nil && e.trouble != err.Error():
		e.trouble = err.Error()
		e.note("trouble", "waiting: %v", err)
	case err == nil && e.trouble != "":
		e.trouble = ""
		e.note("trouble", "resumed")
	}
	return err != nil
}

// tick drains the queue, releases what has finished, picks wakes, starts their
// workers and publishes a snapshot. It returns how long the run may sleep.
func (e *Engine) tick(ctx, work context.Context) (time.Duration, error) {
	e.record.Ticks++
	entries, err := e.host.Drain(ctx)
	e.takeIn(entries)
	if err := errors.Join(err, e.release(ctx), e.judge(ctx)); err != nil {
		return 0, err
	}
	if err := e.survey(ctx); err != nil {
		return 0, err
	}
	plan := e.plan()
	for _, w := range plan.Wakes {
		if err := e.wake(ctx, work, w); err != nil {
			return 0, err
		}
	}
	sleep := e.decide(work, plan)
	if err := e.host.Publish(e.snapshot()); err != nil {
		e.noteOnce("trouble", "cannot publish a snapshot: %v", err)
	}
	for _, at := range []time.Time{plan.Next, e.outlook.Lapse} {
		if !at.IsZero() {
			sleep = min(sleep, at.Sub(e.outlook.Now))
		}
	}
	return sleep, nil
}

// takeIn records what attached clients have done.
func (e *Engine) takeIn(entries []live.Entry) {
	summary, tick := &e.record.Instruments, e.record.Ticks
	var events []trace.Event
	for _, entry := range entries {
		e.active = time.Now()
		summary.Calls++
		switch graph := e.outlook.Snapshot.Topology; entry.Op {
		case live.OpSnapshot:
			summary.Snapshots.add(SnapshotTaken{tick, len(graph.Nodes), len(graph.Edges)})
		case live.OpDeposit:
			summary.Deposits.add(DepositMade{tick, entry.Zone, entry.Signal, entry.Amount, entry.Source})
			events = append(events, trace.Event{Event: "deposit", Time: e.active, GoalID: e.ID, Agent: entry.Agent,
				Source: entry.Source, Tick: tick, Zone: entry.Zone, Signal: entry.Signal, Amount: entry.Amount})
			e.check.hear(entry)
		}
	}
	e.Tools.Trace.Write(events...)
	if len(events) > 0 { // one line a tick, and not on the timeline: the summary has them all
		last := events[len(events)-1]
		words := fmt.Sprintf("deposit of %v %s on %s (%s)", last.Amount, last.Signal, last.Zone, last.Source)
		if len(events) > 1 {
			words += fmt.Sprintf(", and %d more", len(events)-1)
		}
		e.Progress(Event{last.Time, tick, "deposit", words})
	}
}

func (e *Engine) snapshot() live.Snapshot {
	s := e.outlook.Snapshot
	s.GoalID, s.Goal, s.Started, s.Tick = e.ID, text.Clip(e.record.Goal, 200), e.record.Started, e.record.Ticks
	s.Budget = live.Budget{MaxWakes: e.maxWakes, Deadline: e.began.Add(e.timeout).UTC()}
	s.WakeStats = live.WakeStats{Wakes: len(e.record.Wakes), Running: len(e.shifts)}
	for _, w := range e.record.Wakes {
		switch w.Outcome {
		case running:
			s.Running = append(s.Running, live.Running{Node: w.Node, Zone: w.Zone, Agent: w.Agent, Started: w.Started})
		case string(field.Done):
			s.WakeStats.Done++
		default:
			s.WakeStats.Failed++
		}
	}
	return s
}
