package board

import (
	"context"

	"castellan/field"
	"castellan/internal/live"
	"castellan/internal/store"
	"castellan/internal/text"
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
		err := b.do(ctx, store.Write, func(t *txn) error {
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
	return receipts, err
}

func (t *txn) mark(m Mark, r Route) Receipt {
	receipt := Receipt{Zone: m.Zone, Signal: m.Signal, Source: r.Source}
	// Names hold no line break, so the parts of the key cannot run together.
	if m.Key != "" && !t.UseKey(m.Zone+"\n"+m.Signal+"\n"+m.Key, t.Now.Add(-keyLife)) {
		receipt.Strength, receipt.Duplicate = field.Round(t.cell(m.Zone, m.Signal).StrengthAt(t.Now)), true
		return receipt
	}
	receipt.Strength, receipt.Queued = field.Round(t.deposit(m, r.Source).Strength), r.run != nil
	return receipt
}

func (t *txn) deposit(m Mark, source string) field.Cell {
	d := field.Deposit{Seq: t.Next(), At: t.Now, Zone: m.Zone, Signal: m.Signal, Amount: m.Amount,
		Agent: m.Agent, Checkout: t.checkout, Source: source, Note: m.Note}
	c := t.cell(m.Zone, m.Signal)
	c.Add(d)
	t.put(c)
	t.post(d)
	d.Note = text.Clip(d.Note, historyNote)
	t.AddDeposit(d)
	return c
}

// cell returns one cell, or else an empty one.
func (t *txn) cell(zone, signal string) field.Cell {
	c := t.Cell(zone, signal)
	c.HalfLife = t.topology.HalfLife(signal)
	return c
}

func (t *txn) put(c field.Cell) {
	t.rank(c.Signal)
	t.PutCell(c)
}

// rank brings a signal's order in the store up to date with its half-life.
func (t *txn) rank(signal string) {
	if t.ranked == signal { // as it is for most deposits that share a transaction
		return
	}
	t.ranked = signal
	if s, ok := t.Signal(signal); ok && s.HalfLife != t.topology.HalfLife(signal) {
		t.Rerank(s, t.topology.HalfLife(signal))
	}
}
