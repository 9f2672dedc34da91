package board

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"castellan/field"
	"castellan/internal/store"
)

// What a conversation should know before it acts.

// inboxZone is followed by an agent's name to make the zone for notes to it.
const inboxZone = "agent/"

// A Standing says how far another's claim binds a conversation.
type Standing int

// The standings. Only a Binding claim keeps an edit out.
const (
	Binding   Standing = iota
	Resting            // its holder's turn has ended
	Elsewhere          // it was made in another worktree
	Unsure             // it may be the conversation's own
)

// A Hold is a claim that is not known to be the conversation's own.
type Hold struct {
	Claim
	Standing Standing
}

// Holds returns others' claims on a file.
func (c *Conversation) Holds(zone string) (holds []Hold) {
	for _, claim := range c.t.standing(c.t.overlapping(field.Scope{Base: zone, File: true})) {
		holders := c.t.holders(claim)
		own, sure := c.owns(claim, holders)
		if own && sure {
			continue
		}
		h := Hold{Claim: c.t.showClaim(claim)}
		if len(holders) == 1 && !claim.Pinned && c.is(claim.Agent) { // the name is shared, and would mislead
			h.Agent = holders[0].Agent
		}
		switch {
		case claim.Checkout != c.t.checkout:
			h.Standing = Elsewhere
		case !sure:
			h.Standing = Unsure
		case claim.Holder != "" && !claim.Pinned && c.t.resting(claim, holders):
			h.Standing = Resting
		}
		holds = append(holds, h)
	}
	return holds
}

// owns judges whether a claim is the conversation's, from the best evidence to the weakest.
func (c *Conversation) owns(claim store.Claim, holders []store.Conversation) (own, sure bool) {
	switch {
	case claim.Pinned: // a run's host may be the very conversation that started it
		return claim.Agent == c.row.Agent, true
	case c.declared && c.is(claim.Agent):
		return true, true
	case len(holders) > 0:
		own = slices.ContainsFunc(holders, func(h store.Conversation) bool { return h.ID == c.row.ID })
		// A name proves nothing once another has used it too, or may have had it from a server that both share.
		doubtful := slices.ContainsFunc(holders, func(h store.Conversation) bool {
			return h.ID != c.row.ID && (own || h.Host == c.row.Host && h.Server != "" && !h.Private)
		})
		return own, !doubtful || len(c.t.ConversationsTiedTo(claim.Token)) > 0
	case c.is(claim.Agent):
		return true, true
	case c.declared || claim.Host != c.row.Host && c.row.Host != "":
		return false, true
	}
	only, ok := c.t.onlyConversation(c.row.Host)
	return true, ok && only.ID == c.row.ID
}

// resting reports whether every conversation that a claim could belong to has ended its turn.
func (t *txn) resting(claim store.Claim, holders []store.Conversation) bool {
	if len(holders) == 0 && claim.Host != "" {
		holders = open(t.ConversationsIn(claim.Host))
	}
	return len(holders) > 0 && !slices.ContainsFunc(holders, func(h store.Conversation) bool {
		return h.State != Idle || claim.At.After(h.At)
	})
}

// Edits returns others' latest edits of a file in this checkout, latest first.
func (c *Conversation) Edits(zone string, within time.Duration) []field.Share {
	return slices.DeleteFunc(slices.Clone(c.t.cell(zone, field.Editing).Shares), func(s field.Share) bool {
		return c.is(s.Agent) || s.Checkout != c.t.checkout || c.t.Now.Sub(s.At) > within
	})
}

// A Note is something that an agent has written down.
type Note struct {
	Zone  string
	Title string // a signal, or a memory's key
	Agent string
	Text  string
	At    time.Time
	Stale bool // a file that it cites has changed
}

func noteOf(cell field.Cell) Note {
	return Note{Zone: cell.Zone, Title: cell.Signal, Agent: cell.Shares[0].Agent, Text: cell.Note, At: cell.At}
}

func (c *Conversation) recall(id int) Note {
	n, _ := c.t.NoteByID(id)
	return Note{Title: n.Key, Agent: n.Agent, Text: n.Text, At: n.At, Stale: len(c.b.changed(n.Files)) > 0}
}

