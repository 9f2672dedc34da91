package board

import (
	"context"
	"slices"

	"castellan/field"
	"castellan/internal/fault"
	"castellan/internal/store"
)

// A Leaving gives up one claim by its token or, with none, all of an agent's.
type Leaving struct {
	Agent   string
	Source  string
	Token   int64
	Outcome field.Outcome
	Note    string
}

// Released is the answer to a release.
type Released struct {
	Released []string `json:"released" jsonschema:"the zones that are now free"`
	Kept     []string `json:"kept,omitzero" jsonschema:"zones that a run holds for this worker, until it exits"`
}

// Release gives up claims. One that has lapsed fails with claim_lost, and changes nothing.
func (b *Board) Release(ctx context.Context, l Leaving) (r Released, err error) {
	if _, err := b.shared(ctx); err != nil {
		return r, err
	}
	err = b.do(ctx, store.Write, func(t *txn) error {
		r = Released{}
		if l.Token > t.Seq {
			return fault.New(fault.NotFound, "no claim has had the token %d", l.Token).WithHint("Pass the token that claim_zone returned.")
		}
		rows := t.Claim(l.Token)
		if l.Token == 0 {
			rows = t.ClaimsOf(l.Agent)
		}
		for _, claim := range byToken(t.standing(rows)) {
			if claim[0].Pinned {
				r.Kept = append(r.Kept, zonesOf(claim)...)
				continue
			}
			t.release(claim, l, field.AgentBackoff)
			r.Released = append(r.Released, zonesOf(claim)...)
		}
		return nil
	})
	if err != nil {
		return r, err
	}
	if held := b.forget(l.Agent, l.Token); len(r.Released)+len(r.Kept) == 0 && (held || l.Token != 0) {
		return r, fault.New(fault.ClaimLost, "the claim is no longer held: it expired, idled out, or was released").
			WithHint("Another agent may have worked there since. Check for conflicts, and claim the zone again.")
	}
	return r, nil
}

// byToken splits rows that are ordered by token into claims.
func byToken(rows []store.Claim) (claims [][]store.Claim) {
	for i, c := range rows {
		if i == 0 || c.Token != rows[i-1].Token {
			claims = append(claims, nil)
		}
		claims[len(claims)-1] = append(claims[len(claims)-1], c)
	}
	return claims
}

func zonesOf(rows []store.Claim) (zones []string) {
	for _, c := range rows {
		zones = append(zones, c.Scope.String())
	}
	return zones
}

// release ends one claim, and leaves what its outcome calls for.
func (t *txn) release(rows []store.Claim, l Leaving, backoff float64) {
	first := rows[0]
	t.DeleteClaim(first.Token)
	if l.Outcome == field.Done {
		// The work is finished, so the notes that it was started with are spent.
		for _, cell := range t.handoffs(rows) {
			if cell.Seq < first.Token && slices.ContainsFunc(rows, func(c store.Claim) bool { return field.Covers(c.Scope.Base, cell.Zone) }) {
				t.remove(cell)
			}
		}
		t.drain(first)
		return
	}
	var zones []string // a glob leaves its mark on the folder that it starts from
	for _, c := range rows {
		zones = append(zones, c.Scope.Base)
	}
	for _, zone := range slices.Compact(zones) {
		if l.Outcome == field.Failed {
			t.inhibit(Mark{Agent: first.Agent, Zone: zone, Note: l.Note}, l.Source, backoff)
		} else {
			t.deposit(Mark{Agent: first.Agent, Zone: zone, Signal: field.Handoff, Amount: 1, Note: l.Note}, l.Source)
		}
	}
}

func (t *txn) inhibit(m Mark, source string, backoff float64) {
	m.Signal, m.Amount = field.Inhibition, t.cell(m.Zone, field.Inhibition).Inhibit(backoff, t.Now)
	t.deposit(m, source)
}

func (t *txn) drain(c store.Claim) {
	if c.Signal == "" {
		return
	}
	if cell := t.cell(c.Scope.Base, c.Signal); cell.Drain(c.Agent, c.Token, field.Level{Strength: c.Others, At: c.At}, t.Now) {
		t.put(cell)
	} else {
		t.remove(cell)
	}
}

// ForceRelease ends every claim that overlaps a scope, whoever holds it. It is for people, and is no tool.
func (b *Board) ForceRelease(ctx context.Context, s field.Scope) (released []Claim, err error) {
	if _, err := b.shared(ctx); err != nil {
		return nil, err
	}
	err = b.do(ctx, store.Write, func(t *txn) error {
		released = nil
		for _, c := range t.reap(t.overlapping(s)) {
			released = append(released, t.showClaims(t.Claim(c.Token))...)
			t.DeleteClaim(c.Token)
		}
		return nil
	})
	return released, err
}
