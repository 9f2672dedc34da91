package episode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"castellan/internal/checkpoint"
	"castellan/internal/culprit"
	"castellan/internal/git"
	"castellan/internal/land"
	"castellan/internal/text"
	"castellan/trace"
)

// Checks and setups in slots. Only checkBase runs on the loop.

// A setupError is a failure of the setup command.
type setupError struct{ checkResult }

func (e setupError) Error() string {
	return fmt.Sprintf("the setup command under [land] failed: %s (%s)", cmp.Or(lastLine(e.output), e.String()), e.log)
}

// ignoreSetup drops a failure of the setup command, for a change that the check is yet to judge.
func ignoreSetup(err error) error {
	if _, ok := errors.AsType[setupError](err); ok {
		return nil
	}
	return err
}

func (e *Engine) runInSlotShell(ctx context.Context, slot *land.Slot, command, kind string) checkResult {
	return e.runShell(ctx, command, slot.Dir, fmt.Sprintf("%s-%d.log", kind, e.slots.logs.Add(1)), slot.Env()...)
}

func (e *Engine) setUp(ctx context.Context, slot *land.Slot, command string) error {
	e.post(func() { e.note("setup", "setting up slot %d: %s", slot.N, command) })
	if r := e.runInSlotShell(ctx, slot, command, "setup"); r.code != 0 || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), error(setupError{r}))
	}
	return nil
}

// withCommit calls f with a slot for checks that holds a commit.
func (e *Engine) withCommit(ctx context.Context, commit string, f func(*land.Slot)) error {
	slot, err := e.slots.pool.Take(land.ForChecks, 0)
	if err != nil {
		return err
	}
	defer slot.Release()
	if err := slot.Reset(ctx, commit); err != nil {
		return err
	}
	f(slot)
	return context.Cause(ctx)
}

// runTimedCheck runs the check that changes must pass, with a log of this kind.
func (e *Engine) runTimedCheck(ctx context.Context, slot *land.Slot, kind string) checkResult {
	timed, cancel := context.WithTimeout(ctx, e.slots.checkTime) // or one endless test would hold up every change
	defer cancel()
	r := e.runInSlotShell(timed, slot, e.slots.check, kind)
	if ctx.Err() != nil {
		return r
	}
	if r.stopped != nil {
		r.code, r.output = -1, fmt.Sprintf("%s\nit was stopped after %s, the check_timeout under [land]", r.output, short(e.slots.checkTime))
	}
	if r.code != 0 {
		r.findings = culprit.Ordered(r.output, slot.Dir)
	}
	return r
}

// checkIn checks the commit that a slot holds, and puts that in the record.
func (e *Engine) checkIn(ctx context.Context, slot *land.Slot, commit string) checkResult {
	r := e.runTimedCheck(ctx, slot, "queue")
	if ctx.Err() != nil {
		return r
	}
	e.post(func() {
		e.record.Checks = append(e.record.Checks, Check{Tick: e.record.Ticks, Passed: r.code == 0, Exit: r.code, Millis: r.took.Milliseconds(), Commit: commit, Log: r.log})
		e.note("check", "the check %s on %.12s (%s)", map[bool]string{true: "passes", false: "fails"}[r.code == 0], commit, short(r.took))
	})
	return r
}

// checkCommit is the queue's check. A change that breaks the setup fails it.
func (e *Engine) checkCommit(ctx context.Context, commit string) (land.CheckResult, error) {
	var r checkResult
	err := e.withCommit(ctx, commit, func(slot *land.Slot) {
		r = e.checkIn(ctx, slot, commit)
		r.output = strings.ReplaceAll(r.output, slot.Dir+string(filepath.Separator), "") // its worker has another slot
	})
	command := e.slots.check
	if failed, ok := errors.AsType[setupError](err); ok {
		r, command = failed.checkResult, e.slots.pool.Setup
	} else if err != nil || r.code == 0 {
		return land.CheckResult{Passed: err == nil}, err
	}
	return land.CheckResult{Output: failureText(command, r), Files: blamedFiles(r), Log: r.log}, nil
}

// maxFeedback is how much of a check's or a reviewer's output a worker is given.
const maxFeedback = 12 << 10

// failureText is a failed command and its output. Of a long one it keeps the lines that blame files, or else the start, and the end.
func failureText(command string, r checkResult) string {
	output := strings.TrimSpace(r.output)
	if len(output) > maxFeedback {
		var blamed strings.Builder
		for _, f := range r.findings {
			blamed.WriteString(f.Lines + "\n")
		}
		output = text.Clip(cmp.Or(blamed.String(), output), maxFeedback/2) + "[…]\n" + strings.ToValidUTF8(output[len(output)-maxFeedback/2:], "")
	}
	return text.Block(trace.Mask(fmt.Sprintf("`%s` fails: %s\n\n%s", command, r.gist(), ansi.Strip(output))))
}

// gist returns the line that best tells why a check failed: the first that blames a file, or else the last.
func (r checkResult) gist() string {
	if len(r.findings) > 0 {
		first, _, _ := strings.Cut(strings.TrimSpace(r.findings[0].Lines), "\n")
		return lastLine(first)
	}
	return cmp.Or(lastLine(r.output), r.String())
}

