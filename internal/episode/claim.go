package episode

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"castellan/field"
	"castellan/governance"
	"castellan/internal/board"
	"castellan/internal/claims"
	"castellan/internal/presence"
	"castellan/internal/signals"
	"castellan/internal/tasks"
	"castellan/internal/text"
	"castellan/registry"
)

// maxCauses is how many deposits are kept to explain one wake.
const maxCauses = 10

// A wakeClaim is one wake's hold on its zone.
type wakeClaim struct {
	Token    int64 // 0 if the zone has been taken, or the pressure has gone
	Cell     signals.Cell
	Causes   []field.Deposit
	Handoffs []claims.Handoff
	CutOff   <-chan struct{} // closes if the claim is lost with the connection to the store
}

// nextAgent returns a name for the next wake of a node.
// The random suffix keeps apart two runs that have one id, on two machines or one after the other.
func (e *Engine) nextAgent(n field.Node) string {
	return fmt.Sprintf("%s-%d-%s", text.Clip(n.Name, 64), len(e.record.Wakes)+1, strings.ToLower(rand.Text()[:6]))
}

// mayWake reports whether policy lets an agent be woken in some zones. A wake is a claim that
// the run makes for the agent, so a rule against either of them prevents it.
func (e *Engine) mayWake(agent string, zones ...field.Scope) bool {
	claim := governance.Request{Tools: []string{registry.Prefix + "claim_zone"}, Effect: governance.Write, Zones: zones}
	return e.Tools.Allows(claim) && e.Tools.As(agent).Allows(claim)
}

// claim takes a wake's zone in its agent's name, for as long as this process lives.
// A wake whose cell has no signal is for the goal, and answers no pressure.
func (e *Engine) claim(ctx context.Context, w field.Wake, agent string) (wakeClaim, error) {
	reason := fmt.Sprintf("wake %d of run %s", len(e.record.Wakes)+1, e.ID)
	held, err := board.Get(ctx, e.Tools.As(agent).Hold, func(tx *board.Tx) (wakeClaim, error) {
		cell := signals.At(tx, w.Cell.Zone, w.Cell.Signal)
		if cell.Signal != "" && !cell.Reaches(w.Node.Threshold, w.Node.Quorum, tx.Now) || !claims.Available(tx, e.Tools.ScopeOf(cell.Zone)) {
			return wakeClaim{}, nil
		}
		taken := claims.TakeCell(tx, cell, claims.Terms{Reason: reason, Pinned: true})
		presence.Start(tx, reason)
		return wakeClaim{taken.Token, *taken.Cell, signals.Causes(tx, cell, maxCauses), taken.Handoffs, tx.Lost()}, nil
	})
	if err != nil {
		e.unsure = append(e.unsure, agent)
	}
	return held, err
}

// A release is how a wake ended, as the store is told.
type release struct {
	Token   int64
	Agent   string
	Node    string
	Zone    string
	Task    string        // the id of the one that the claim holds, if any
	Commit  string        // that it landed as
	Outcome field.Outcome // empty if it was stopped, which leaves the field as it is
	Note    string
	After   []string // with blocked
	Follow  []string // the signals of the edges that it takes
}

// unclaim releases a wake's claim, leaves what its outcome calls for, and returns the store's
// time. If the claim has been lost, the zone is someone else's, and is left alone.
func (e *Engine) unclaim(ctx context.Context, end release) (time.Time, error) {
	return board.Get(ctx, e.Tools.As(end.Agent).Write, func(tx *board.Tx) (time.Time, error) {
		rows := claims.ByToken(tx, end.Token)
		if len(rows) > 0 && end.Task != "" {
			if err := end.finishTask(tx); err != nil {
				return tx.Now, err
			}
		}
		if len(rows) > 0 && end.Outcome != "" {
			claims.End(tx, rows, end.Outcome, end.Note)
			end.follow(tx)
		}
		// What the worker claimed through an observation would otherwise last as long as the run.
		for _, c := range claims.Of(tx, end.Agent) {
			if c.Holder != "" {
				claims.Drop(tx, c.Token)
			}
		}
		presence.Leave(tx)
		return tx.Now, nil
	})
}

func (end release) finishTask(tx *board.Tx) error {
	if end.Outcome == field.Done {
		tasks.SetRef(tx, end.Task, "")
	}
	_, err := tasks.Finish(tx, end.Token, tasks.FinishParams{Outcome: end.Outcome, Note: end.Note, After: end.After, Commit: end.Commit})
	return err
}

func (end release) follow(tx *board.Tx) {
	for _, signal := range end.Follow {
		deposit(tx, signals.DepositParams{Agent: end.Agent, Source: board.SourceEdge, Zone: end.Zone, Signal: signal, Amount: 1, Note: end.Note})
	}
}

// mayDeposit reports whether policy lets through a deposit that the run itself makes. No max_amount or rate applies to those.
func mayDeposit(s board.Session, d signals.DepositParams) bool {
	s.Agent, s.Source = d.Agent, d.Source
	return s.Allows(governance.Request{Tools: []string{registry.Prefix + "deposit_signal"}, Effect: governance.Write, Zones: []field.Scope{s.ScopeOf(d.Zone)}, Unblocked: true})
}

// deposit makes a deposit of the run's own, unless policy denies it.
func deposit(tx *board.Tx, d signals.DepositParams) {
	if mayDeposit(tx.Session, d) {
		tasks.Deposit(tx, d)
	}
}

// A finding is what one run of the check changes in the field.
type finding struct {
	Agent   string                  // the check's own name
	Dir     string                  // the folder that was checked
	Failing []signals.DepositParams // of failure
	Cleared []string                // zones that it has named before, and no longer does
	Unfixed []release               // wakes that had seemed to succeed
}

func (f finding) store(tx *board.Tx) error {
	// The check speaks for the present, so what it said before is taken back and does not pile up.
	takeBack := func(zone string) {
		signals.Drain(tx, field.Key{Zone: zone, Signal: field.Failure}, f.Agent, 0, field.Level{})
	}
	for _, zone := range f.Cleared {
		takeBack(zone)
	}
	for _, d := range f.Failing {
		takeBack(d.Zone)
		deposit(tx, d)
	}
	for _, end := range f.Unfixed {
		signals.Inhibit(tx, signals.DepositParams{Agent: end.Agent, Zone: end.Zone, Note: end.Note}, field.RunBackoff)
		end.follow(tx)
	}
	return nil
}
