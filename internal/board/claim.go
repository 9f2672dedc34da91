package board

import (
	"cmp"
	"context"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/store"
	"castellan/internal/text"
)

// A Bid asks for zones, or for the hottest free zone of a signal.
type Bid struct {
	Agent   string
	Zones   []field.Scope
	Hottest string
	Allowed func(field.Scope) bool // which zones Hottest may choose
	Reason  string
	TTL     time.Duration // 0 ties the claim to this process
}

// A Grant is the answer to a bid.
type Grant struct {
	Granted   bool      `json:"granted"`
	Token     int64     `json:"token,omitzero" jsonschema:"releases the claim, from any process"`
	Zones     []string  `json:"zones"`
	Agent     string    `json:"agent" jsonschema:"the caller's name"`
	Lifetime  string    `json:"lifetime,omitzero" jsonschema:"process: until this server ends; ttl: until it expires; run: until the wake ends"`
	ExpiresIn int       `json:"expires_in_seconds,omitzero"`
	Cell      *Cell     `json:"cell,omitzero" jsonschema:"what hottest chose"`
	Handoffs  []Handoff `json:"handoffs,omitzero" jsonschema:"notes from earlier holders"`
	Conflicts []Claim   `json:"conflicts" jsonschema:"who holds what, if not granted"`
	Omitted   int       `json:"omitted,omitzero" jsonschema:"conflicts left out"`
}

// A Handoff is what a holder left for the next.
type Handoff struct {
	Zone  string `json:"zone"`
	Agent string `json:"agent"`
	Note  string `json:"note"`
}

// Claim takes all that the bid asks for, or nothing.
func (b *Board) Claim(ctx context.Context, bid Bid) (g Grant, err error) {
	db, err := b.shared(ctx)
	if err != nil {
		return g, err
	}
	c := store.Claim{Agent: bid.Agent, Host: b.machine.host(), Reason: bid.Reason}
	if bid.TTL == 0 {
		if c.Holder, err = db.Hold(ctx); err != nil {
			return g, err
		}
	}
	err = b.do(ctx, store.Write, func(t *txn) error {
		if bid.TTL > 0 {
			c.Expires = t.Now.Add(bid.TTL)
		}
		if bid.Hottest != "" {
			g = t.claimHottest(c, bid, b.ScopeOf)
		} else {
			g = t.claimZones(c, bid.Zones)
		}
		if g.Granted && g.Lifetime == WhileProcess {
			t.arrive(c)
		}
		return nil
	})
	if g.Agent = bid.Agent; err == nil && g.Granted && g.Lifetime != WhileWake {
		b.remember(bid.Agent, g.Token)
	}
	return g, err
}

// ScopeOf returns the scope of a cell's zone, which is never a glob.
func (b *Board) ScopeOf(zone string) field.Scope {
	return field.Scope{Base: zone, File: b.ws.Kind(zone) != field.Folder}
}

func (t *txn) claimZones(c store.Claim, zones []field.Scope) Grant {
	var conflicts, own []store.Claim
	for _, zone := range zones {
		for _, held := range t.reap(t.overlapping(zone)) {
			switch {
			case held.Agent != c.Agent:
				conflicts = append(conflicts, held)
			case held.Scope.String() == zone.String() || held.Pinned && held.Scope.Contains(zone):
				own = append(own, held)
			}
		}
	}
	if len(conflicts) > 0 {
		slices.SortFunc(conflicts, func(a, b store.Claim) int {
			return cmp.Or(cmp.Compare(a.Token, b.Token), cmp.Compare(a.Scope.String(), b.Scope.String()))
		})
		conflicts = slices.Compact(conflicts)
		shown, _ := fit(t.showClaims(conflicts), replyBytes)
		return Grant{Conflicts: shown, Omitted: len(conflicts) - len(shown)}
	}
	matches := map[int64]int{}
	for _, held := range own {
		if matches[held.Token]++; matches[held.Token] == len(zones) {
			return t.renew(t.Claim(held.Token), c)
		}
	}
	c.Token, c.At, c.Seen, c.Checkout = t.Next(), t.Now, t.Now, t.checkout
	rows := make([]store.Claim, len(zones))
	for i, zone := range zones {
		c.Scope = zone
		rows[i] = c
	}
	return t.grant(rows)
}

