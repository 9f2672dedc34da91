package editor

import (
	"slices"
	"strings"
	"time"

	"castellan/internal/board"
)

const (
	recentEdit = 10 * time.Minute
	// echo is how long after one hook another, from a second settings file, is taken for the same event.
	echo = 5 * time.Second
	// Hosts cut or spill a hook's text at about 10,000 characters.
	adviceBytes = 3000
	mailBytes   = 4000
)

// advise is the logic that all hosts share. The zones are the files that the event edits.
func advise(c *board.Conversation, e event, zones []string) (v verdict) {
	switch {
	case e.moment == compacting:
		c.Forget()
	case e.moment == beforeTool && e.tool != "":
		c.Expect(e.tool, e.args)
	case e.moment == afterTool && e.tool != "":
		c.Settle(e.tool, e.args)
	}
	if e.token != 0 {
		c.Tie(e.token, e.tool != "")
	}
	var parts []string
	if e.canTell && (c.Unbriefed() || e.moment == started && !echoed(c, e)) {
		parts = append(parts, briefing(c.Name(), c.Brief(briefItems), c.Now()))
	}
	// A host that takes no context before an edit gets the warnings after it.
	if e.moment == beforeTool || !e.tellsBeforeEdit {
		var lines []string
		lines, v.deny = aboutFiles(c, e, zones)
		parts = append(parts, fitLines(lines, adviceBytes))
	}
	if e.canTell {
		for _, note := range c.Mail(mailBytes) {
			parts = append(parts, sayMail(note, c.Now()))
		}
	}
	v.text = strings.TrimSpace(strings.Join(parts, "\n"))
	return v
}

// echoed reports whether a hook from another host's settings has just answered this start.
func echoed(c *board.Conversation, e event) bool {
	if last := c.Told("start"); last.Event != e.via && c.Now().Sub(last.At) < echo {
		return true
	}
	c.Tell("start", 0, e.via)
	return false
}

// aboutFiles returns what the model should hear of the files that it edits, and whether to deny the edit.
func aboutFiles(c *board.Conversation, e event, zones []string) (lines []string, deny bool) {
	var warnings, claimed []string
	for _, zone := range zones {
		for _, hold := range c.Holds(zone) {
			if hold.Standing == board.Binding && e.moment == beforeTool {
				lines, claimed = append(lines, sayDenied(zone, hold)), append(claimed, zone)
			} else {
				warnings = append(warnings, sayClaimed(zone, hold))
			}
		}
	}
	if len(lines) > 0 {
		for _, zone := range slices.Compact(claimed) {
			lines = append(lines, aboutNotes(c, e, zone, true)...)
		}
		return lines, true
	}
	for _, zone := range zones {
		edits := c.Edits(zone, recentEdit)
		edited := len(edits) > 0 && isNews(c, e, "edit "+zone, edits[0].Seq)
		if edited {
			lines, deny = append(lines, sayEdited(zone, edits, c.Now())), !e.canTell
		}
		if edited || e.canTell {
			lines = append(lines, aboutNotes(c, e, zone, edited)...)
		}
	}
	if deny {
		return slices.Insert(lines, 0, sayRetry), true
	}
	if e.canTell && len(warnings) > 0 && (e.id == "" || c.Told("claims").Event != e.id) {
		c.Tell("claims", 0, e.id)
		lines = append(warnings, lines...)
	}
	return lines, false
}

// aboutNotes returns the notes on a file: all of them, or else the fresh ones not yet told.
func aboutNotes(c *board.Conversation, e event, zone string, all bool) (lines []string) {
	for _, n := range c.Notes(zone, fileNotes) {
		if news := isNews(c, e, "note "+n.Zone+"\n"+n.Title, n.At.UnixNano()); all || news && !n.Stale {
			lines = append(lines, sayNote(zone, n, c.Now()))
		}
	}
	return lines
}

// isNews reports whether to tell of a subject, and records that it was told. When a
// denial fires twice both hooks must deny, or the host may go with the one that did not.
func isNews(c *board.Conversation, e event, subject string, upto int64) bool {
	if told := c.Told(subject); told.Upto >= upto {
		return !e.canTell && e.id != "" && told.Event == e.id
	}
	c.Tell(subject, upto, e.id)
	return true
}
