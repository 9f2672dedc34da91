package board

import (
	"context"

	"castellan/field"
	"castellan/internal/live"
	"castellan/internal/store"
	"castellan/internal/text"
)

// What a snapshot lists.
const (
	snapshotZones     = 12
	snapshotMutations = 5
)

// mutate makes the proposals on t. One whose worker has since left the settings is passed over.
func mutate(t field.Topology, proposals []store.Proposal) field.Topology {
	for _, p := range proposals {
		t, _ = t.Apply(p.Mutation)
	}
	return t
}

// Snapshot returns the last snapshot of the route's run, or else the workspace's.
func (b *Board) Snapshot(ctx context.Context, r Route) (s live.Snapshot, err error) {
	if r.run != nil {
		// If the file has been deleted, the run writes it again at its next tick.
		if s, err := r.run.Snapshot(); err == nil {
			return s, nil
		}
	}
	err = b.do(ctx, store.Read, func(t *txn) error {
		s = t.snapshot()
		return nil
	})
	return s, err
}

func (t *txn) snapshot() live.Snapshot {
	s := live.Snapshot{Topology: live.Draw(t.topology)}
	cells, _ := t.cells(Filter{}, 0, snapshotZones)
	for _, c := range cells {
		s.Zones = append(s.Zones, live.Heat{Zone: c.Zone, Signal: c.Signal, Strength: field.Round(c.StrengthAt(t.Now))})
	}
	s.Zones, _ = fit(s.Zones, replyBytes/3)
	for _, p := range t.Proposals(snapshotMutations) {
		m := showProposal(p)
		m.Reason, m.Preview = text.Clip(m.Reason, shortNote/2), ""
		s.Mutations = append(s.Mutations, m)
	}
	return s
}

func showProposal(p store.Proposal) live.Mutation {
	return live.Mutation{ID: p.ID, Mutation: p.Mutation, Status: p.Status, Proposer: p.Proposer, Resolver: p.Resolver, Reason: p.Reason, Preview: p.Preview}
}
