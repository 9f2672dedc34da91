package claims

import (
	"cmp"
	"slices"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/fault"
	"castellan/internal/signals"
	"castellan/internal/store"
)

// ReleaseParams gives up one claim by its token or, with none, all of the session's agent's.
type ReleaseParams struct {
	Token   int64
	Outcome field.Outcome // done if it is empty
	Note    string
	After   []string // the ids of the tasks that block the work
}

// ReleaseResult is the answer to a release. It is empty if no claim stood.
type ReleaseResult struct {
	Released []string `json:"released" jsonschema:"the zones that are now free"`
	Kept     []string `json:"kept,omitzero" jsonschema:"zones still held, at least in part: by another of your claims, or by the run that woke you"`
}

// Release gives up claims, but not those that a run holds: for those it records a verdict.
func Release(tx *board.Tx, p ReleaseParams) (r ReleaseResult, _ error) {
	if p.Token > tx.Seq {
		return r, fault.New(fault.NotFound, "no claim has had the token %d", p.Token).WithHint("Pass the token that claim_zone returned.")
	}
	rows := ByToken(tx, p.Token)
	if p.Token == 0 {
		rows = Of(tx, tx.Session.Agent)
	}
	var ended []store.Claim
	for _, claim := range Split(rows) {
		if claim[0].Pinned {
			keepVerdict(tx, claim[0].Token, p)
			r.Kept = append(r.Kept, zonesOf(claim)...)
			continue
		}
		End(tx, claim, cmp.Or(p.Outcome, field.Done), p.Note)
		ended = append(ended, claim...)
	}
	if len(ended) == 0 {
		return r, nil
	}
	stillHeld := field.AnyOverlaps(scopesOf(Of(tx, ended[0].Agent)))
	for _, c := range ended {
		list := &r.Released
		if stillHeld(c.Scope) {
			list = &r.Kept
		}
		if zone := c.Scope.String(); !slices.Contains(*list, zone) {
			*list = append(*list, zone)
		}
	}
	return r, nil
}

// Lost returns the failure of a release that came after its claim had lapsed.
func Lost() error {
	return fault.New(fault.ClaimLost, "the claim is no longer held: it expired, idled out, or was released").
		WithHint("Another agent may have worked there since. Check for conflicts, and claim the zone again.")
}

// Split groups rows that are ordered by token into claims.
func Split(rows []store.Claim) (claims [][]store.Claim) {
	for i, c := range rows {
		if i == 0 || c.Token != rows[i-1].Token {
			claims = append(claims, nil)
		}
		claims[len(claims)-1] = append(claims[len(claims)-1], c)
	}
	return claims
}

func zonesOf(rows []store.Claim) (zones []string) {
	for _, c := range rows {
		zones = append(zones, c.Scope.String())
	}
	return zones
}

// End ends one claim, and leaves in the field what its outcome calls for.
func End(tx *board.Tx, rows []store.Claim, outcome field.Outcome, note string) {
	first := rows[0]
	Drop(tx, first.Token)
	if outcome == field.Done {
		spendHandoffs(tx, rows)
		if first.Signal != "" && first.Signal != field.Task { // a task left the field when it was taken
			signals.Drain(tx, field.Key{Zone: first.Scope.String(), Signal: first.Signal}, first.Agent, first.Token, field.Level{Strength: first.Others, At: first.At})
		}
		return
	}
	backoff := field.AgentBackoff
	if first.Pinned {
		backoff = field.RunBackoff
	}
	var zones []string // a glob's deposit goes on the folder that it starts from
	for _, c := range rows {
		zones = append(zones, c.Scope.Base)
	}
	if first.Signal != "" && outcome == field.Failed { // it is the cell that must be passed over
		zones = zonesOf(rows)
	}
	for _, zone := range slices.Compact(zones) {
		if outcome == field.Failed {
			signals.Inhibit(tx, signals.DepositParams{Agent: first.Agent, Zone: zone, Note: note}, backoff)
		} else {
			signals.Deposit(tx, signals.DepositParams{Agent: first.Agent, Zone: zone, Signal: field.Handoff, Amount: 1, Note: note})
		}
	}
}

// Drop ends a claim as its holder's death would, and leaves the field as it is.
func Drop(tx *board.Tx, token int64) { tx.DeleteClaim(token) }

// Break ends every claim that overlaps a scope, whoever holds it, and returns their zones. It is for people, and is no tool.
func Break(tx *board.Tx, s field.Scope) (broken []Claim) {
	for _, c := range reap(tx, overlapping(tx, s)) {
		broken = append(broken, Show(tx, tx.Claim(c.Token)...)...)
		Drop(tx, c.Token)
	}
	return broken
}
