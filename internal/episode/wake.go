package episode

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/fault"
	"castellan/internal/host"
	"castellan/internal/land"
	"castellan/internal/settings"
	"castellan/internal/signals"
	"castellan/trace"
)

// goalSignal is what a worker is told woke it, when it was woken for the goal.
const goalSignal = "goal"

// A role is what a wake is for.
type role int

const (
	working role = iota
	planning
	reviewing
)

// An activeWake is a wake in progress. Its goroutine owns the report until it is sent on exits.
type activeWake struct {
	wakeClaim
	wake   Wake
	worker settings.Worker
	cli    *host.CLI  // nil for a command
	dir    string     // where the worker runs
	calls  []ToolCall // the results of its node's last observation
	stop   context.CancelCauseFunc
	report report

	role       role
	assignment *assignment    // nil for a zone in the checkout, and for a planner
	slot       *land.Slot     // nil in the checkout
	feedback   *land.Feedback // for a worker in a slot
	diff       string         // for a reviewer
	left       leftInSlot

	resume    string // the agent's conversation to go on with, if any
	allowance allowance
	activity  activity
}

// reads reports whether the wake is only to read: nothing that it changes in a slot is kept.
func (s *activeWake) reads() bool { return s.role != working }

func (e *Engine) workerOf(node field.Node) settings.Worker {
	return e.workers(e.outlook.Settings)[slices.IndexFunc(e.outlook.Topology.Nodes, func(n field.Node) bool { return n.Name == node.Name })]
}

// startWake claims a zone, and starts its worker. If someone else was quicker, it does nothing.
func (e *Engine) startWake(ctx, work context.Context, w field.Wake) error {
	if e.ending != nil || e.slots != nil && e.assignments[e.zoneKey(w)] != nil {
		return nil
	}
	agent := e.nextAgent(w.Node)
	held, err := e.claim(ctx, w, agent)
	if held.Token == 0 || err != nil {
		return err
	}
	s := &activeWake{wakeClaim: held, worker: e.workerOf(w.Node), calls: e.lastCalls[w.Node.Name]}
	s.wake = Wake{Node: w.Node.Name, Zone: w.Cell.Zone, Signal: cmp.Or(w.Cell.Signal, goalSignal), Agent: agent, Why: why(w, held.Cell) + e.check.evidence(w)}
	if e.slots != nil {
		a := &assignment{wakeClaim: held, key: e.zoneKey(w), agent: agent, node: w.Node, worker: s.worker, zone: s.wake.Zone, signal: s.wake.Signal}
		e.assignments[a.key] = a
		e.wakeFor(ctx, work, a, s.wake.Why)
	} else if e.equip(ctx, s, 0) {
		e.launch(work, s)
	}
	return nil
}

// equip gives a wake that has its claim an agent and a folder: in slots, that of this number if it is free.
// If it cannot, it ends the run.
func (e *Engine) equip(ctx context.Context, s *activeWake, slot int) bool {
	var err error
	if s.dir = e.ws.Checkout; s.worker.IsAgent() {
		s.cli, err = e.agentCLI(s.worker.With)
	}
	switch {
	case err != nil:
	case e.slots != nil:
		if s.slot, err = e.slots.pool.Take(land.ForWork, slot); err == nil {
			s.dir = s.slot.Dir
		}
	case s.cli != nil || e.check != nil || e.forTasks():
		err = e.takeCheckpoint(ctx)
	}
	if err != nil {
		e.end(Failed, "%v", err)
		if s.assignment == nil || s.reads() { // an assignment's own claim is given back as the run ends
			e.unsure = append(e.unsure, s.wake.Agent)
		}
	}
	return err == nil
}

// launch records a wake, and runs its worker in a goroutine, which sends the wake on exits when it has ended.
func (e *Engine) launch(work context.Context, s *activeWake) {
	w := &s.wake
	w.N, w.Tick, w.Strength, w.Started, w.Outcome = len(e.record.Wakes)+1, e.record.Ticks, s.Cell.Strength, time.Now().UTC(), running
	for _, d := range s.Causes {
		d.Note = trace.Mask(d.Note)
		w.Causes = append(w.Causes, d)
	}
	e.record.Wakes = append(e.record.Wakes, *w)
	e.active[s.Token] = s
	e.situation.Running[w.Node]++
	e.tally() // before the record is saved, so that a killed run's total does not read as exact
	e.note("wake", "wake %d/%d: %s on %s, as %s", w.N, e.maxWakes, w.Node, workName(w.Task, w.Zone), w.Why)
	if e.MCP {
		go e.Tools.Refresh(work) // so that other servers are up by the time the worker asks for them
	}
	e.trackStart(s)
	if s.allowance = e.allowance(s); reportsCost(s.cli) && s.cli.Stream.Cumulative { // the others report as they go, and are told of no share
		e.record.Wakes[w.N-1].Share = s.allowance.share
	}
	work, s.stop = context.WithCancelCause(work)
	go func() { // while the store is unreachable no tick can see that the claim is lost, though other runs may take it
		select {
		case <-s.CutOff:
			s.stop(errClaimLost)
		case <-work.Done():
		}
	}()
	go func() {
		if s.slot != nil {
			e.runInSlot(work, s)
		} else {
			s.report = e.runWorker(work, s)
			e.readVerdict(work, s)
		}
		s.stop(nil)
		e.exits <- s
	}()
}

