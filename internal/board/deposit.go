package board

import (
	"context"

	"castellan/field"
	"castellan/internal/live"
	"castellan/internal/store"
)

// historyNote is how much of a note the history keeps. The cell keeps its latest whole.
const historyNote = 200

// A Mark is a deposit to be made.
type Mark struct {
	Agent, Zone, Signal string
	Amount              float64
	Note                string
	Key                 string // a repeat on this cell within keyLife counts once
}

// A Receipt is the cell after a deposit.
type Receipt struct {
	Zone      string  `json:"zone"`
	Signal    string  `json:"signal"`
	Strength  float64 `json:"strength"`
	Source    string  `json:"source"`
	Queued    bool    `json:"queued,omitzero" jsonschema:"a live run has been told"`
	Duplicate bool    `json:"duplicate,omitzero" jsonschema:"the key had been used, so nothing was added"`
}

// Deposit makes all of the marks in one transaction, or none.
func (b *Board) Deposit(ctx context.Context, r Route, marks ...Mark) ([]Receipt, error) {
	receipts := make([]Receipt, len(marks))
	err := b.post(ctx, r, func() (entries []live.Entry, _ error) {
		err := b.doUnder(ctx, r.Settings, store.Write, func(t *txn) error {
			t.bulk = len(marks) >= floodMarks || b.calm.pending() // a flood has its short lulls
			for i, m := range marks {
				receipts[i] = t.mark(m, r)
			}
			return nil
		})
		for i := 0; r.run != nil && i < len(marks); i++ {
			e := live.Entry{Op: live.OpCall, Agent: marks[i].Agent, Source: r.Source}
			if !receipts[i].Duplicate {
				e.Op, e.Zone, e.Signal, e.Amount = live.OpDeposit, marks[i].Zone, marks[i].Signal, marks[i].Amount
			}
			entries = append(entries, e)
		}
		return entries, err
	})
	if err == nil && len(marks) >= floodMarks {
		b.tidyWhenCalm()
	}
	return receipts, err
}

func (t *txn) mark(m Mark, r Route) Receipt {
	receipt := Receipt{Zone: m.Zone, Signal: m.Signal, Source: r.Source}
	// Names hold no line break, so the parts of the key cannot run together.
	receipt.Duplicate = m.Key != "" && !t.UseKey(m.Zone+"\n"+m.Signal+"\n"+m.Key, t.Now.Add(-keyLife))
	if !receipt.Duplicate {
		t.deposit(m, r.Source)
		receipt.Queued = r.run != nil
	}
	receipt.Strength = field.Round(t.strength(m.Zone, m.Signal))
	return receipt
}

func (t *txn) deposit(m Mark, source string) {
	d := field.Deposit{Seq: t.Next(), At: t.Now, Zone: m.Zone, Signal: m.Signal, Amount: m.Amount,
		Agent: m.Agent, Checkout: t.checkout, Source: source, Note: m.Note}
	t.log(d)
	t.post(d)
}
