package registry

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/field"
	"castellan/governance"
	"castellan/internal/board"
	"castellan/internal/claims"
	"castellan/internal/fault"
	"castellan/internal/presence"
	"castellan/internal/tasks"
)

// claimed is a list of zones that are read as they were meant, since one that is written wrongly would protect nothing.
type claimed []field.Scope

func (p param) readClaimed(c *Call, v jsontext.Value) (claimed, error) {
	items, err := list[string](c, p, v)
	if err != nil {
		return nil, err
	}
	zones, alternatives := claimed{}, 0
	for _, item := range items {
		meant, err := c.Workspace.Meant(item)
		if err != nil {
			return nil, err
		}
		for _, s := range meant {
			if !slices.Contains(zones, s) {
				zones, alternatives = append(zones, s), alternatives+s.Alternatives()
			}
		}
		if len(zones) > int(*p.max) {
			return nil, fmt.Errorf("expected at most %.0f items", *p.max)
		} else if alternatives > field.MaxClaimAlternatives {
			return nil, fmt.Errorf("expected at most %d alternatives in all, with braces written out; claim the folder that holds them", field.MaxClaimAlternatives)
		}
	}
	c.request.Zones = append(c.request.Zones, zones...)
	return zones, nil
}

// names keeps a list that was left out apart from an empty one.
func (zones claimed) names() []string {
	if zones == nil {
		return nil
	}
	names := make([]string, len(zones))
	for i, zone := range zones {
		names[i] = zone.String()
	}
	return names
}

type claimArgs struct {
	Zones   claimed `json:"zones,omitzero" max:"256" jsonschema:"paths, folders, globs or names such as port/5432: all or none; at most 256"`
	Hottest signal  `json:"hottest,omitzero" jsonschema:"in place of zones: a signal, to be given its strongest free zone; or task, to be given the next task"`
	Task    scalar  `json:"task,omitzero" max:"64" jsonschema:"in place of zones: the id of a task, to be given it with its zones"`
	Reason  string  `json:"reason,omitzero" max:"1024" jsonschema:"shown to whoever is turned away"`
	TTL     float64 `json:"ttl_seconds,omitzero" min:"0" max:"2592000" jsonschema:"hold for this long, at most 30 days, even if this process ends; default: for as long as it lives"`
}

func (a claimArgs) check() error {
	if min(len(a.Zones), 1)+min(len(a.Hottest), 1)+min(len(a.Task), 1) != 1 {
		return fault.Invalid("expected either zones, hottest or task")
	}
	return nil
}

// ClaimResult is the answer to a claim.
type ClaimResult struct {
	tasks.TakeResult
	Unmatched []string          `json:"unmatched,omitempty" jsonschema:"granted zones that look like paths and match no file: new files, or slips; and a glob such as *.go that misses the folders below"`
	Nearest   map[string]string `json:"nearest,omitempty" jsonschema:"for an unmatched zone, the nearest path or glob that does match"`
}

// Summary is what the trace says of the call.
func (r ClaimResult) Summary() (zone, detail string) {
	if len(r.Conflicts) > 0 {
		return r.Conflicts[0].Zone, "turned away: held by " + r.Conflicts[0].Agent
	}
	return summarize("claimed", r.Zones)
}

func summarize(verb string, zones []string) (zone, detail string) {
	switch len(zones) {
	case 0:
		return "", ""
	case 1:
		return zones[0], verb
	}
	return zones[0], fmt.Sprintf("%s: and %d more", verb, len(zones)-1)
}

