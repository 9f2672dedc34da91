package episode

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/claims"
	"castellan/internal/presence"
	"castellan/internal/signals"
	"castellan/internal/tasks"
	"castellan/internal/text"
	"castellan/trace"
)

// A backlog is the tasks as a tick sees them.
type backlog struct {
	Start []taskWake // those to start now, next first
	// Waiting has, by label, for each task that is due or may yet become so, what holds it.
	Waiting map[string]string
	Due     bool       // some task lacks only a worker, or a wake
	Next    time.Time  // when a delay ends, or the zero time
	Open    []OpenTask // read only when the run has nothing else to do
}

// A taskWake is a ready task, and the node that is to be woken for it.
type taskWake struct {
	field.Wake
	task tasks.Task
}

// tasksEvery is how often tasks go before cells, so that a steady pressure starves none.
const tasksEvery = 5

func takesTasks(n field.Node) bool { return n.Signal == field.Task }

// forTasks reports whether the run's goal is its tasks.
func (c Config) forTasks() bool { return c.Tasks || c.Plan }

// lookAtTasks picks the ready tasks that can start, in the backlog's order.
func (e *Engine) lookAtTasks(tx *board.Tx, topology field.Topology) backlog {
	b := backlog{Waiting: map[string]string{}}
	if !slices.ContainsFunc(topology.Nodes, takesTasks) || e.mustPlan || e.check != nil && (e.check.passed || e.check.ended.IsZero()) {
		if e.forTasks() && !e.mustPlan { // the settings have lost their worker for tasks
			b.Open = e.openTasks(tx)
		}
		return b
	}
	ours := e.ownTasks(tx)
	for _, t := range tasks.List(tx, []string{tasks.Taken}, 0) {
		if ours(t) && e.assignments[t.ID] == nil && slices.ContainsFunc(topology.Nodes, func(n field.Node) bool { return coveredZone(tx, n, t) != "" }) {
			b.Waiting[label(t)] = "taken by " + t.Agent
		}
	}
	room, busy := e.room(topology), maps.Clone(e.situation.Running)
	landing, left := e.aboutToLand()
	if len(landing) > 0 {
		b.Next = tx.Now.Add(left)
	}
	ahead := tasks.Ahead(tx, landing)
	for seen, limit := 0, 2*max(room, 0)+8; ; limit *= 4 {
		ready := tasks.List(tx, []string{tasks.Ready}, limit)
		for _, t := range ready[seen:] {
			w, ok := e.nodeFor(tx, topology, t, busy)
			if !ok || !ours(t) || e.assignments[t.ID] != nil || e.unstartable[t.ID] != "" {
				continue
			}
			if obstacle, until := e.obstacle(tx, w); obstacle != "" {
				if b.Waiting[label(t)] = obstacle; !until.IsZero() && (b.Next.IsZero() || until.Before(b.Next)) {
					b.Next = until
				}
			} else if len(b.Start)+ahead(t.ID) >= room {
				b.Due = true
				return b
			} else if busy[w.Node.Name] < w.Node.Parallel {
				b.Start = append(b.Start, w)
				busy[w.Node.Name]++
			}
		}
		if seen = len(ready); seen < limit {
			break
		}
	}
	if e.forTasks() && len(b.Start)+len(b.Waiting)+len(e.assignments) == 0 {
		b.Open = e.openTasks(tx)
	}
	return b
}

// coveredZone returns the first of a task's zones that a node takes tasks in, or "".
func coveredZone(tx *board.Tx, n field.Node, t tasks.Task) string {
	for _, zone := range tasks.Scopes(tx.Session, t.ID, t.Zones) {
		if takesTasks(n) && n.Scope.Covers(zone.Base) {
			return zone.Base
		}
	}
	return ""
}

// nodeFor returns the first node that wakes for a task, and among those the first with a worker free.
func (e *Engine) nodeFor(tx *board.Tx, topology field.Topology, t tasks.Task, busy map[string]int) (w taskWake, found bool) {
	for _, n := range topology.Nodes {
		zone := coveredZone(tx, n, t)
		if zone == "" || n.Paused || !e.mayTake(tx, n, t) {
			continue
		}
		// A task is owed however its signal fades, unless a worker asks for more than one deposit's worth.
		cell := signals.At(tx, zone, field.Task)
		if (n.Threshold > field.DefaultThreshold || n.Quorum > 1) && !cell.Reaches(n.Threshold, n.Quorum, tx.Now) {
			continue
		}
		if w, found = (taskWake{field.Wake{Node: n, Cell: cell}, t}), true; busy[n.Name] < n.Parallel {
			break
		}
	}
	return w, found
}

// mayTake reports whether policy lets a node be woken in every zone of a task.
func (e *Engine) mayTake(tx *board.Tx, n field.Node, t tasks.Task) bool {
	return len(tx.Settings.Policy) == 0 || e.mayWake(e.nextAgent(n), tasks.Scopes(tx.Session, t.ID, t.Zones)...)
}