// workName names what a wake is for: its task, if it has one, or else its zone.
func workName(task, zone string) string {
	if task != "" {
		return "task " + task
	}
	return zone
}

// why says what made a wake due.
func why(w field.Wake, cell signals.Cell) string {
	if w.Cell.Signal == "" {
		return "it is the run's one worker"
	}
	reason := fmt.Sprintf("%s is at %.2f, for a threshold of %v", cell.Signal, cell.Strength, w.Node.Threshold)
	if w.Node.Quorum > 1 {
		reason += fmt.Sprintf(", from %d agents, for a quorum of %d", len(cell.Agents), w.Node.Quorum)
	}
	if w.Fair {
		reason += ", and it has waited longest"
	}
	return reason
}

// exited takes in a worker's report.
func (e *Engine) exited(s *activeWake) {
	r, w := s.report, &e.record.Wakes[s.wake.N-1]
	delete(e.active, s.Token)
	e.situation.Running[w.Node]--
	e.lastBusy = time.Now()
	w.Ended, w.Exit, w.Log, w.Pane = e.lastBusy.UTC(), r.code, r.log, r.pane
	e.account(s)
	e.trackExit(s)
	for _, call := range r.calls {
		if call.Result != nil {
			call.Result = trace.MaskJSON(call.Result)
		}
		w.Calls = append(w.Calls, call)
	}
	if len(r.calls) > 0 {
		e.lastCalls[w.Node] = r.calls
	}
	w.Outcome, w.Detail = e.judge(s)
	if fatal := e.fatal(s); fatal != nil {
		w.Outcome, w.Detail = stopped, trace.Mask(fatal.Error()) // the zone is not to blame
		e.end(Failed, "%v", fatal)
	}
	for _, remark := range r.remarks {
		e.noteOnce("observation", "%s: %s", w.Node, remark)
	}
	words := fmt.Sprintf("wake %d %s after %s", w.N, w.Outcome, short(w.Ended.Sub(w.Started)))
	if w.Detail != "" {
		words += fmt.Sprintf(": %s (%s)", w.Detail, w.Log)
	}
	e.note("wake_end", "%s", words)

	end := release{Token: s.Token, Agent: w.Agent, Node: w.Node, Zone: w.Zone, Note: w.Detail}
	switch {
	case s.role == planning:
		e.unreleased = append(e.unreleased, end)
		e.planned(s)
	case s.role == reviewing:
		e.unreleased = append(e.unreleased, end)
		e.reviewed(s)
	case s.assignment != nil:
		e.advance(s)
	default:
		e.endClaim(end, w.Outcome)
		e.check.woke(*w, s.refusal())
	}
}

// endClaim has the next tick release a zone or a task, with what this outcome of its work calls for.
func (e *Engine) endClaim(end release, outcome string) {
	// A zone that was taken away is no longer this run's to answer for, unless it was the goal itself.
	work := workName(end.Task, end.Zone)
	if delete(e.lastFailed, work); outcome != string(field.Done) && (outcome != stopped || e.forGoalOnly()) {
		e.lastFailed[work] = true
	}
	if outcome != stopped && !e.forGoalOnly() {
		end.Outcome = field.Outcome(outcome)
		end.Follow = e.outlook.Topology.Follow(end.Node, end.Outcome)
	}
	e.unreleased = append(e.unreleased, end)
}

// release tells the store of the wakes that have ended.
func (e *Engine) release(ctx context.Context) error {
	for ; len(e.unsure) > 0; e.unsure = e.unsure[1:] {
		if _, err := e.unclaim(ctx, release{Agent: e.unsure[0]}); err != nil {
			return err
		}
	}
	for ; len(e.unreleased) > 0; e.unreleased = e.unreleased[1:] {
		end := e.unreleased[0]
		at, err := e.unclaim(ctx, end)
		if end.Outcome == field.Blocked && fault.Is(err, fault.InvalidArguments) { // as when it would wait for itself
			end.Outcome, end.Note, end.Follow = field.Failed, "it cannot be blocked so: "+err.Error(), nil
			at, err = e.unclaim(ctx, end)
		}
		if err != nil {
			return err
		}
		e.situation.Ended[field.Post{Node: end.Node, Zone: end.Zone}] = at
	}
	return nil
}
