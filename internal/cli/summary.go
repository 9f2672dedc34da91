package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"castellan/internal/checkpoint"
	"castellan/internal/episode"
	"castellan/internal/host"
	"castellan/internal/tasks"
	"castellan/internal/text"
	"castellan/internal/workspace"
)

// summarize says how a run ended, what it used and what it changed.
func (a *app) summarize(ws *workspace.Workspace, r *episode.Record) {
	a.say("%s%s", r.Status, when(r.Reason != "", ": "+r.Reason))
	used := fmt.Sprintf("%d of %d wakes", len(r.Wakes), r.Budget.MaxWakes)
	if calls, deposits := r.Instruments.Calls, r.Instruments.Deposits.Len(); calls+deposits > 0 {
		used += fmt.Sprintf(", %s and %s", count(calls, "tool call"), count(deposits, "deposit"))
	}
	if r.Status == episode.Live {
		used += " so far"
	} else if !r.Ended.IsZero() {
		used += " in " + r.Ended.Sub(r.Started).Round(10*time.Millisecond).String()
	}
	a.say("%s", used)
	a.summarizeUsage(r)
	a.summarizeOpenTasks(r.OpenTasks)
	if r.Changes != nil {
		a.summarizeChanges(r.GoalID, r.Changes)
	}
	a.summarizeTestEdits(r.TestEdits)
	for _, log := range r.Flaky {
		a.say("warning: the check is flaky: it failed, and then passed on the same commit (%s)", text.Line(log))
	}
	for _, commit := range r.Unmerged {
		a.say("kept:    git show %.12s  (an attempt that was not merged)", commit)
	}
	a.say("record:  %s", episode.Path(ws, r.GoalID))
	a.summarizeBranch(r)
	a.summarizeRest(ws, r)
}

// summarizeRest says how to go on with what a run has left.
func (a *app) summarizeRest(ws *workspace.Workspace, r *episode.Record) {
	var failed []string
	for _, t := range r.OpenTasks {
		if t.Status == tasks.Failed {
			failed = append(failed, t.ID)
		}
	}
	if len(failed) > 0 {
		a.say("reopen:  castellan tasks reopen %s", strings.Join(failed, " "))
	}
	if _, err := os.Stat(callPath(ws, r.GoalID)); err == nil && r.Status != episode.Met && r.Status != episode.Live {
		a.say("resume:  castellan episodes resume %s", r.GoalID)
	}
}

func (a *app) summarizeOpenTasks(open []episode.OpenTask) {
	if len(open) == 0 {
		return
	}
	const shown = 10
	a.say("still open:")
	for _, t := range open[:min(len(open), shown)] {
		a.say("  %s  %s: %s", t.ID, text.Clip(text.Line(t.Title), 60), text.Clip(text.Line(t.Why), 200))
	}
	if len(open) > shown {
		a.say("  and more: see `castellan tasks`")
	}
}

func (a *app) summarizeUsage(r *episode.Record) {
	used := usageWords(r.Usage)
	if used == "" {
		return
	}
	silent := 0
	for _, w := range r.Wakes {
		if (w.Conversation != "" || w.Partial) && w.Cost == nil {
			silent++
		}
	}
	if (r.Cost != nil || r.Partial) && silent > 0 {
		used += fmt.Sprintf("; no cost was reported for %s", count(silent, "wake"))
	}
	a.say("%s", used)
}

// usageWords returns "" if nothing was reported.
func usageWords(u host.Usage) string {
	var parts []string
	if u.Partial {
		parts = append(parts, "at least "+text.Dollars(u.Dollars()))
	} else if u.Cost != nil {
		parts = append(parts, text.Dollars(*u.Cost))
	}
	if t := u.Tokens; t != (host.Tokens{}) {
		parts = append(parts, fmt.Sprintf("%d tokens in (%d cached), %d out", t.Input, t.Cached, t.Output))
	}
	return strings.Join(parts, ", ")
}

func (a *app) summarizeChanges(id string, c *episode.Changes) {
	a.say("%s changed", count(len(c.Files), "file"))
	a.listChanges(c.Files, 40)
	for _, f := range c.Tests {
		a.say("warning: a test was %s: %s", f.Status, text.Line(f.Path))
	}
	for _, f := range slices.Concat(c.Files, c.Foreign) {
		if f.Lost && (f.Status == "deleted" || slices.Contains(c.Files, f)) {
			a.say("warning: %s was %s, and had not been saved", text.Line(f.Path), f.Status)
		}
	}
	if len(c.Foreign) > 0 {
		var files []string
		for _, f := range c.Foreign {
			files = append(files, fmt.Sprintf("%s (%s)", text.Line(f.Path), f.Status))
		}
		a.say("changed meanwhile, but not by a worker: %s", some(files, 10))
	}
	for _, file := range slices.Sorted(maps.Keys(c.Unstaged)) {
		a.say("warning: what was staged of %s has left the index; `git show %.12s` prints it", text.Line(file), c.Unstaged[file])
	}
	if c.HeadWas != "" {
		a.say("warning: HEAD has moved from %.12s, and undo moves no branch", c.HeadWas)
	}
	for _, clash := range c.Clashes {
		a.say("not in the checkout, because of %s: %s", text.Line(clash.Path), clash.Why)
	}
	switch {
	case c.Ref != "":
		a.say("compare: %s", c.Compare)
	case len(c.Clashes) > 0:
		a.say("compare: %s\napply:   castellan episodes apply %s", c.Compare, id)
	case len(c.Files) > 0:
		a.say("compare: %s\nundo:    %s", c.Compare, c.Restore)
	}
}

func (a *app) listChanges(files []checkpoint.Change, most int) {
	for _, f := range files[:min(len(files), most)] {
		a.say("  %-8s  %s%s", f.Status, text.Line(f.Path), when(f.Ignored, " (ignored)"))
	}
	if len(files) > most {
		a.say("  and %d more, in the record", len(files)-most)
	}
}
