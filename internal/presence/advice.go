package presence

import (
	"slices"
	"strings"

	"castellan/field"
	"castellan/internal/claims"
	"castellan/internal/memory"
	"castellan/internal/signals"
	"castellan/internal/store"
	"castellan/internal/tasks"
)

// What a conversation is told: its briefing, its mail, and the record of what it has heard.

// worthTelling is the strength below which a cell is not brought up unasked.
const worthTelling = 0.1

// Told returns what the conversation has heard of a subject.
func (c *Conversation) Told(subject string) store.Told { return c.tx.Told(c.row.ID, subject) }

// Tell records that the conversation hears, at this event, the news of a subject up to a point.
func (c *Conversation) Tell(subject string, upto int64, event string) {
	c.tx.PutTold(c.row.ID, subject, upto, event)
}

// Mail takes the oldest notes to the conversation: at least one, and as many as room holds.
func (c *Conversation) Mail(room int) (notes []Note) {
	for _, d := range signals.TakeMail(c.tx, c.names, room) {
		notes = append(notes, Note{Zone: d.Zone, Agent: d.Agent, Text: d.Note, At: d.At})
	}
	return notes
}

// A Briefing is the workspace at a glance.
type Briefing struct {
	OwnTasks, NextTasks []tasks.Task
	Agents              []Agent
	Claims              []claims.Claim
	Hot                 []signals.Cell
	Handoffs            []Note
	Notes               []Note
	Pinned              []Note
	MorePinned          int
}

// LoseContext records that the conversation is about to be compacted.
func (c *Conversation) LoseContext() {
	c.ForgetNotes()
	c.row.Unbriefed = true
	c.tx.PutConversation(c.row)
}

// Unbriefed reports whether the conversation has lost its context since its last briefing.
func (c *Conversation) Unbriefed() bool { return c.row.Unbriefed }

// Brief returns up to limit of each thing that a conversation should start out knowing.
// Notes on the files that it is changing come before the newest.
func (c *Conversation) Brief(limit int, changing []string) (b Briefing) {
	tx := c.tx
	if c.row.Unbriefed {
		c.row.Unbriefed = false
		tx.PutConversation(c.row)
	}
	for _, a := range heardLately(tx) {
		if len(b.Agents) == limit {
			break
		}
		if seen := showAgent(tx, a); seen.State != Dead && !c.is(a.Name) {
			b.Agents = append(b.Agents, seen)
		}
	}
	b.OwnTasks, b.NextTasks = tasks.ForBriefing(tx, c.names)
	held, _ := claims.List(tx, field.Scope{}, limit)
	b.Claims = claims.Show(tx, held...)
	hot, _ := signals.Read(tx, signals.Filter{Least: worthTelling}, 4*limit)
	hot = slices.DeleteFunc(hot, func(cell field.Cell) bool {
		return cell.Signal == field.Handoff || cell.Signal == field.Task || strings.HasPrefix(cell.Zone, signals.MailZone) && len(tx.ConversationsNamed(cell.Zone[len(signals.MailZone):])) > 0
	})
	b.Hot = signals.Show(tx.Now, hot[:min(limit, len(hot))]...)
	handoffs, _ := signals.Read(tx, signals.Filter{Signal: field.Handoff}, limit)
	for _, cell := range handoffs {
		b.Handoffs = append(b.Handoffs, noteOf(cell))
	}
	pinned, more := memory.Pinned(tx)
	b.Pinned, b.MorePinned = remembered(pinned...), more
	b.Notes = remembered(memory.ForBriefing(tx, changing, limit)...)
	return b
}
