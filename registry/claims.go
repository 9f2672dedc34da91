package registry

import (
	"context"

	"castellan/field"
	"castellan/governance"
	"castellan/internal/board"
	"castellan/internal/fault"
)

type claimArgs struct {
	Zones   []field.Scope `json:"zones,omitzero" max:"256" jsonschema:"paths, folders, globs or names such as port/5432: all or none; at most 256"`
	Hottest name          `json:"hottest,omitzero" jsonschema:"in place of zones: a signal, to be given its strongest free zone"`
	Reason  string        `json:"reason,omitzero" max:"1024" jsonschema:"shown to whoever is turned away"`
	TTL     float64       `json:"ttl_seconds,omitzero" min:"0" max:"2592000" jsonschema:"hold for this long, at most 30 days, even if this process ends; default: for as long as it lives"`
}

func (a claimArgs) check() error {
	if (len(a.Zones) == 0) == (a.Hottest == "") {
		return fault.Invalid("expected either zones or hottest")
	}
	return nil
}

var claimZone = define(Card{
	Name:          "castellan_claim_zone",
	Domain:        Substrate,
	Summary:       "Reserve zones before editing them, or take the hottest free zone for a signal.",
	Keywords:      "lock lease exclusive hold own files stop others overwriting pull next task work",
	Effect:        governance.Write,
	Acts:          true,
	Preconditions: []string{"Give either zones or hottest.", "Check granted: losing is not an error."},
	SideEffects:   []string{"Keeps other agents out until it is released, its process ends, it idles for two hours, or its ttl passes."},
	Examples: []Example{
		{"Before an edit", `{"zones":["src/auth","docs/*.md"],"reason":"renaming the login call"}`},
		{"Pull the next task", `{"hottest":"task"}`},
	},
}, func(ctx context.Context, c *Call, a claimArgs) (board.Grant, error) {
	return c.Board.Claim(ctx, board.Bid{Agent: c.Agent, Zones: a.Zones, Hottest: string(a.Hottest), Allowed: c.allows, Reason: a.Reason, TTL: seconds(a.TTL)})
})

type releaseArgs struct {
	Token   int64  `json:"token,omitzero" min:"1" jsonschema:"from claim_zone; default: all of my claims"`
	Outcome string `json:"outcome,omitzero" default:"\"done\"" enum:"done,failed,handoff" jsonschema:"default done"`
	Note    string `json:"note,omitzero" max:"8192" jsonschema:"why it failed, or what the next holder should know; at most 8 KB"`
}

var releaseZone = define(Card{
	Name:          "castellan_release_zone",
	Domain:        Substrate,
	Summary:       "Give up a claim, saying whether the work is done, failed or handed off.",
	Keywords:      "unlock free finish complete unclaim",
	Effect:        governance.Write,
	Acts:          true,
	Unblocked:     true,
	Preconditions: []string{"The claim is still held; otherwise the error is claim_lost."},
	SideEffects: []string{
		"done drains the cell that hottest chose.",
		"failed leaves an inhibition, so that hottest passes over the zone for a while.",
		"handoff leaves the note for the next holder.",
	},
	Examples: []Example{
		{"Hand over", `{"outcome":"handoff","note":"the tests in src/auth still need the new name"}`},
		{"Finished", `{}`},
	},
}, func(ctx context.Context, c *Call, a releaseArgs) (board.Released, error) {
	return c.Board.Release(ctx, board.Leaving{Agent: c.Agent, Source: c.Route.Source, Token: a.Token, Outcome: field.Outcome(a.Outcome), Note: a.Note})
})