// renew gives a claim that its owner has asked for again the lifetime of the new request.
func (t *txn) renew(rows []store.Claim, again store.Claim) Grant {
	for i := range rows {
		if r := &rows[i]; !r.Pinned {
			r.Holder, r.Host, r.Expires, r.Seen, r.Checkout = again.Holder, again.Host, again.Expires, t.Now, t.checkout
			r.Reason = cmp.Or(again.Reason, r.Reason)
		}
		if i == 0 {
			t.DeleteClaim(rows[i].Token)
		}
	}
	return t.grant(rows)
}

func (t *txn) grant(rows []store.Claim) (g Grant) {
	for _, c := range rows {
		t.PutClaim(c)
		shown := t.showClaim(c)
		g = Grant{Granted: true, Token: c.Token, Zones: append(g.Zones, shown.Zone), Lifetime: shown.Lifetime, ExpiresIn: shown.ExpiresIn}
	}
	for _, cell := range t.handoffs(rows) {
		if cell.Note != "" {
			g.Handoffs = append(g.Handoffs, Handoff{cell.Zone, cell.Shares[0].Agent, text.Clip(cell.Note, replyBytes*2/3)})
		}
	}
	g.Handoffs, _ = fit(g.Handoffs, replyBytes*2/3)
	return g
}

// handoffs returns the handoff cells that overlap a claim, latest first.
func (t *txn) handoffs(rows []store.Claim) []field.Cell {
	cells, _ := t.strongest(field.Handoff, 0, everything)
	cells = slices.DeleteFunc(cells, func(cell field.Cell) bool {
		return !slices.ContainsFunc(rows, func(c store.Claim) bool {
			return field.Covers(cell.Zone, c.Scope.Base) || c.Scope.Covers(cell.Zone)
		})
	})
	slices.SortFunc(cells, func(a, b field.Cell) int { return cmp.Compare(b.Seq, a.Seq) })
	return cells
}

func (t *txn) claimHottest(c store.Claim, bid Bid, scopeOf func(string) field.Scope) Grant {
	tried := map[string]bool{}
	for limit := 8; ; limit *= 4 { // nearly always, one of the first few is free
		cells, _ := t.cells(Filter{Signal: bid.Hottest}, 0, limit)
		for _, cell := range cells {
			if tried[cell.Zone] {
				continue
			}
			tried[cell.Zone] = true
			if c.Scope = scopeOf(cell.Zone); bid.Allowed(c.Scope) && t.available(c.Scope) {
				return t.claimCell(c, cell)
			}
		}
		if len(cells) < limit {
			return Grant{}
		}
	}
}

// available reports whether a zone is neither claimed nor inhibited.
func (t *txn) available(s field.Scope) bool {
	return len(t.reap(t.overlapping(s))) == 0 && !t.Now.Before(t.cell(s.Base, field.Inhibition).InhibitsUntil(t.Now))
}

// claimCell claims a zone for the pressure in one of its cells.
func (t *txn) claimCell(c store.Claim, cell field.Cell) Grant {
	c.Token, c.At, c.Seen, c.Checkout = t.Next(), t.Now, t.Now, t.checkout
	c.Signal, c.Others = cell.Signal, cell.Others(c.Agent, t.Now).Strength
	g := t.grant([]store.Claim{c})
	g.Cell = new(showCell(cell, t.Now))
	return g
}

// Claims returns up to limit of the claims on a scope.
func (b *Board) Claims(ctx context.Context, s field.Scope, limit int) (claims []Claim, err error) {
	err = b.do(ctx, store.Read, func(t *txn) error {
		held, _ := t.claimsIn(s, limit)
		claims = t.showClaims(held)
		return nil
	})
	return claims, err
}
