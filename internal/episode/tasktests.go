package episode

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"castellan/internal/checkpoint"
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
		err = e.tryOldTests(interrupt, commits[0].Parent, tip)
	}
	if e.readMail(); err != nil {
		e.note("trouble", "cannot tell whether the branch passes with the tests as they were: %v", err)
	}
}

// tryOldTests runs the check on tip with the tests of base. One check serves for all tasks, so that none waits for it to land.
func (e *Engine) tryOldTests(ctx context.Context, base, tip string) error {
	changes, err := changesBetween(ctx, e.slots.repo.Repo, base, tip)
	var files []string
	for _, c := range changedTests(changes) {
		files = append(files, c.Path)
	}
	if err != nil || !slices.ContainsFunc(changes, func(c checkpoint.Change) bool { return isTest(c) && !isAdded(c) }) {
		return err
	}
	e.note("check", "tasks have changed tests, so the check runs once more, with the tests as they were")
	var r checkResult
	var putBack error
	err = e.withCommit(ctx, tip, func(slot *land.Slot) {
		if putBack = slot.PutBack(ctx, base, files); putBack == nil {
			r = e.runTimedCheck(ctx, slot, "old-tests")
		}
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
