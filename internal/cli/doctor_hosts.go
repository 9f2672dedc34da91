package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"castellan/internal/hook"
	"castellan/internal/host"
	"castellan/internal/wiring"
	"castellan/internal/workspace"
)

// examineHosts starts the server as each wired host would, and looks for worktrees that lack the wiring.
func examineHosts(ctx context.Context, s session) (stages []stage) {
	ws := s.Workspace
	for _, h := range host.All() {
		if wiring.Wired(h, ws.Checkout) || wiring.Faulty(h, ws.Checkout) {
			stages = append(stages, examineHost(ctx, h, ws.Checkout))
		}
	}
	if unwired := unwiredWorktrees(ws); len(unwired) > 0 {
		return append(stages, stage{"worktrees", false, "not wired: " + strings.Join(unwired, "; "),
			"Commit the files that init wrote and merge them there, or run `castellan init` there."})
	}
	if len(stages) == 0 {
		return []stage{{"editors", true, "none is wired", "`castellan init` wires them."}}
	}
	return stages
}

// unwiredWorktrees names each worktree that lacks a host that another has wired. Slots need none: a run wires its own agents.
func unwiredWorktrees(ws *workspace.Workspace) (unwired []string) {
	tops := slices.DeleteFunc(slices.Clone(ws.Worktrees()), workspace.IsSlot)
	used := slices.DeleteFunc(host.All(), func(h host.Host) bool {
		return !slices.ContainsFunc(tops, func(top string) bool { return wiring.Wired(h, top) })
	})
	for _, top := range tops {
		if lacks := slices.DeleteFunc(slices.Clone(used), func(h host.Host) bool { return wiring.Wired(h, top) }); len(lacks) > 0 {
			unwired = append(unwired, fmt.Sprintf("%s (%s)", top, strings.Join(host.Names(lacks), ", ")))
		}
	}
	return unwired
}

func examineHost(ctx context.Context, h host.Host, checkout string) stage {
	upgrade := ""
	for _, c := range wiring.Plan(h, checkout, false) {
		switch {
		case c.Action == wiring.Unchanged:
		case c.Upgrade:
			upgrade = fmt.Sprintf("An earlier release wrote this wiring, which guards less. Run `castellan init %s` to upgrade it.", h.Name)
		case c.Action == wiring.Skip:
			return stage{h.Name, false, c.Error, fmt.Sprintf("Fix that, and run `castellan init %s`.", h.Name)}
		default:
			return stage{h.Name, false, fmt.Sprintf("%s lacks all or part of the %s", c.File, c.Holds), fmt.Sprintf("Run `castellan init %s`.", h.Name)}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	switch tools, err := wiring.StartServer(ctx, h, checkout); {
	case errors.Is(err, wiring.ErrForeign):
		return stage{h.Name, false, err.Error(), "If you wrote that entry, check it from within the host."}
	case err != nil && !wiring.OnPath():
		return stage{h.Name, false, err.Error(), putOnPath}
	case err != nil:
		return stage{h.Name, false, err.Error(), fmt.Sprintf("Fix the entry, or run `castellan init %s --remove` and init again.", h.Name)}
	default:
		return stage{h.Name, true, "wired; its server started, and listed " + count(tools, "tool"), upgrade}
	}
}

// examineHooks reports the hooks' own failures. It does without a workspace, since the lack of one is such a failure.
func examineHooks(_ context.Context, s session) []stage {
	var ws *workspace.Workspace
	if s != nil {
		ws = s.Workspace
	}
	failures := hook.Failures(ws, time.Now().Add(-24*time.Hour))
	if len(failures) == 0 {
		return []stage{examined("hooks", "none has failed in the last day", nil)}
	}
	last := failures[len(failures)-1]
	harmless := ws != nil && !slices.ContainsFunc(failures, func(f hook.Failure) bool { return !f.Stray && !f.Guarded })
	effect := "The editor went on without Castellan."
	if last.Guarded {
		effect = "Claims were still guarded, but advice or marks were lost."
	}
	return []stage{{"hooks", harmless,
		fmt.Sprintf("%s in the last day; the latest, %s ago, of `hook %s`: %s", count(len(failures), "failure"), span(int(time.Since(last.Time).Seconds())), last.Host, last.Error),
		fmt.Sprintf("%s Once the cause is mended, delete %s.", effect, last.File)}}
}
