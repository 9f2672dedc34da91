package episode

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"castellan/internal/checkpoint"
	"castellan/internal/git"
	"castellan/internal/land"
)

// A task may rightly change tests, so nothing here keeps one from landing. It tells whoever merges the branch where to look.

// A TestEdit is a task on the branch, not yet merged, that changed or deleted tests which were there before it.
type TestEdit struct {
	Landed
	Tests []checkpoint.Change `json:"tests"`
	// FailureLog is set if the check fails with the tests as they were before the branch's tasks, and this task may be why.
	FailureLog string `json:"old_tests_failure_log,omitzero"`
}

// reportTestEdits records the tasks that edited tests, and whether the branch passes without those edits.
// The end of interrupt stops that check. The queue must have stopped.
func (e *Engine) reportTestEdits(ctx, interrupt context.Context) {
	l := e.slots
	if len(e.record.Landed)+e.record.LandedBefore == 0 {
		return
	}
	tip := l.queue.Green
	commits, err := l.repo.TaskCommits(ctx, tip, l.head)
	for _, c := range commits {
		if tests := slices.DeleteFunc(changedTests(changesOf(c.Edits)), isAdded); len(tests) > 0 {
			e.record.TestEdits = append(e.record.TestEdits, TestEdit{Landed: Landed{c.Task, c.Commit}, Tests: tests})
		}
	}
	interrupt, cancel := context.WithDeadline(interrupt, e.began.Add(e.timeout))
	defer cancel()
	if len(e.record.TestEdits) > 0 && l.check != "" && !e.AllowTestEdits && interrupt.Err() == nil {
		err = e.tryOldTests(interrupt, commits, tip)
	}
	if e.readMail(); err != nil {
		e.note("trouble", "cannot tell whether the branch passes with the tests as they were: %v", err)
	}
}

// oldTests returns the tests that differ at tip from how the first task to touch each found it, by that task's parent commit.
// So what was merged into the branch between tasks stays. edited is false if they are all new.
func (e *Engine) oldTests(ctx context.Context, commits []land.TaskCommit, tip string) (tests map[string][]string, edited bool, _ error) {
	var spans []git.Span
	since := map[string]git.Span{}
	for _, commit := range commits {
		span := git.Span{From: commit.Parent, To: tip}
		for _, c := range changedTests(changesOf(commit.Edits)) {
			if _, seen := since[c.Path]; !seen {
				since[c.Path], spans = span, append(spans, span)
			}
		}
	}
	diffs, err := e.slots.repo.Diffs(ctx, slices.Compact(spans), nil)
	tests = map[string][]string{}
	for path, span := range since {
		if edit, differs := diffs[span][path]; differs {
			tests[span.From], edited = append(tests[span.From], path), edited || edit.From != ""
		}
	}
	return tests, edited, err
}

// tryOldTests runs the check on tip with the tests as the tasks found them. One check serves for all, so that none waits for it to land.
func (e *Engine) tryOldTests(ctx context.Context, commits []land.TaskCommit, tip string) error {
	tests, edited, err := e.oldTests(ctx, commits, tip)
	if err != nil || !edited {
		return err
	}
	e.note("check", "tasks have changed tests, so the check runs once more, with the tests as they were")
	var r checkResult
	var putBack error
	err = e.withCommit(ctx, tip, func(slot *land.Slot) {
		for commit, files := range tests {
			if putBack = slot.PutBack(ctx, commit, files); putBack != nil {
				return
			}
		}
		r = e.runTimedCheck(ctx, slot, "old-tests")
	})
	if err = cmp.Or(err, putBack); err != nil || r.code == 0 {
		return err
	}
	blamed := blamedFiles(r)
	isBlamed := func(t TestEdit) bool {
		return slices.ContainsFunc(t.Tests, func(c checkpoint.Change) bool { return slices.Contains(blamed, c.Path) })
	}
	known := slices.ContainsFunc(e.record.TestEdits, isBlamed)
	for i, t := range e.record.TestEdits {
		if !known || isBlamed(t) {
			e.record.TestEdits[i].FailureLog = r.log
		}
	}
	return nil
}

// changedTests returns the changes that are to tests, by path.
func changedTests(changes []checkpoint.Change) []checkpoint.Change {
	tests := slices.DeleteFunc(slices.Clone(changes), func(c checkpoint.Change) bool { return !isTest(c) })
	slices.SortFunc(tests, func(a, b checkpoint.Change) int { return strings.Compare(a.Path, b.Path) })
	return tests
}

func isAdded(c checkpoint.Change) bool { return c.Status == "added" }
