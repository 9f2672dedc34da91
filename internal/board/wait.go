package board

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/store"
)

// A Watch is what a wait is for.
type Watch struct {
	Filter
	Agent     string
	Threshold float64
	Quorum    int
	Free      bool // no other agent may hold the zone; with no Signal, nothing else is needed
	Timeout   time.Duration
}

// A Waking is how a wait ended.
type Waking struct {
	Fired  bool    `json:"fired" jsonschema:"false means that the time ran out"`
	Cells  []Cell  `json:"cells" jsonschema:"those that fired, strongest first"`
	Claims []Claim `json:"claims,omitzero" jsonschema:"what still holds the zone, after a time-out with free"`
	Cursor int64   `json:"cursor" jsonschema:"pass as since, to wait for something new"`
}

// Wait returns when w fires or times out. It calls blocked once, before it first sleeps.
func (b *Board) Wait(ctx context.Context, w Watch, blocked func()) (Waking, error) {
	deadline := time.NewTimer(w.Timeout)
	defer deadline.Stop()
	var changed <-chan struct{}
	for last := w.Timeout == 0; ; {
		waking, lapse, err := b.look(ctx, &w)
		if changed != nil && !last && errors.Is(err, store.ErrOutage) {
			// A wait that has begun outlasts an outage, and catches up.
			waking, lapse, err = Waking{}, time.After(time.Second), nil
		}
		if err != nil || waking.Fired || last {
			return waking, err
		}
		// Listening costs a watch, so only a wait that must sleep starts it, and then looks again.
		if changed != nil {
			blocked()
			blocked = func() {}
			select {
			case <-changed:
			case <-lapse:
			case <-deadline.C:
				last = true
			case <-b.ended():
				return waking, b.lost()
			case <-ctx.Done():
				return waking, ctx.Err()
			}
		}
		if changed, err = b.Changed(ctx); err != nil {
			return waking, err
		}
	}
}

// look checks w once. Lapse fires when a claim in the way would end by itself.
func (b *Board) look(ctx context.Context, w *Watch) (waking Waking, lapse <-chan time.Time, err error) {
	err = b.do(ctx, store.Read, func(t *txn) error {
		if err := w.check(t); err != nil {
			return err
		}
		waking.Cursor = t.Seq
		if w.Free {
			held := t.against(w.Agent, field.Scope{Base: cmp.Or(w.Scope.Base, field.Top), Glob: w.Scope.Glob, File: w.Scope.File})
			if len(held) > 0 {
				waking.Claims, _ = fit(t.showClaims(held), replyBytes)
				if at := t.watchClaims(held); !at.IsZero() {
					lapse = time.After(at.Sub(t.Now))
				}
				return nil
			}
			if waking.Fired = w.Signal == ""; waking.Fired {
				return nil
			}
		}
		limit := defaultCells
		if w.Quorum > 1 {
			limit = everything
		}
		cells, _ := t.cells(w.Filter, field.Least(w.Threshold), limit)
		cells = slices.DeleteFunc(cells, func(c field.Cell) bool { return !c.Reaches(w.Threshold, w.Quorum, t.Now) })
		waking.Fired = len(cells) > 0
		waking.Cells = shorten(showCells(cells[:min(len(cells), defaultCells)], t.Now), replyBytes)
		// Only a deposit makes a cell stronger, so the next look need not see these again.
		if t.Err() == nil {
			w.Since = max(w.Since, t.Seq)
		}
		return nil
	})
	return waking, lapse, err
}