var claimZone = define(Card{
	Name:          "castellan_claim_zone",
	Domain:        Substrate,
	Summary:       "Reserve zones before editing them, or take a task, or a signal's hottest free zone.",
	Keywords:      "lock lease exclusive hold own files stop others overwriting pull next task work",
	Effect:        governance.Write,
	Acts:          true,
	Preconditions: []string{"Give one of zones, hottest and task.", "Check granted: losing is not an error."},
	SideEffects:   []string{"Keeps other agents out until it is released, its process ends, it idles for two hours, or its ttl passes.", "A task whose claim ends without a release is ready again."},
	Examples: []Example{
		{"Before an edit", `{"zones":["src/auth","docs/*.md"],"reason":"renaming the login call"}`},
		{"Pull the next task", `{"hottest":"task"}`},
	},
}, func(ctx context.Context, c *Call, a claimArgs) (r ClaimResult, _ error) {
	terms, begin := claims.Terms{Reason: a.Reason, TTL: seconds(a.TTL)}, c.Write
	if terms.TTL == 0 {
		begin = c.Hold
	}
	if err := c.Board.Shared(ctx); err != nil {
		return r, err
	}
	err := begin(ctx, func(tx *board.Tx) (err error) {
		switch {
		case a.Task != "" || a.Hottest == field.Task:
			r.TakeResult, err = tasks.Take(tx, tasks.TakeParams{ID: string(a.Task), Terms: terms, Allowed: c.allows})
		case a.Hottest != "":
			r.TakeResult.TakeResult = claims.TakeHottest(tx, string(a.Hottest), c.allows, terms)
		default:
			r.TakeResult.TakeResult = claims.Take(tx, a.Zones, terms)
		}
		if r.Lifetime == claims.WhileProcess {
			presence.Arrive(tx)
		}
		return err
	})
	if err == nil && r.Granted && r.Lifetime != claims.WhileWake {
		c.session.grants.Add(c.Agent, r.Token, r.Zones)
	}
	if err == nil && r.Granted {
		if r.Task != nil {
			a.Zones = tasks.Scopes(c.Session, r.Task.ID, r.Task.Zones)[:len(r.Task.Zones)]
		} else if r.Cell != nil {
			a.Zones = claimed{c.ScopeOf(r.Cell.Zone)}
		}
		r.Unmatched, r.Nearest = c.Workspace.Unmatched(a.Zones)
	}
	return r, err
})

type releaseArgs struct {
	Token   int64    `json:"token,omitzero" min:"1" jsonschema:"from claim_zone; default: all of my claims"`
	Outcome string   `json:"outcome,omitzero" enum:"done,failed,handoff,blocked" jsonschema:"default done"`
	Note    string   `json:"note,omitzero" max:"8192" jsonschema:"why it failed, or what the next holder should know; at most 8 KB"`
	After   []scalar `json:"after,omitzero" max:"1000" jsonschema:"with blocked: the ids of the tasks that must be done first"`
}

func (a releaseArgs) check() error {
	if (a.Outcome == string(field.Blocked)) != (len(a.After) > 0) {
		return fault.Invalid("the outcome blocked and after go together").WithHint("Add what the task waits for with castellan_task_write, and name its id in after.")
	}
	return nil
}

// ReleaseResult is the answer to a release.
type ReleaseResult struct {
	claims.ReleaseResult
	Tasks map[string]string `json:"tasks,omitempty" jsonschema:"by id, the new status of each task that the claims held"`
}

// Summary is what the trace says of the call.
func (r ReleaseResult) Summary() (zone, detail string) { return summarize("released", r.Released) }

var releaseZone = define(Card{
	Name:          "castellan_release_zone",
	Domain:        Substrate,
	Summary:       "Give up a claim, saying whether the work is done, failed, handed off or blocked.",
	Keywords:      "unlock free finish complete unclaim",
	Effect:        governance.Write,
	Acts:          true,
	Unblocked:     true,
	Preconditions: []string{"The claim is still held; otherwise the error is claim_lost."},
	SideEffects: []string{
		"done finishes the claim's task, or drains the cell that hottest chose.",
		"failed leaves an inhibition, so that hottest passes over the zone for a while. A task stays failed after 3 attempts.",
		"blocked makes the claim's task wait for those in after.",
		"handoff leaves the note for the next holder.",
		"A worker's outcome and note are its verdict, which its run takes over an exit status of 0.",
	},
	Examples: []Example{
		{"Hand over", `{"outcome":"handoff","note":"the tests in src/auth still need the new name"}`},
		{"Finished", `{}`},
	},
}, func(ctx context.Context, c *Call, a releaseArgs) (r ReleaseResult, _ error) {
	if err := c.Board.Shared(ctx); err != nil {
		return r, err
	}
	err := c.Write(ctx, func(tx *board.Tx) (err error) {
		r.ReleaseResult, r.Tasks, err = tasks.Release(tx, claims.ReleaseParams{Token: a.Token, Outcome: field.Outcome(a.Outcome), Note: a.Note, After: asStrings(a.After)})
		return err
	})
	if err != nil {
		return r, err
	}
	c.session.grants.TakeEnded(ctx, c.Session) // these are no news
	if granted := c.session.grants.Forget(c.Agent, a.Token); len(r.Released)+len(r.Kept) == 0 && (granted || a.Token != 0) {
		return r, claims.Lost()
	}
	return r, nil
})
