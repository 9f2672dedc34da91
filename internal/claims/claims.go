// Package claims keeps agents out of each other's zones: who holds what, for how long, and what a release leaves behind.
package claims

import (
	"math"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/reply"
	"castellan/internal/store"
	"castellan/trace"
)

// How long a claim lives.
const (
	WhileProcess = "process"
	UntilTTL     = "ttl"
	WhileWake    = "run"
)

// A Claim is one claimed zone as replies show it.
type Claim struct {
	Zone      string `json:"zone"`
	Agent     string `json:"agent"`
	Reason    string `json:"reason,omitzero"`
	Lifetime  string `json:"lifetime" jsonschema:"process, ttl or run"`
	ExpiresIn int    `json:"expires_in_seconds,omitzero"`
	Worktree  string `json:"worktree,omitzero" jsonschema:"where it was made, if not in this checkout"`
}

// Show returns claimed zones as replies show them.
func Show(tx *board.Tx, rows ...store.Claim) []Claim {
	shown := make([]Claim, len(rows))
	for i, c := range rows {
		s := Claim{Zone: c.Scope.String(), Agent: c.Agent, Reason: trace.Excerpt(c.Reason, reply.Short), Lifetime: WhileProcess}
		switch {
		case c.Pinned:
			s.Lifetime = WhileWake
		case c.Holder == "":
			s.Lifetime, s.ExpiresIn = UntilTTL, int(math.Ceil(c.Expires.Sub(tx.Now).Seconds()))
		}
		if !tx.Here(c.Checkout) {
			s.Worktree = tx.Local(c.Checkout)
		}
		shown[i] = s
	}
	return shown
}

// lapses returns when a claim ends if nothing else happens, or the zero time.
func lapses(tx *board.Tx, c store.Claim) time.Time {
	switch {
	case c.Pinned:
		return time.Time{}
	case c.Holder == "":
		return c.Expires
	}
	return c.Seen.Add(tx.Settings.Claims.Idle.Duration)
}

// lapsed reports whether a stored claim no longer binds anyone.
func lapsed(tx *board.Tx, c store.Claim) bool {
	at := lapses(tx, c)
	return !at.IsZero() && !tx.Now.Before(at) || c.Holder != "" && !tx.Alive(c.Holder)
}

func expectHolders(tx *board.Tx, rows []store.Claim) {
	holders := make([]string, len(rows))
	for i, c := range rows {
		holders[i] = c.Holder
	}
	tx.ExpectHolders(holders...)
}

// standing drops the lapsed claims from a list.
func standing(tx *board.Tx, rows []store.Claim) []store.Claim {
	expectHolders(tx, rows)
	return slices.DeleteFunc(rows, func(c store.Claim) bool { return lapsed(tx, c) })
}

// reap is standing for a write: what has lapsed is removed for good, so that no
// clock and no setting can bring it back beside its successor.
func reap(tx *board.Tx, rows []store.Claim) []store.Claim {
	expectHolders(tx, rows)
	return slices.DeleteFunc(rows, func(c store.Claim) bool {
		if !lapsed(tx, c) {
			return false
		}
		tx.DeleteClaim(c.Token)
		return true
	})
}

// overlapping returns the stored claims that overlap any of the scopes, lapsed or not, oldest first.
func overlapping(tx *board.Tx, scopes ...field.Scope) []store.Claim {
	bases := make([]string, len(scopes))
	for i, s := range scopes {
		bases[i] = field.Unaccented(s.Base)
	}
	overlaps := field.AnyOverlaps(scopes)
	return slices.DeleteFunc(tx.ClaimsNear(bases...), func(c store.Claim) bool { return !overlaps(c.Scope) })
}

func scopesOf(rows []store.Claim) []field.Scope {
	scopes := make([]field.Scope, len(rows))
	for i, c := range rows {
		scopes[i] = c.Scope
	}
	return scopes
}

// The reads below return only claims that stand, with a row for each zone.

// On returns the claims that overlap a scope.
func On(tx *board.Tx, s field.Scope) []store.Claim { return standing(tx, overlapping(tx, s)) }

// Of returns an agent's claims, oldest first.
func Of(tx *board.Tx, agent string) []store.Claim { return standing(tx, tx.ClaimsOf(agent)) }

// ByToken returns the claims with these tokens.
func ByToken(tx *board.Tx, tokens ...int64) []store.Claim { return standing(tx, tx.Claim(tokens...)) }

// Where returns, of all claims, those that keep picks. Only their holders are asked whether they live, which is the costly part.
func Where(tx *board.Tx, keep func(store.Claim) bool) []store.Claim {
	return standing(tx, slices.DeleteFunc(tx.ClaimsNear(field.Top), func(c store.Claim) bool { return !keep(c) }))
}

// List returns up to limit of the claims on a scope, and how many there are. The zero scope gives the newest of all.
func List(tx *board.Tx, s field.Scope, limit int) (rows []store.Claim, total int) {
	if s.Base != "" {
		rows = On(tx, s)
		return rows[:min(limit, len(rows))], len(rows)
	}
	// Only the pages that are shown are checked, so the total may count older claims that have lapsed.
	stored := tx.CountClaims()
	total = stored
	for offset, size := 0, limit; offset < stored && len(rows) < limit; offset, size = offset+size, size*2 {
		page := tx.NewestClaims(size, offset)
		total -= len(page)
		page = standing(tx, page)
		total += len(page)
		rows = append(rows, page...)
	}
	return rows[:min(limit, len(rows))], total
}

// Watch makes the death of these claims' holders count as a change, and
// returns when the first would lapse by itself, or the zero time.
func Watch(tx *board.Tx, rows []store.Claim) (first time.Time) {
	for _, c := range rows {
		if c.Holder != "" {
			tx.Await(c.Holder)
		}
		if at := lapses(tx, c); first.IsZero() || !at.IsZero() && at.Before(first) {
			first = at
		}
	}
	return first
}

// Touch records a sign of life from an agent, so that its claims do not idle out. One that has lapsed stays lost.
func Touch(tx *board.Tx, agent string) {
	for _, c := range reap(tx, tx.ClaimsOf(agent)) {
		tx.TouchClaim(c.Token)
	}
}

// Move records that a claim is for work in the session's checkout.
func Move(tx *board.Tx, token int64) { tx.MoveClaim(token, tx.Checkout) }