// obstacle returns what keeps a ready task from starting, if anything does, and when that ends by itself.
func (e *Engine) obstacle(tx *board.Tx, w taskWake) (_ string, until time.Time) {
	zones := w.task.Zones
	if e.slots != nil {
		zones = nil // it claims no files there
	}
	for _, zone := range tasks.Scopes(tx.Session, w.task.ID, zones) {
		if held := claims.On(tx, zone); len(held) > 0 {
			return fmt.Sprintf("%s is claimed by %s until %s", zone, held[0].Agent, claimEnds(held[0])), claims.Watch(tx, held)
		}
		if until := signals.InhibitedUntil(tx, zone.Base); until.After(tx.Now) {
			return "inhibited after a failure until " + clock(until), until
		}
	}
	if ended, ok := e.situation.Ended[w.Post()]; ok && ended.Add(w.Node.Cooldown).After(tx.Now) && w.Node.Cooldown > 0 {
		return "cooling down until " + clock(ended.Add(w.Node.Cooldown)), ended.Add(w.Node.Cooldown)
	}
	return "", time.Time{}
}

// label names a task by its first zone too, as other work that waits is named.
func label(t tasks.Task) string {
	if len(t.Zones) == 0 {
		return "task " + t.ID
	}
	return t.Zones[0] + " (task " + t.ID + ")"
}

// say names the tasks that wait, each with what holds it.
func (b backlog) say() string {
	var parts []string
	for _, task := range slices.Sorted(maps.Keys(b.Waiting)) {
		parts = append(parts, task+": "+b.Waiting[task])
	}
	return text.Clip(strings.Join(parts, "; "), 600)
}

// startTasks starts the tasks that the outlook has picked, as far as there is room.
func (e *Engine) startTasks(ctx, work context.Context) error {
	for b := &e.outlook.Backlog; len(b.Start) > 0 && e.ending == nil; b.Start = b.Start[1:] {
		if w := b.Start[0]; !e.hasRoom(w.Node) {
			return nil
		} else if err := e.startTask(ctx, work, w); err != nil {
			return err
		}
		e.lookAgain = true // whatever came of it, the backlog is no longer as it was seen
	}
	return nil
}

// startTask takes a task, and wakes its worker if there is work left to do.
func (e *Engine) startTask(ctx, work context.Context, w taskWake) error {
	a := &assignment{key: w.task.ID, node: w.Node, worker: e.workerOf(w.Node), agent: e.nextAgent(w.Node), zone: w.Cell.Zone, signal: field.Task}
	if err := e.Tools.Read(ctx, func(tx *board.Tx) error {
		a.buildsOn = prerequisites(tx, w.task)
		return nil
	}); err != nil {
		return err
	}
	if e.slots != nil {
		if e.unstartable[a.key] = e.lacksPrerequisite(ctx, a); e.unstartable[a.key] != "" {
			e.note("task", "task %s does not start: %s", a.key, e.unstartable[a.key])
			return nil
		}
	}
	if err := e.takeTask(ctx, a, w); err != nil {
		e.unsure = append(e.unsure, a.agent)
		return err
	} else if a.Token == 0 {
		return nil
	}
	e.assignments[a.key] = a
	if e.slots == nil || !e.goOnWith(ctx, a) {
		e.wakeFor(ctx, work, a, "it is ready: "+text.Line(trace.Excerpt(a.task.Title, 80)))
	}
	return nil
}

// takeTask claims a task in its agent's name. The token stays 0 if someone else was quicker.
func (e *Engine) takeTask(ctx context.Context, a *assignment, w taskWake) error {
	reason := fmt.Sprintf("task %s, in run %s", a.key, e.ID)
	return e.Tools.As(a.agent).Hold(ctx, func(tx *board.Tx) error {
		a.wakeClaim = wakeClaim{}
		causes := signals.Causes(tx, signals.At(tx, w.Cell.Zone, field.Task), maxCauses)
		taken, err := tasks.Take(tx, tasks.TakeParams{ID: a.key, Terms: claims.Terms{Reason: reason, Pinned: true}, NameOnly: e.slots != nil})
		if err != nil || !taken.Granted {
			return err
		}
		presence.Start(tx, reason)
		// Tasks on one zone share its cell, and a wake is told only of its own.
		causes = slices.DeleteFunc(causes, func(d field.Deposit) bool {
			return !strings.HasPrefix(taken.Cell.Note, strings.TrimSuffix(d.Note, "…"))
		})
		a.task, a.wakeClaim = taken.Task, wakeClaim{taken.Token, *taken.Cell, causes, taken.Handoffs, tx.Lost()}
		a.failures = a.task.Attempts
		_, err = tasks.Report(tx, a.Token, tasks.Progress{Stage: new(stageWork)})
		return err
	})
}

// A Prerequisite is a task that is done, on whose work another builds.
type Prerequisite struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Commit string `json:"commit,omitzero"`
}

func prerequisites(tx *board.Tx, t tasks.Task) (list []Prerequisite) {
	for _, id := range t.After {
		if before, err := tasks.Get(tx, id); err == nil {
			list = append(list, Prerequisite{id, trace.Mask(before.Title), before.Commit})
		}
	}
	return list
}
