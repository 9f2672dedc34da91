package board

import (
	"context"
	"time"

	"castellan/governance"
	"castellan/internal/fault"
	"castellan/internal/store"
)

// Spend charges one call by agent to each rule's rate, or to none if any is used up.
// The count is in the store, so starting another process does not reset it.
func (b *Board) Spend(ctx context.Context, agent string, rules []governance.Rule) error {
	if len(rules) == 0 {
		return nil
	}
	return b.do(ctx, store.Write, func(t *txn) error {
		for _, r := range rules {
			debt, wait := r.Rate.Spend(t.Debt(r.Key(), agent), t.Now)
			if wait > 0 {
				return fault.New(fault.RateLimited, "%s has used up its rate of %s", agent, r.Rate).
					WithHint("Try again in %s.", wait.Truncate(time.Millisecond)+time.Millisecond)
			}
			t.PutDebt(r.Key(), agent, debt)
		}
		t.Next() // counts toward the next pruning, which calls that only read would never reach
		return nil
	})
}
