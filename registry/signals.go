package registry

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/field"
	"castellan/governance"
	"castellan/internal/board"
	"castellan/internal/claims"
	"castellan/internal/live"
	"castellan/internal/reply"
	"castellan/internal/signals"
	"castellan/internal/tasks"
)

type depositArgs struct {
	Zone   zone   `json:"zone" jsonschema:"a path in the repository, or any name"`
	Signal signal `json:"signal" jsonschema:"what the mark means, such as failure, task or coordination"`
	Amount amount `json:"amount,omitzero" default:"1" above:"0" max:"1e6" jsonschema:"strength to add: above 0, at most 1e6; default 1"`
	Note   string `json:"note,omitzero" max:"8192" jsonschema:"for whoever reads the cell; at most 8 KB"`
	Key    string `json:"key,omitzero" max:"256" jsonschema:"makes a retry safe: a repeat on this cell within 24 hours counts once"`
}

// DepositResult is the cell after a deposit.
type DepositResult struct {
	signals.DepositResult
	Task   string `json:"task,omitzero" jsonschema:"for the signal task: the id of the task that was made, or added to"`
	Queued bool   `json:"queued,omitzero" jsonschema:"a live run has been told"`
}

var depositSignal = define(Card{
	Name:     "castellan_deposit_signal",
	Domain:   Substrate,
	Summary:  "Leave a fading mark on a zone for other agents to find.",
	Keywords: "report failure post task flag notify tell message pheromone stigmergy pressure",
	Effect:   governance.Write,
	Acts:     true,
	SideEffects: []string{
		"Adds to the cell (zone, signal), which halves every 30 minutes by default.",
		"The signal task makes a task of the note, which never fades; the same note on the same zone adds pressure to it.",
		"May wake waiters, and the workers of a live run.",
	},
	Examples: []Example{
		{"Coordinate", `{"zone":"grid","signal":"coordination","amount":2.0}`},
		{"Post work for anyone to take", `{"zone":"src/parser","signal":"task","note":"accept trailing commas"}`},
	},
}, func(ctx context.Context, c *Call, _ depositArgs) (DepositResult, error) {
	results, err := deposit(ctx, c)
	return results[0], err
})

// DepositAll is a Call of deposit_signal for each of the arguments. Each is validated, governed and
// traced by itself, but those that pass are stored together, at the cost of one write to the store.
func (s *Session) DepositAll(ctx context.Context, arguments ...jsontext.Value) []Result {
	began, results := time.Now(), make([]Result, len(arguments))
	request := func(i int) Request { return Request{Name: depositSignal.Name, Arguments: arguments[i]} }
	var passed []*Call
	var places []int
	for i := range arguments {
		c := s.newCall(request(i))
		if err := c.prepare(ctx, depositSignal, request(i)); err != nil {
			results[i] = c.answer(ctx, depositSignal, request(i), nil, err, began)
		} else {
			passed, places = append(passed, c), append(places, i)
		}
	}
	if len(passed) > 0 {
		cells, err := deposit(ctx, passed...)
		for n, i := range places {
			results[i] = passed[n].answer(ctx, depositSignal, request(i), cells[n], err, began)
		}
	}
	return results
}

// deposit runs calls of deposit_signal, all of one session, in one transaction.
func deposit(ctx context.Context, calls ...*Call) ([]DepositResult, error) {
	first, params, results := calls[0], make([]signals.DepositParams, len(calls)), make([]DepositResult, len(calls))
	begin := first.Write
	for i, c := range calls {
		a := c.args.(*depositArgs)
		params[i] = signals.DepositParams{Zone: string(a.Zone), Signal: string(a.Signal), Amount: float64(a.Amount), Note: a.Note, Key: a.Key, Agent: c.Agent}
		if a.Signal == field.Task { // a task must not be lost
			begin = first.WriteDurably
		}
	}
	err := first.Route.Report(ctx, func() (entries []live.Entry, _ error) {
		err := begin(ctx, func(tx *board.Tx) error {
			signals.Expect(tx, params)
			for i, p := range params {
				r, entry := &results[i], live.Entry{Op: live.OpCall, Agent: p.Agent, Source: first.Source}
				if r.DepositResult, r.Task = tasks.Deposit(tx, p); !r.Duplicate {
					entry.Op, entry.Zone, entry.Signal, entry.Amount, r.Queued = live.OpDeposit, p.Zone, p.Signal, p.Amount, first.Route.Run != nil
				}
				entries = append(entries, entry)
			}
			return nil
		})
		return entries, err
	})
	if err != nil {
		return results, err
	}
	for _, c := range calls {
		c.counted = "" // the run has been told
	}
	return results, nil
}

type readArgs struct {
	Zone   field.Scope `json:"zone,omitzero" jsonschema:"a zone, with all below it, or a glob; default: everywhere"`
	Signal signal      `json:"signal,omitzero" jsonschema:"only this signal"`
	Since  int64       `json:"since,omitzero" min:"0" jsonschema:"an earlier reply's cursor: only cells changed after it"`
	Limit  int         `json:"limit,omitzero" min:"1" max:"100000" jsonschema:"most cells, with their notes whole; default: up to 20 that fit in 4 KB"`
}

// What a read shows when it is given no limit.
const (
	defaultCells  = 20
	defaultClaims = 10
)

// ReadResult is the field as one read finds it.
type ReadResult struct {
	Cells         []signals.Cell `json:"cells" jsonschema:"strongest first"`
	Claims        []claims.Claim `json:"claims"`
	Omitted       int            `json:"omitted" jsonschema:"cells left out; a larger limit returns more"`
	ClaimsOmitted int            `json:"claims_omitted,omitzero"`
	Cursor        int64          `json:"cursor" jsonschema:"pass as since, to see only what changes after this read"`
}

var readField = define(Card{
	Name:     "castellan_read_field",
	Domain:   Substrate,
	Summary:  "See the strongest signals, and who has claimed what, before you act.",
	Keywords: "look sense hot zones heat what others are doing list claims",
	Examples: []Example{{"What matters now", `{}`}, {"Open tasks under src", `{"zone":"src/**","signal":"task"}`}},
}, func(ctx context.Context, c *Call, a readArgs) (ReadResult, error) {
	if showsTasks(a.Signal) {
		tasks.Refresh(ctx, c.Session)
	}
	return board.Get(ctx, c.Read, a.read)
})

// showsTasks reports whether a filter on the signal lets ready tasks through.
func showsTasks(only signal) bool { return only == "" || only == field.Task }

func (a readArgs) read(tx *board.Tx) (r ReadResult, _ error) {
	filter := signals.Filter{Scope: a.Zone, Signal: string(a.Signal), Since: a.Since}
	if err := filter.Check(tx); err != nil {
		return r, err
	}
	cells, total := signals.Read(tx, filter, cmp.Or(a.Limit, defaultCells))
	held, claimed := claims.List(tx, a.Zone, cmp.Or(a.Limit, defaultClaims))
	r = ReadResult{Cells: signals.Show(tx.Now, cells...), Claims: claims.Show(tx, held...), Cursor: tx.Seq}
	if a.Limit == 0 { // claims are sure of a third of the room, and cells of the rest
		_, left := reply.Fit(r.Claims, reply.Room/3)
		r.Cells = signals.Fit(r.Cells, reply.Room*2/3+max(left, 0))
		r.Claims = reply.FitStrictly(r.Claims, reply.Room-reply.Size(r.Cells))
	}
	r.Omitted, r.ClaimsOmitted = max(total-len(r.Cells), 0), claimed-len(r.Claims)
	return r, nil
}
