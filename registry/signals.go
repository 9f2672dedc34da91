package registry

import (
	"context"
	"math"
	"time"

	"castellan/field"
	"castellan/governance"
	"castellan/internal/board"
)

type depositArgs struct {
	Zone   zone   `json:"zone" jsonschema:"a path in the repository, or any name"`
	Signal name   `json:"signal" jsonschema:"what the mark means, such as failure, task or coordination"`
	Amount amount `json:"amount,omitzero" default:"1" above:"0" max:"1e6" jsonschema:"strength to add: above 0, at most 1e6; default 1"`
	Note   string `json:"note,omitzero" max:"8192" jsonschema:"for whoever reads the cell; at most 8 KB"`
	Key    string `json:"key,omitzero" max:"256" jsonschema:"makes a retry safe: a repeat on this cell within 24 hours counts once"`
}

var depositSignal = defineShared(Card{
	Name:     "castellan_deposit_signal",
	Domain:   Substrate,
	Summary:  "Leave a fading mark on a zone for other agents to find.",
	Keywords: "report failure post task flag notify tell message pheromone stigmergy pressure",
	Effect:   governance.Write,
	Acts:     true,
	SideEffects: []string{
		"Adds to the cell (zone, signal), which halves every 30 minutes by default; task never fades.",
		"May wake waiters, and the workers of a live run.",
	},
	Examples: []Example{
		{"Coordinate", `{"zone":"grid","signal":"coordination","amount":2.0}`},
		{"Post work for anyone to take", `{"zone":"src/parser","signal":"task","note":"accept trailing commas"}`},
	},
}, func(ctx context.Context, calls []*Call, args []depositArgs) ([]board.Receipt, error) {
	marks := make([]board.Mark, len(args))
	for i, a := range args {
		marks[i] = board.Mark{Agent: calls[i].Agent, Zone: string(a.Zone), Signal: string(a.Signal), Amount: float64(a.Amount), Note: a.Note, Key: a.Key}
	}
	return calls[0].Board.Deposit(ctx, calls[0].Route, marks...)
})

type readArgs struct {
	Zone   field.Scope `json:"zone,omitzero" jsonschema:"a zone, with all below it, or a glob; default: everywhere"`
	Signal name        `json:"signal,omitzero" jsonschema:"only this signal"`
	Since  int64       `json:"since,omitzero" min:"0" jsonschema:"an earlier reply's cursor: only cells changed after it"`
	Limit  int         `json:"limit,omitzero" min:"1" max:"100000" jsonschema:"most cells, with their notes whole; default: up to 20 that fit in 4 KB"`
}

var readField = define(Card{
	Name:     "castellan_read_field",
	Domain:   Substrate,
	Summary:  "See the strongest signals, and who has claimed what, before you act.",
	Keywords: "look sense hot zones heat what others are doing list claims",
	Examples: []Example{{"What matters now", `{}`}, {"Open tasks under src", `{"zone":"src/**","signal":"task"}`}},
}, func(ctx context.Context, c *Call, a readArgs) (board.Reading, error) {
	return c.Board.Read(ctx, board.Filter{Scope: a.Zone, Signal: string(a.Signal), Since: a.Since}, a.Limit)
})

type waitArgs struct {
	Zone      field.Scope `json:"zone,omitzero" jsonschema:"a zone, with all below it, or a glob; default: everywhere"`
	Signal    name        `json:"signal,omitzero" jsonschema:"only this signal"`
	Threshold float64     `json:"threshold,omitzero" default:"0.5" min:"0" jsonschema:"the strength that one cell must reach; default 0.5"`
	Quorum    int         `json:"quorum,omitzero" default:"1" min:"0" max:"64" jsonschema:"distinct agents that must have deposited there; default 1, at most 64"`
	Free      bool        `json:"free,omitzero" jsonschema:"wait until no other agent holds the zone"`
	Since     int64       `json:"since,omitzero" min:"0" jsonschema:"an earlier reply's cursor: only cells changed after it fire"`
	Timeout   float64     `json:"timeout_seconds,omitzero" default:"25" min:"0" max:"86400" jsonschema:"default 25, at most a day; 0 only looks"`
}

var waitSignal = define(Card{
	Name:     "castellan_wait_signal",
	Domain:   Substrate,
	Summary:  "Block until a signal reaches a threshold or a quorum, or a zone is free.",
	Keywords: "watch await sleep subscribe barrier notified released",
	Acts:     true,
	Blocks:   true,
	Examples: []Example{
		{"Until there is coordination on grid", `{"zone":"grid","signal":"coordination","threshold":1,"timeout_seconds":1}`},
		{"Until a file is unclaimed", `{"zone":"go.mod","free":true,"timeout_seconds":1}`},
	},
}, func(ctx context.Context, c *Call, a waitArgs) (board.Waking, error) {
	return c.Board.Wait(ctx, board.Watch{
		Filter: board.Filter{Scope: a.Zone, Signal: string(a.Signal), Since: a.Since},
		Agent:  c.Agent, Threshold: a.Threshold, Quorum: a.Quorum, Free: a.Free, Timeout: seconds(a.Timeout),
	}, c.Yield)
})

// seconds rounds up, so that no span above 0 is taken for none.
func seconds(s float64) time.Duration { return time.Duration(math.Ceil(s * float64(time.Second))) }
