package presence

import (
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/claims"
	"castellan/internal/signals"
	"castellan/internal/store"
)

// Who else is at work beside a conversation, and what they have edited.

// Alone reports whether no other agent has been heard of lately, or holds a claim.
func (c *Conversation) Alone() bool {
	return !slices.ContainsFunc(heardLately(c.tx), func(a store.Agent) bool {
		return !c.is(a.Name) && showAgent(c.tx, a).State != Dead
	}) && len(claims.Where(c.tx, func(claim store.Claim) bool { return !c.is(claim.Agent) })) == 0
}

// Ended reports whether an agent is known to have ended.
func (c *Conversation) Ended(name string) bool {
	if a, ok := c.tx.Agent(name); ok {
		return showAgent(c.tx, a).State == Dead
	}
	named := c.tx.ConversationsNamed(name)
	return len(named) > 0 && len(open(named)) == 0
}

// EditedByOthers returns the files that others have marked as edited in this checkout.
func (c *Conversation) EditedByOthers() (zones []string) {
	cells, _ := signals.Read(c.tx, signals.Filter{Signal: field.Editing}, signals.All)
	for _, cell := range cells {
		if slices.ContainsFunc(cell.Shares, func(s field.Share) bool { return !slices.Contains(c.Names(), s.Agent) && c.tx.Here(s.Checkout) }) {
			zones = append(zones, cell.Zone)
		}
	}
	return zones
}

// PastEdits returns, by file, the latest edit by another in this checkout that the history has. That outlasts the marks.
func (c *Conversation) PastEdits() map[string]field.Deposit {
	latest, here, names := map[string]field.Deposit{}, map[string]bool{}, c.Names()
	for _, d := range c.tx.LatestDepositsOf(field.Editing) {
		if _, known := here[d.Checkout]; !known {
			here[d.Checkout] = c.tx.Here(d.Checkout)
		}
		if here[d.Checkout] && !slices.Contains(names, d.Agent) && d.Seq > latest[d.Zone].Seq {
			latest[d.Zone] = d
		}
	}
	return latest
}

// Edits returns others' latest edits of a file in this checkout, latest first.
func (c *Conversation) Edits(zone string, within time.Duration) []field.Share {
	cell := signals.At(c.tx, zone, field.Editing)
	return slices.DeleteFunc(slices.Clone(cell.Shares), func(s field.Share) bool {
		return cell.Faded(c.tx.Now) || c.is(s.Agent) || slices.Contains(c.parents, s.Agent) || !c.tx.Here(s.Checkout) || c.tx.Now.Sub(s.At) > within
	})
}
