package board

import (
	"context"
	"math"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/store"
	"castellan/internal/text"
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

func (t *txn) showClaim(c store.Claim) Claim {
	shown := Claim{Zone: c.Scope.String(), Agent: c.Agent, Reason: text.Clip(c.Reason, shortNote), Lifetime: WhileProcess}
	switch {
	case c.Pinned:
		shown.Lifetime = WhileWake
	case c.Holder == "":
		shown.Lifetime, shown.ExpiresIn = UntilTTL, int(math.Ceil(c.Expires.Sub(t.Now).Seconds()))
	}
	if c.Checkout != t.checkout {
		shown.Worktree = t.machine.show(c.Checkout)
	}
	return shown
}

func (t *txn) showClaims(claims []store.Claim) []Claim {
	shown := make([]Claim, len(claims))
	for i, c := range claims {
		shown[i] = t.showClaim(c)
	}
	return shown
}

// lapses returns when a claim ends if nothing else happens, or the zero time.
func (t *txn) lapses(c store.Claim) time.Time {
	switch {
	case c.Pinned:
		return time.Time{}
	case c.Holder == "":
		return c.Expires
	}
	return c.Seen.Add(t.settings.Claims.Idle.Duration)
}

// lapsed reports whether a stored claim no longer binds anyone.
func (t *txn) lapsed(c store.Claim) bool {
	at := t.lapses(c)
	return !at.IsZero() && !t.Now.Before(at) || c.Holder != "" && !t.Alive(c.Holder)
}

// standing drops the lapsed claims from a list.
func (t *txn) standing(claims []store.Claim) []store.Claim {
	return slices.DeleteFunc(claims, t.lapsed)
}

// reap is standing for a write: what has lapsed is removed for good, so that no
// clock and no setting can bring it back beside its successor.
func (t *txn) reap(claims []store.Claim) []store.Claim {
	return slices.DeleteFunc(claims, func(c store.Claim) bool {
		if !t.lapsed(c) {
			return false
		}
		t.DeleteClaim(c.Token)
		return true
	})
}

// overlapping returns the stored claims that overlap a scope, lapsed or not.
func (t *txn) overlapping(s field.Scope) []store.Claim {
	return slices.DeleteFunc(t.ClaimsNear(s.Base), func(c store.Claim) bool { return !c.Scope.Overlaps(s) })
}

// against returns the claims that keep agent out of a scope.
func (t *txn) against(agent string, s field.Scope) []store.Claim {
	return slices.DeleteFunc(t.overlapping(s), func(c store.Claim) bool { return c.Agent == agent || t.lapsed(c) })
}

// claimsIn returns up to limit of the claims on a scope, and how many there are.
func (t *txn) claimsIn(s field.Scope, limit int) (claims []store.Claim, total int) {
	if s.Base != "" {
		claims = t.standing(t.overlapping(s))
		return claims[:min(limit, len(claims))], len(claims)
	}
	// Asking whether a holder lives is the costly part, so only the newest are asked.
	stored := t.CountClaims()
	total = stored
	for offset, size := 0, limit; offset < stored && len(claims) < limit; offset, size = offset+size, size*2 {
		page := t.NewestClaims(size, offset)
		total -= len(page)
		page = t.standing(page)
		total += len(page)
		claims = append(claims, page...)
	}
	return claims[:min(limit, len(claims))], total
}

// watchClaims makes the death of these claims' holders count as a change, and
// returns when the first would lapse by itself, or the zero time.
func (t *txn) watchClaims(claims []store.Claim) (first time.Time) {
	for _, c := range claims {
		if c.Holder != "" {
			t.db.Await(c.Holder)
		}
		if at := t.lapses(c); first.IsZero() || !at.IsZero() && at.Before(first) {
			first = at
		}
	}
	return first
}

// A holding is what this process has been granted for one agent.
type holding struct {
	tokens  map[int64]bool
	touched time.Time
}

// wallTime is the clock that claims idle by. The monotonic one stands still while a machine sleeps.
func wallTime() time.Time { return time.Now().Round(0) }

func (b *Board) remember(agent string, token int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.granted == nil {
		b.granted = map[string]*holding{}
	}
	if b.granted[agent] == nil {
		b.granted[agent] = &holding{map[int64]bool{}, wallTime()}
	}
	b.granted[agent].tokens[token] = true
}

// forget drops one token, or with 0 all of an agent's, and reports whether any was held.
func (b *Board) forget(agent string, token int64) (held bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name, h := range b.granted {
		if delete(h.tokens, token); len(h.tokens) == 0 || token == 0 && name == agent {
			delete(b.granted, name)
			held = true
		}
	}
	return held
}

// Touch takes a call as a sign of life from this process, so that the claims
// that it holds do not idle out. It writes only now and then.
func (b *Board) Touch(ctx context.Context, idle time.Duration) {
	var due []string
	b.mu.Lock()
	for agent, h := range b.granted {
		if time.Since(h.touched).Abs() > idle/100 {
			h.touched, due = wallTime(), append(due, agent)
		}
	}
	b.mu.Unlock()
	if len(due) == 0 {
		return
	}
	// If the store fails, so does the call that follows, and it says why.
	_ = b.do(ctx, store.Write, func(t *txn) error {
		for _, agent := range due {
			t.touch(agent)
		}
		return nil
	})
}

// touch records a sign of life from an agent. A claim that has lapsed stays lost.
func (t *txn) touch(agent string) {
	for _, c := range t.reap(t.ClaimsOf(agent)) {
		t.TouchClaim(c.Token)
	}
}
