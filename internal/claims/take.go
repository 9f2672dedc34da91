package claims

import (
	"cmp"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/reply"
	"castellan/internal/signals"
	"castellan/internal/store"
	"castellan/trace"
)

// Terms say why a claim is taken, and for how long. With no TTL it ends with
// this process, and the transaction must have been begun by Session.Hold.
type Terms struct {
	Reason string
	TTL    time.Duration
	Pinned bool // a run holds it for a wake: it never idles out, and only the run releases it
	Task   bool // it holds a task, and so needs a token of its own
}

// TakeResult is the answer to a claim.
type TakeResult struct {
	Granted   bool          `json:"granted"`
	Token     int64         `json:"token,omitzero" jsonschema:"releases the claim, from any process"`
	Zones     []string      `json:"zones"`
	Agent     string        `json:"agent" jsonschema:"the caller's name"`
	Lifetime  string        `json:"lifetime,omitzero" jsonschema:"process: until this server ends; ttl: until it expires; run: until the wake ends"`
	ExpiresIn int           `json:"expires_in_seconds,omitzero"`
	Cell      *signals.Cell `json:"cell,omitzero" jsonschema:"what hottest chose"`
	Handoffs  []Handoff     `json:"handoffs,omitzero" jsonschema:"notes from earlier holders"`
	Conflicts []Claim       `json:"conflicts" jsonschema:"who holds what, if not granted"`
	Omitted   int           `json:"omitted,omitzero" jsonschema:"conflicts left out"`
}

// row returns a new claim of the session's, but for its token and its zone.
func (t Terms) row(tx *board.Tx) store.Claim {
	c := store.Claim{Agent: tx.Session.Agent, Host: tx.Host, Checkout: tx.Checkout, At: tx.Now, Seen: tx.Now, Pinned: t.Pinned, Reason: t.Reason}
	if t.TTL > 0 {
		c.Expires = tx.Now.Add(t.TTL)
	} else {
		c.Holder = tx.Holder
	}
	if t.Task {
		c.Signal = field.Task
	}
	if t.Pinned {
		c.Host = "" // the run's own host is not its worker's
	}
	return c
}

// Take claims all of the zones, which must be distinct, or none. The same zones again renew the agent's claim.
// Any other set is a claim of its own, with its own token and lifetime.
func Take(tx *board.Tx, zones []field.Scope, terms Terms) TakeResult {
	c := terms.row(tx)
	var conflicts, own []store.Claim
	for _, held := range reap(tx, overlapping(tx, zones...)) {
		if held.Agent == c.Agent {
			own = append(own, held)
		} else if !slices.Contains(tx.Session.Parents, held.Agent) { // a subagent works within its parents' claims
			conflicts = append(conflicts, held)
		}
	}
	if len(conflicts) > 0 {
		shown, _ := reply.Fit(Show(tx, conflicts...), reply.Room)
		return TakeResult{Agent: c.Agent, Conflicts: shown, Omitted: len(conflicts) - len(shown)}
	}
	for _, part := range Split(own) {
		if !terms.Task && holdsAll(part, zones) {
			// A claim with more zones is left as it is, or the new lifetime would be theirs too.
			if whole := tx.Claim(part[0].Token); whole[0].Pinned || len(whole) == len(zones) {
				return renew(tx, whole, c)
			}
		}
	}
	c.Token = tx.Next()
	rows := make([]store.Claim, len(zones))
	for i, zone := range zones {
		c.Scope = zone
		rows[i] = c
	}
	return grant(tx, rows)
}

// holdsAll reports whether the rows of one claim name each of the zones or, if a run holds them, contain it.
func holdsAll(rows []store.Claim, zones []field.Scope) bool {
	names := zonesOf(rows)
	return !slices.ContainsFunc(zones, func(zone field.Scope) bool {
		return !slices.Contains(names, zone.String()) && !slices.ContainsFunc(rows, func(c store.Claim) bool { return c.Pinned && c.Scope.Contains(zone) })
	})
}

// Renew gives a claim that stands a new lifetime.
func Renew(tx *board.Tx, token int64, terms Terms) TakeResult {
	return renew(tx, tx.Claim(token), terms.row(tx))
}

// renew gives a claim that its owner has asked for again the lifetime of the new request.
func renew(tx *board.Tx, rows []store.Claim, again store.Claim) TakeResult {
	for i := range rows {
		if r := &rows[i]; !r.Pinned {
			r.Holder, r.Host, r.Expires, r.Seen, r.Checkout = again.Holder, again.Host, again.Expires, tx.Now, tx.Checkout
			r.Reason = cmp.Or(again.Reason, r.Reason)
		}
		if i == 0 {
			tx.DeleteClaim(rows[i].Token)
		}
	}
	return grant(tx, rows)
}

// grant stores the zones of one claim.
func grant(tx *board.Tx, rows []store.Claim) (r TakeResult) {
	if board.PruneDue() {
		reap(tx, tx.ClaimsNear(field.Top))
	}
	for i, shown := range Show(tx, rows...) {
		tx.PutClaim(rows[i])
		r = TakeResult{Granted: true, Token: rows[i].Token, Zones: append(r.Zones, shown.Zone), Agent: shown.Agent, Lifetime: shown.Lifetime, ExpiresIn: shown.ExpiresIn}
	}
	r.Handoffs = showHandoffs(handoffNotes(tx, handoffCells(tx, rows)))
	return r
}

// TakeHottest claims the zone of a signal's strongest cell, among those that are available and allowed.
func TakeHottest(tx *board.Tx, signal string, allowed func(field.Scope) bool, terms Terms) TakeResult {
	tried, available := map[string]bool{}, Availability(tx)
	for limit := 8; ; limit *= 4 { // nearly always, one of the first few is free
		cells, _ := signals.Read(tx, signals.Filter{Signal: signal}, limit)
		for _, cell := range cells {
			if tried[cell.Zone] {
				continue
			}
			tried[cell.Zone] = true
			if scope := tx.Session.ScopeOf(cell.Zone); allowed(scope) && available(scope) {
				return TakeCell(tx, cell, terms)
			}
		}
		if len(cells) < limit {
			return TakeResult{Agent: tx.Session.Agent}
		}
	}
}

// Available reports, in a write, whether a zone is neither claimed nor inhibited.
func Available(tx *board.Tx, s field.Scope) bool { return Availability(tx)(s) }

// Availability returns Available for a search through many zones. It remembers what
// it has found in the way, so that one claim on a folder costs one query, however much lies in it.
func Availability(tx *board.Tx) func(field.Scope) bool {
	var claimed []field.Scope
	return func(s field.Scope) bool {
		if slices.ContainsFunc(claimed, s.Overlaps) {
			return false
		}
		held := reap(tx, overlapping(tx, s))
		claimed = append(claimed, scopesOf(held)...)
		return len(held) == 0 && !tx.Now.Before(signals.InhibitedUntil(tx, s.String()))
	}
}

// TakeCell claims an available zone for the pressure in one of its cells, which a release as done then drains.
func TakeCell(tx *board.Tx, cell field.Cell, terms Terms) TakeResult {
	c := terms.row(tx)
	c.Token, c.Scope = tx.Next(), tx.Session.ScopeOf(cell.Zone)
	c.Signal, c.Others = cell.Signal, cell.Others(c.Agent, tx.Now).Strength
	r := grant(tx, []store.Claim{c})
	cell.Note = trace.Mask(cell.Note)
	r.Cell = &signals.Show(tx.Now, cell)[0]
	return r
}
