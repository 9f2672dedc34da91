package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"castellan/internal/board"
	"castellan/internal/editor"
	"castellan/internal/text"
	"castellan/internal/workspace"
	"castellan/registry"
)

const putOnPath = "Put castellan in a folder on PATH: hosts start it by that name."

func (a *app) initCommand() *cobra.Command {
	var dryRun, remove bool
	cmd := &cobra.Command{
		Use:   "init [HOST...]",
		Short: "Wire the server and the hooks into this project's editors",
		Long: `Wire the server and the hooks into this project's settings for cursor, claude, codex,
gemini, vscode and opencode; with no HOST, for those that this project or this machine has.

Your other settings stay as they are, and no tool is approved for you. Commit the files,
and every worktree and teammate has them.`,
		Example: "  castellan init\n  castellan init cursor claude --dry-run\n  castellan init --remove",
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return editor.Names(editor.Hosts()), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, names []string) error {
			ws, err := a.workspace()
			if err != nil {
				return err
			}
			hosts, err := chooseHosts(ws, names, remove)
			if err != nil {
				return err
			}
			return a.wire(ws, hosts, dryRun, remove)
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would change, and change nothing")
	cmd.Flags().BoolVar(&remove, "remove", false, "take the wiring out again")
	return cmd
}

func chooseHosts(ws *workspace.Workspace, names []string, remove bool) (hosts []editor.Host, _ error) {
	for _, name := range names {
		h, err := editor.Lookup(name)
		if err != nil {
			return nil, usageError{err}
		}
		if !slices.Contains(editor.Names(hosts), h.Name) {
			hosts = append(hosts, h)
		}
	}
	switch {
	case len(hosts) > 0:
		return hosts, nil
	case remove:
		return editor.Hosts(), nil
	}
	if hosts = editor.Detect(ws.Checkout); len(hosts) == 0 {
		return nil, usage("found no editor or agent CLI here: name one of %s", strings.Join(editor.Names(editor.Hosts()), ", "))
	}
	return hosts, nil
}

// wiring is what init did, or would do.
type wiring struct {
	DryRun  bool            `json:"dry_run"`
	Changes []editor.Change `json:"changes"`
	Next    []string        `json:"next"` // what the user must still do
}

func (a *app) wire(ws *workspace.Workspace, hosts []editor.Host, dryRun, remove bool) error {
	w := wiring{DryRun: dryRun}
	changed, failed := false, false
	for _, h := range hosts {
		approve := false
		for _, c := range h.Plan(ws.Checkout, remove) {
			if !dryRun {
				c.Apply()
			}
			approve = approve || c.Action != editor.Unchanged && c.Action != editor.Skip
			failed = failed || c.Action == editor.Skip
			w.Changes = append(w.Changes, c)
		}
		if changed = changed || approve; approve && !remove {
			w.Next = append(w.Next, h.Name+": "+h.Approval+".")
		}
	}
	if changed && !remove && ws.GitDir != "" {
		w.Next = append(w.Next, "Commit these files, so that other worktrees and teammates have them.")
	}
	if !remove && !editor.OnPath() {
		w.Next = append(w.Next, putOnPath)
	}
	if err := a.report(w, func() { a.showWiring(w, changed || failed, remove) }); err != nil || !failed {
		return err
	}
	for _, c := range w.Changes {
		if c.Action == editor.Skip {
			fmt.Fprintln(a.err, "castellan:", text.Line(c.Error))
		}
	}
	return exitStatus(1)
}

func (a *app) showWiring(w wiring, news, remove bool) {
	var rows [][]string
	for _, c := range w.Changes {
		did := string(c.Action) + "d"
		switch {
		case c.Action == editor.Unchanged && remove:
			continue
		case c.Action == editor.Unchanged:
			did = "unchanged"
		case c.Action == editor.Skip:
			did = "left alone"
		case w.DryRun:
			did = "would " + string(c.Action)
		}
		rows = append(rows, []string{c.Host, did, c.File, c.Holds})
	}
	if a.table("", rows); !news {
		a.say("Nothing to change.")
	}
	if len(w.Next) > 0 {
		a.say("\nStill to do:\n  %s", strings.Join(w.Next, "\n  "))
	}
}

func (a *app) hookCommand() *cobra.Command {
	// A host takes status 2 for a veto, so not even a wrong call may end with it.
	run := func(cmd *cobra.Command, args []string) {
		hook := editor.Hook{Host: strings.Join(args, " "), Root: a.root, Agent: cmp.Or(a.agent, os.Getenv("CASTELLAN_AGENT"))}
		hook.Open = func(ws *workspace.Workspace) *registry.Registry {
			return a.newSession(registry.Config{Board: board.New(a.withStore(ws)), Source: board.SourceHook}).Registry
		}
		if err := hook.Answer(cmd.Context(), a.in, a.out); err != nil {
			fmt.Fprintln(a.err, "castellan:", text.Block(err.Error()))
		}
	}
	cmd := &cobra.Command{
		Use:   "hook HOST",
		Short: "Answer an editor's event on stdin; init sets this up",
		Long: `Answer one event of cursor, claude, codex, gemini or vscode, read from stdin.
It always exits 0. Its own failures show in castellan doctor.`,
		Example: `  echo '{"hook_event_name":"SessionStart","session_id":"1"}' | castellan hook claude`,
		Run:     run,
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		run(cmd, []string{err.Error()})
		return nil
	})
	return cmd
}