func blamedFiles(r checkResult) (files []string) {
	for _, f := range r.findings {
		files = append(files, f.File)
	}
	return slices.Compact(slices.Sorted(slices.Values(files)))
}

func (e *Engine) flaky(failure land.CheckResult) {
	e.post(func() {
		e.record.Flaky = append(e.record.Flaky, failure.Log)
		e.note("flaky", "the check is flaky: it failed, and then passed on the same commit (%s)", failure.Log)
	})
}

// checkBase runs the setup and the check before any wake is spent. It fails if no change could get past them.
func (e *Engine) checkBase(ctx context.Context, base string) error {
	l := e.slots
	if l.check == "" && l.pool.Setup == "" {
		return nil
	}
	e.note("start", "first trying %s in a slot", map[bool]string{true: "the check", false: "the setup"}[l.check != ""])
	var verdict error
	err := e.withCommit(ctx, base, func(slot *land.Slot) {
		if l.check == "" {
			return
		}
		first := e.checkIn(ctx, slot, base)
		if first.code == 0 {
			return
		}
		r := first
		if e.forTasks() && slot.Reset(ctx, base) == nil {
			r = e.checkIn(ctx, slot, base)
		}
		switch {
		case r.code == 0:
			e.flaky(land.CheckResult{Log: first.log})
		case e.forTasks():
			verdict = redBase(r, base, slot.Lacks(ctx))
		default:
			if verdict = e.blameSlot(ctx, slot, l.check, r); verdict == nil && e.Until != "" {
				l.check = "" // no one wake is meant to mend it all
				e.note("start", "the check under [land] fails already, so only --until judges the changes")
			}
		}
	})
	e.readMail()
	return cmp.Or(err, verdict)
}

// supplyRemedy is what to do about files that a slot lacks.
const supplyRemedy = `set a setup command under [land] in castellan.toml (as in setup = "npm ci"), or name ignored files in ` + land.IncludeFile

func redBase(r checkResult, base string, lacks []string) error {
	remedy := "mend that first, as with --until"
	if len(lacks) > 0 {
		remedy = fmt.Sprintf("if it passes in your checkout, note that a slot lacks %s: commit what belongs in git, %s. Otherwise %s",
			list(slices.Values(lacks)), supplyRemedy, remedy)
	}
	return fmt.Errorf("the check fails on %.12s before any change, with %q (%s): %s", base, r.gist(), r.log, remedy)
}

// blameSlot returns an error if a command that failed in a slot, on the checkout's own files, does otherwise in the checkout.
func (e *Engine) blameSlot(ctx context.Context, slot *land.Slot, command string, r checkResult) error {
	lacks := slot.Lacks(ctx)
	if len(lacks) == 0 {
		return nil
	}
	there := e.runShell(ctx, command, e.ws.Checkout, fmt.Sprintf("checkout-%d.log", e.slots.logs.Add(1)))
	there.findings = culprit.Ordered(there.output, e.ws.Checkout)
	if there.code == r.code && slices.Equal(blamedFiles(there), blamedFiles(r)) || ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("the check fails in a slot, with %q (%s), as it does not in the checkout. A slot lacks %s: %s, or run with --in-place",
		r.gist(), r.log, list(slices.Values(lacks)), supplyRemedy)
}

// runCheckInSlot runs --until on all that has been merged so far.
func (e *Engine) runCheckInSlot(ctx context.Context, name string) (r checkResult) {
	l := e.slots
	tip, _ := l.branch.Tip(ctx) // which has no name, and cannot fail
	err := e.withCommit(ctx, tip, func(slot *land.Slot) {
		r = e.runCheck(ctx, checkSite{dir: slot.Dir, env: slot.Env(),
			changes: func(ctx context.Context) ([]checkpoint.Change, error) {
				return changesBetween(ctx, l.repo.Repo, l.base, tip)
			},
			copyBefore: func(ctx context.Context, file, folder string) error {
				_, err := git.Repo{Dir: slot.Dir}.Run(ctx, "--work-tree", folder, "restore", "--source", l.base, "--", file)
				return err
			}}, name)
		if !l.compared.Swap(true) && r.code != 0 && tip == l.base {
			r.fatal = cmp.Or(e.blameSlot(ctx, slot, e.Until, r), r.fatal)
		}
	})
	if failed, ok := errors.AsType[setupError](err); ok && tip != l.base { // a change has broken it, and a worker can mend that
		return failed.checkResult
	} else if err != nil {
		r.fatal = err
	}
	return r
}

func changesBetween(ctx context.Context, repo git.Repo, from, to string) ([]checkpoint.Change, error) {
	edits, err := repo.Diff(ctx, []string{from, to}, nil)
	return changesOf(edits), err
}

func changesOf(edits []git.Edit) (changes []checkpoint.Change) {
	for _, edit := range edits {
		status := "modified"
		if edit.From == "" {
			status = "added"
		} else if edit.To == "" {
			status = "deleted"
		}
		changes = append(changes, checkpoint.Change{Path: edit.Path, Status: status})
	}
	return changes
}
