package cli

import (
	"cmp"
	"slices"

	"castellan/internal/checkpoint"
	"castellan/internal/episode"
	"castellan/internal/text"
)

// summarizeTestEdits names the branch's tasks that edited tests. It warns of each that deleted one, or that the old tests fail on.
func (a *app) summarizeTestEdits(edits []episode.TestEdit) {
	var others []string
	var failureLog string
	for _, t := range edits {
		if t.FailureLog == "" && !slices.ContainsFunc(t.Tests, func(c checkpoint.Change) bool { return c.Status == "deleted" }) {
			others = append(others, text.Line(t.Task))
			continue
		}
		var files []string
		for _, c := range t.Tests {
			files = append(files, c.Status+" "+text.Line(c.Path))
		}
		a.say("warning: task %s (%.12s) %s", text.Line(t.Task), t.Commit, some(files, 5))
		failureLog = cmp.Or(failureLog, t.FailureLog)
	}
	if failureLog != "" {
		a.say("warning: the check passes only because tests were changed or deleted: review those tasks (%s)", text.Line(failureLog))
	}
	if len(others) > 0 {
		a.say("tests:   existing ones were edited by %s: %s", count(len(others), "task"), some(others, 10))
	}
}
