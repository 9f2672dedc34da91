package registry

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/claims"
	"castellan/internal/reply"
	"castellan/internal/signals"
	"castellan/internal/store"
	"castellan/internal/tasks"
)

type waitArgs struct {
	Zone      field.Scope `json:"zone,omitzero" jsonschema:"a zone, with all below it, or a glob; default: everywhere"`
	Signal    signal      `json:"signal,omitzero" jsonschema:"only this signal"`
	Threshold float64     `json:"threshold,omitzero" default:"0.5" min:"0" jsonschema:"the strength that one cell must reach; default 0.5"`
	Quorum    int         `json:"quorum,omitzero" default:"1" min:"0" max:"64" jsonschema:"distinct agents that must have deposited there; default 1, at most 64"`
	Free      bool        `json:"free,omitzero" jsonschema:"wait until no other agent holds the zone"`
	Since     int64       `json:"since,omitzero" min:"0" jsonschema:"an earlier reply's cursor: only cells changed after it fire"`
	Timeout   float64     `json:"timeout_seconds,omitzero" default:"25" min:"0" max:"86400" jsonschema:"default 25, at most a day; 0 only looks"`
}

// WaitResult is how a wait ended.
type WaitResult struct {
	Fired  bool           `json:"fired" jsonschema:"false means that the time ran out"`
	Cells  []signals.Cell `json:"cells" jsonschema:"those that fired, strongest first"`
	Claims []claims.Claim `json:"claims,omitzero" jsonschema:"what still holds the zone, after a time-out with free"`
	Cursor int64          `json:"cursor" jsonschema:"pass as since, to wait for something new"`
}

var waitSignal = define(Card{
	Name:     "castellan_wait_signal",
	Domain:   Substrate,
	Summary:  "Block until a signal reaches a threshold or a quorum, or a zone is free.",
	Keywords: "watch await sleep subscribe barrier notified released",
	Acts:     true,
	Examples: []Example{
		{"Until there is coordination on grid", `{"zone":"grid","signal":"coordination","threshold":1,"timeout_seconds":1}`},
		{"Until a file is unclaimed", `{"zone":"go.mod","free":true,"timeout_seconds":1}`},
	},
}, func(ctx context.Context, c *Call, a waitArgs) (r WaitResult, _ error) {
	err := c.Wait(ctx, seconds(a.Timeout), c.Yield, func(ctx context.Context) (_ bool, again time.Duration, err error) {
		var lapse time.Duration
		if showsTasks(a.Signal) {
			lapse = tasks.Watch(ctx, c.Session)
		}
		err = c.Read(ctx, func(tx *board.Tx) (err error) {
			r, again, err = a.look(tx)
			return err
		})
		return r.Fired, min(cmp.Or(again, lapse), cmp.Or(lapse, again)), err
	})
	return r, err
})

// look checks the wait once. Again is when a claim that is in the way would end by itself.
func (a *waitArgs) look(tx *board.Tx) (r WaitResult, again time.Duration, _ error) {
	filter := signals.Filter{Scope: a.Zone, Signal: string(a.Signal), Since: a.Since, Least: field.Least(a.Threshold)}
	if err := filter.Check(tx); err != nil {
		return r, 0, err
	}
	if r.Cursor = tx.Seq; a.Free {
		held := claims.On(tx, cmp.Or(a.Zone, field.Scope{Base: field.Top}))
		if held = slices.DeleteFunc(held, func(c store.Claim) bool { return c.Agent == tx.Session.Agent }); len(held) > 0 {
			r.Claims, _ = reply.Fit(claims.Show(tx, held...), reply.Room)
			if at := claims.Watch(tx, held); !at.IsZero() {
				again = at.Sub(tx.Now)
			}
			return r, again, nil
		}
		if r.Fired = a.Signal == ""; r.Fired {
			return r, 0, nil
		}
	}
	limit := defaultCells
	if a.Quorum > 1 {
		limit = signals.All
	}
	cells, _ := signals.Read(tx, filter, limit)
	cells = slices.DeleteFunc(cells, func(c field.Cell) bool { return !c.Reaches(a.Threshold, a.Quorum, tx.Now) })
	r.Fired, r.Cells = len(cells) > 0, signals.Fit(signals.Show(tx.Now, cells[:min(len(cells), defaultCells)]...), reply.Room)
	// Only a deposit makes a cell stronger, so the next look need not see these again.
	if tx.Err() == nil {
		a.Since = tx.Seq
	}
	return r, 0, nil
}

// seconds rounds up, so that no span above 0 is taken for none.
func seconds(s float64) time.Duration { return time.Duration(math.Ceil(s * float64(time.Second))) }