// Notes returns the latest of what others have noted on a file, in the field or in memory.
func (c *Conversation) Notes(zone string, limit int) (notes []Note) {
	ids := c.t.notesIn(field.Scope{Base: zone, File: true})
	for _, id := range ids[:min(limit, len(ids))] {
		if n := c.recall(id); !c.is(n.Agent) {
			notes = append(notes, n)
		}
	}
	for _, cell := range c.t.among(c.t.CellsAt(zone), Filter{Scope: field.Scope{Base: zone}}, worthTelling) {
		if cell.Zone == zone && cell.Note != "" && !c.is(cell.Shares[0].Agent) {
			notes = append(notes, noteOf(cell))
		}
	}
	slices.SortFunc(notes, func(a, b Note) int { return b.At.Compare(a.At) })
	return notes[:min(limit, len(notes))]
}

// worthTelling is the strength below which a cell is not brought up unasked.
const worthTelling = 0.1

// Told returns what the conversation has heard of a subject.
func (c *Conversation) Told(subject string) store.Told { return c.t.Told(c.row.ID, subject) }

// Tell records that the conversation hears, at this event, the news of a subject up to a point.
func (c *Conversation) Tell(subject string, upto int64, event string) {
	c.t.PutTold(c.row.ID, subject, upto, event)
}

// post keeps a note that is addressed to an agent.
func (t *txn) post(d field.Deposit) {
	if d.Note != "" && strings.HasPrefix(d.Zone, inboxZone) {
		t.Post(d)
	}
}

// Mail takes the oldest notes to the conversation: at least one, and as many as room holds.
func (c *Conversation) Mail(room int) (notes []Note) {
	const page = 20
	var waiting []field.Deposit
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.names))) {
		waiting = append(waiting, c.t.Inbox(inboxZone+name, page)...)
	}
	slices.SortFunc(waiting, func(a, b field.Deposit) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, d := range waiting {
		if room -= len(d.Agent) + len(d.Note); room < 0 && len(notes) > 0 {
			break
		}
		c.t.Deliver(d)
		notes = append(notes, Note{Zone: d.Zone, Agent: d.Agent, Text: d.Note, At: d.At})
	}
	return notes
}

// A Briefing is the workspace at a glance.
type Briefing struct {
	Agents   []Agent
	Claims   []Claim
	Hot      []Cell
	Handoffs []Note
	Notes    []Note
}

// Forget records that the conversation is about to lose its context.
func (c *Conversation) Forget() {
	c.row.Unbriefed = true
	c.t.PutConversation(c.row)
}

// Unbriefed reports whether the conversation has lost its context since its last briefing.
func (c *Conversation) Unbriefed() bool { return c.row.Unbriefed }

// Brief returns up to limit of each thing that a conversation should start out knowing.
func (c *Conversation) Brief(limit int) (b Briefing) {
	t := c.t
	if c.row.Unbriefed {
		c.row.Unbriefed = false
		t.PutConversation(c.row)
	}
	for _, a := range t.Agents(t.Now.Add(-t.settings.Claims.Idle.Duration)) {
		if len(b.Agents) == limit {
			break
		}
		if seen := t.showAgent(a); seen.State != Dead && !c.is(a.Name) {
			b.Agents = append(b.Agents, seen)
		}
	}
	claims, _ := t.claimsIn(field.Scope{}, limit)
	b.Claims = t.showClaims(claims)
	hot, _ := t.cells(Filter{}, worthTelling, 4*limit)
	hot = slices.DeleteFunc(hot, func(cell field.Cell) bool {
		return cell.Signal == field.Handoff || strings.HasPrefix(cell.Zone, inboxZone) && len(t.ConversationsNamed(cell.Zone[len(inboxZone):])) > 0
	})
	b.Hot = showCells(hot[:min(limit, len(hot))], t.Now)
	handoffs, _ := t.cells(Filter{Signal: field.Handoff}, 0, limit)
	for _, cell := range handoffs {
		b.Handoffs = append(b.Handoffs, noteOf(cell))
	}
	for _, id := range t.NewestNotes(limit) {
		if n := c.recall(id); !n.Stale {
			b.Notes = append(b.Notes, n)
		}
	}
	return b
}
