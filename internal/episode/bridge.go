package episode

import (
	"fmt"
	"time"

	"castellan/field"
	"castellan/internal/live"
	"castellan/internal/text"
	"castellan/trace"
)

// takeIn records what attached clients have done.
func (e *Engine) takeIn(entries []live.Entry) {
	summary, tick := &e.record.Instruments, e.record.Ticks
	var events []trace.Event
	for _, entry := range entries {
		e.lastBusy = time.Now()
		summary.Calls++
		switch graph := e.outlook.Snapshot.Topology; entry.Op {
		case live.OpSnapshot:
			summary.Snapshots.add(SnapshotTaken{tick, len(graph.Nodes), len(graph.Edges)})
		case live.OpDeposit:
			summary.Deposits.add(DepositMade{tick, entry.Zone, entry.Signal, entry.Amount, entry.Source})
			events = append(events, trace.Event{Event: "deposit", Time: e.lastBusy, GoalID: e.ID, Agent: entry.Agent,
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
	s.WakeStats = live.WakeStats{Wakes: len(e.record.Wakes), Running: len(e.active), Cost: e.record.Cost, CostPartial: e.record.Partial}
	doing := map[int]string{}
	for _, active := range e.active {
		_, doing[active.wake.N] = active.activity.now()
	}
	for _, w := range e.record.Wakes {
		switch w.Outcome {
		case running:
			s.Running = append(s.Running, live.Running{Node: w.Node, Zone: w.Zone, Task: w.Task, Agent: w.Agent, Started: w.Started, Doing: doing[w.N]})
		case string(field.Done):
			s.WakeStats.Done++
		default:
			s.WakeStats.Failed++
		}
	}
	return s
}
