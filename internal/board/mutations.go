package board

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"castellan/field"
	"castellan/internal/fault"
	"castellan/internal/live"
	"castellan/internal/store"
)

// What has become of a proposal.
const (
	Pending  = "pending"
	approved = "approved"
	rejected = "rejected"
	reverted = "reverted"
)

const (
	previewDeposits = 500
	previewChanges  = 12
)

// A Preview is the recent deposits, replayed without a mutation and with it.
// Every wake is taken to last ten seconds, and to succeed.
type Preview struct {
	Summary  string       `json:"summary"`
	Deposits int          `json:"deposits" jsonschema:"how many were replayed"`
	Before   int          `json:"wakes_before"`
	After    int          `json:"wakes_after"`
	Changes  []WakeChange `json:"changes" jsonschema:"the wakes that would differ"`
	Omitted  int          `json:"omitted,omitzero"`
}

// A WakeChange is a worker and a zone whose number of wakes would differ.
type WakeChange struct {
	Node   string `json:"node"`
	Zone   string `json:"zone"`
	Before int    `json:"before"`
	After  int    `json:"after"`
}

// A Proposed is the answer to a proposal.
type Proposed struct {
	ID      int64   `json:"id"`
	Status  string  `json:"status"`
	Preview Preview `json:"preview"`
}

// A Resolved is the answer to a decision.
type Resolved struct {
	ID      int64  `json:"id"`
	Status  string `json:"status" jsonschema:"approved, rejected or reverted"`
	Version string `json:"version" jsonschema:"of the topology now"`
}

// Propose stores a mutation for someone else to decide on.
func (b *Board) Propose(ctx context.Context, agent string, m field.Mutation, reason string) (p Proposed, err error) {
	var before field.Topology
	var deposits []field.Deposit
	err = b.do(ctx, store.Read, func(t *txn) error {
		before, deposits = t.topology, t.Deposits(0, previewDeposits)
		return nil
	})
	if err != nil {
		return p, err
	}
	after, err := before.Apply(m)
	if _, missing := errors.AsType[*field.NoWorkerError](err); missing {
		return p, fault.As(err, fault.NotFound).WithHint("castellan_topology_snapshot lists the workers of castellan.toml.")
	} else if err != nil {
		return p, fault.As(err, fault.InvalidArguments)
	}
	p = Proposed{Status: Pending, Preview: preview(before, after, deposits)} // outside the write, which would hold up others
	err = b.do(ctx, store.Durable, func(t *txn) error {
		p.ID = 1
		for _, last := range t.Proposals(1) {
			p.ID += last.ID
		}
		t.PutProposal(store.Proposal{ID: p.ID, Mutation: m, Reason: reason, Proposer: agent, At: t.Now,
			Base: before.Version(), Preview: p.Preview.Summary, Status: Pending, Seq: t.Next()})
		return nil
	})
	return p, err
}

func preview(before, after field.Topology, deposits []field.Deposit) Preview {
	// The replay leaves its own edges' deposits.
	deposits = slices.DeleteFunc(deposits, func(d field.Deposit) bool { return d.Source == SourceEdge })
	was, will := before.Replay(deposits), after.Replay(deposits)
	p := Preview{Deposits: len(deposits), Before: was.Total, After: will.Total}
	posts := maps.Clone(was.Wakes)
	maps.Copy(posts, will.Wakes)
	for post := range posts {
		if was.Wakes[post] != will.Wakes[post] {
			p.Changes = append(p.Changes, WakeChange{post.Node, post.Zone, was.Wakes[post], will.Wakes[post]})
		}
	}
	slices.SortFunc(p.Changes, func(a, b WakeChange) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Zone, b.Zone)) })
	differ := len(p.Changes)
	p.Changes, _ = fit(p.Changes[:min(differ, previewChanges)], replyBytes)
	p.Omitted = differ - len(p.Changes)
	p.Summary = fmt.Sprintf("over the last %d deposits: %d wakes in place of %d, ending after %.0fs in place of %.0fs",
		p.Deposits, p.After, p.Before, will.Took.Seconds(), was.Took.Seconds())
	return p
}

// Resolve approves, rejects or reverts a proposal. Its proposer may do all but approve it.
func (b *Board) Resolve(ctx context.Context, agent string, id int64, decision string) (r Resolved, err error) {
	err = b.do(ctx, store.Durable, func(t *txn) error {
		p, found := t.Proposal(id)
		from, to := Pending, map[string]string{"approve": approved, "reject": rejected, "revert": reverted}[decision]
		if to == reverted {
			from = approved
		}
		switch {
		case !found:
			return fault.New(fault.NotFound, "no mutation has the id %d", id).WithHint("castellan_topology_snapshot lists the latest.")
		case p.Status != from:
			return fault.New(fault.VersionConflict, "mutation %d is %s", id, p.Status).WithHint("Only one that is %s can be %s.", from, to)
		case to == approved && slices.Contains(t.selves(agent), p.Proposer):
			return fault.New(fault.GovernanceDenied, "%s proposed mutation %d, and so cannot approve it", agent, id).
				WithHint("Another agent can, or a person with `castellan mutations approve %d`.", id)
		case to == approved && p.Base != t.topology.Version():
			return fault.New(fault.VersionConflict, "the topology has changed since mutation %d was proposed", id).
				WithHint("Reject it and propose it again, for a preview that holds.")
		}
		p.Status, p.Resolver, p.Seq = to, agent, t.Next()
		t.PutProposal(p)
		if to != rejected {
			t.Mutated = p.Seq
		}
		r = Resolved{id, to, mutate(t.settings.Topology, t.ProposalsIn(approved)).Version()}
		return nil
	})
	return r, err
}

// Mutations returns the latest proposals, newest first.
func (b *Board) Mutations(ctx context.Context, limit int) (mutations []live.Mutation, err error) {
	err = b.do(ctx, store.Read, func(t *txn) error {
		for _, p := range t.Proposals(limit) {
			mutations = append(mutations, showProposal(p))
		}
		return nil
	})
	return mutations, err
}