// examineHosts starts the server as each wired host would, and looks for worktrees that lack the wiring.
func examineHosts(ctx context.Context, s session) (stages []stage) {
	ws := s.Board.Workspace()
	for _, h := range editor.Hosts() {
		if h.Wired(ws.Checkout) || h.Faulty(ws.Checkout) {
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

// unwiredWorktrees names each worktree that lacks a host that another has wired.
func unwiredWorktrees(ws *workspace.Workspace) (unwired []string) {
	tops := ws.Worktrees()
	used := slices.DeleteFunc(editor.Hosts(), func(h editor.Host) bool { return !slices.ContainsFunc(tops, h.Wired) })
	for _, top := range tops {
		if lacks := slices.DeleteFunc(slices.Clone(used), func(h editor.Host) bool { return h.Wired(top) }); len(lacks) > 0 {
			unwired = append(unwired, fmt.Sprintf("%s (%s)", top, strings.Join(editor.Names(lacks), ", ")))
		}
	}
	return unwired
}

func examineHost(ctx context.Context, h editor.Host, checkout string) stage {
	for _, c := range h.Plan(checkout, false) {
		switch c.Action {
		case editor.Unchanged:
		case editor.Skip:
			return stage{h.Name, false, c.Error, fmt.Sprintf("Fix that, and run `castellan init %s`.", h.Name)}
		default:
			return stage{h.Name, false, fmt.Sprintf("%s lacks all or part of the %s", c.File, c.Holds), fmt.Sprintf("Run `castellan init %s`.", h.Name)}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	switch tools, err := h.StartServer(ctx, checkout); {
	case errors.Is(err, editor.ErrForeign):
		return stage{h.Name, false, err.Error(), "If you wrote that entry, check it from within the host."}
	case err != nil && !editor.OnPath():
		return stage{h.Name, false, err.Error(), putOnPath}
	case err != nil:
		return stage{h.Name, false, err.Error(), fmt.Sprintf("Fix the entry, or run `castellan init %s --remove` and init again.", h.Name)}
	default:
		return examined(h.Name, "wired; its server started, and listed "+count(tools, "tool"), nil)
	}
}

// examineHooks reports the hooks' own failures. It does without a workspace, since the lack of one is such a failure.
func examineHooks(_ context.Context, s session) []stage {
	var ws *workspace.Workspace
	if s.Registry != nil {
		ws = s.Board.Workspace()
	}
	failures := editor.Failures(ws, time.Now().Add(-24*time.Hour))
	if len(failures) == 0 {
		return []stage{examined("hooks", "none has failed in the last day", nil)}
	}
	last := failures[len(failures)-1]
	elsewhere := ws != nil && !slices.ContainsFunc(failures, func(f editor.Failure) bool { return !f.Stray })
	return []stage{{"hooks", elsewhere,
		fmt.Sprintf("%s in the last day; the latest, %s ago, of `hook %s`: %s", count(len(failures), "failure"), span(int(time.Since(last.Time).Seconds())), last.Host, last.Error),
		fmt.Sprintf("The editor went on without Castellan. Once the cause is mended, delete %s.", last.File)}}
}
