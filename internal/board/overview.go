package board

import (
	"context"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/live"
	"castellan/internal/store"
)

// A Glance is what an onlooker wants to see.
type Glance struct {
	Scope field.Scope
	Keep  func(field.Cell) bool // if set, every cell in Scope is read to ask it
	Limit int                   // of cells, of claims, and of deposits
	After int64                 // the cursor of the deposits that it has already
}

// An Overview is the whole workspace at one moment.
type Overview struct {
	Now      time.Time
	Cursor   int64
	Cells    []field.Cell // strongest first
	Omitted  int          // weaker cells
	Deposits []field.Deposit
	Claims   []Claim
	Claimed  int       // how many claims there are in all
	Lapse    time.Time // when the first of Claims ends by itself, if any does
	Agents   []Agent
	Pending  []live.Mutation
}

// Overview answers a glance. From then on, the death of a holder that it shows counts as a change.
func (b *Board) Overview(ctx context.Context, g Glance) (o Overview, err error) {
	err = b.do(ctx, store.Read, func(t *txn) error {
		o = Overview{Now: t.Now, Cursor: t.Seq, Deposits: t.Deposits(g.After, g.Limit), Agents: t.agents()}
		var total int
		if g.Keep == nil {
			o.Cells, total = t.cells(Filter{Scope: g.Scope}, 0, g.Limit)
		} else {
			cells := t.among(t.CellsUnder(g.Scope.Base), Filter{Scope: g.Scope}, 0)
			cells = slices.DeleteFunc(cells, func(c field.Cell) bool { return !g.Keep(c) })
			field.SortStrongest(cells, t.Now)
			o.Cells, total = cells[:min(len(cells), g.Limit)], len(cells)
		}
		o.Cells, o.Omitted = slices.Clone(o.Cells), max(total-len(o.Cells), 0) // a copy lets the rest be freed

		claims, claimed := t.claimsIn(g.Scope, g.Limit)
		for i, c := range claims {
			if holders := t.holders(c); len(holders) == 1 { // as in Agents
				claims[i].Agent = holders[0].Agent
			}
		}
		o.Claims, o.Claimed, o.Lapse = t.showClaims(claims), claimed, t.watchClaims(claims)
		for _, p := range t.ProposalsIn(Pending) {
			o.Pending = append(o.Pending, showProposal(p))
		}
		return nil
	})
	return o, err
}
