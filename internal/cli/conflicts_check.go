package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"castellan/internal/conflicts"
	"castellan/internal/land"
	"castellan/internal/proc"
	"castellan/internal/text"
	"castellan/internal/workspace"
	"castellan/trace"
)

// checkLines is how much of the end of a failed check's output is kept.
const checkLines = 30

// A mergeCheck is the result of --check on one trial merge. One that clashes is not checked, and has not passed.
type mergeCheck struct {
	conflicts.Merge
	Passed bool   `json:"passed"`
	Output string `json:"output,omitzero"` // the end of it, if it failed
}

// checkMerges runs a command on each trial merge. It borrows a slot, which has what [land] setup and .worktreeinclude provide.
func checkMerges(ctx context.Context, ws *workspace.Workspace, command string, all bool) (checks []mergeCheck, _ error) {
	settings, err := ws.Settings()
	if err != nil {
		return nil, err
	}
	merges, err := conflicts.Merges(ctx, ws, all)
	if err != nil || len(merges) == 0 {
		return nil, err
	}
	pool := land.NewPool(ctx, land.Open(ctx, ws.Checkout), ws)
	pool.Setup = settings.Land.Setup
	pool.RunSetup = func(ctx context.Context, slot *land.Slot) error {
		passed, output, err := runIn(ctx, slot, pool.Setup)
		if err == nil && !passed {
			err = fmt.Errorf("the setup command failed:\n%s", output)
		}
		return err
	}
	slot, err := pool.Take(land.ForChecks, 0)
	if err != nil {
		return nil, err
	}
	defer slot.Release()
	for _, m := range merges {
		check := mergeCheck{Merge: m}
		if m.Commit != "" {
			if err := slot.Reset(ctx, m.Commit); err != nil {
				return nil, err
			}
			if err := check.AddSubmoduleWork(ctx, slot.Dir); err != nil {
				return nil, err
			}
		}
		if len(check.Clashes) == 0 {
			if check.Passed, check.Output, err = runIn(ctx, slot, command); err != nil {
				return nil, err
			}
		}
		checks = append(checks, check)
	}
	return checks, nil
}

// runIn runs a command in a slot. If it fails, it returns the end of its output.
func runIn(ctx context.Context, slot *land.Slot, command string) (passed bool, output string, _ error) {
	var end lastBytes
	cmd := proc.Shell(command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = slot.Dir, &end, &end
	cmd.Env = append(cmd.Environ(), slot.Env()...)
	child, err := proc.Start(cmd)
	if err != nil {
		return false, "", err
	}
	defer context.AfterFunc(ctx, func() { child.Stop(time.Second) })()
	if child.Wait() == nil {
		return true, "", nil
	}
	lines := strings.Split(strings.TrimRight(trace.Mask(strings.ToValidUTF8(string(end), "\uFFFD")), "\r\n"), "\n")
	return false, strings.Join(lines[max(len(lines)-checkLines, 0):], "\n"), context.Cause(ctx)
}

// lastBytes keeps the end of what is written to it.
type lastBytes []byte

func (b *lastBytes) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	*b = (*b)[max(len(*b)-16<<10, 0):]
	return len(p), nil
}

func (a *app) showChecks(ws *workspace.Workspace, checks []mergeCheck) {
	if len(checks) == 0 {
		a.say("No other worktree has work to merge, so the check was not run.")
	}
	for _, c := range checks {
		merge := text.Line(place(ws, c.Against) + " + " + place(ws, c.Worktree))
		switch {
		case c.Passed:
			a.say("%s: the check passes.", merge)
		case len(c.Clashes) > 0:
			a.say("%s: not checked, since they clash in %s.", merge, text.Line(some(c.Clashes, 5)))
		default:
			a.say("%s: the check fails.", merge)
			for line := range strings.Lines(c.Output) {
				a.say("    %s", strings.TrimRight(line, "\r\n"))
			}
		}
	}
}
