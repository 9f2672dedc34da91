package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"castellan/internal/host"
	"castellan/internal/text"
	"castellan/internal/wiring"
	"castellan/internal/workspace"
)

const putOnPath = "Put castellan in a folder on PATH: hosts start it by that name."

type initOptions struct{ dryRun, remove, followLinks bool }

func (a *app) initCommand() *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init [HOST...]",
		Short: "Wire the server and the hooks into this project's editors",
		Long: `Wire the server and the hooks into this project's settings for cursor, claude, codex,
gemini, copilot, vscode, opencode and pi; with no HOST, for those that this project or this
machine has. Run it again after an upgrade of Castellan, to bring the wiring up to date.

Your other settings stay as they are, and no tool is approved for you. Commit the files,
and every worktree and teammate has them.`,
		Example: "  castellan init\n  castellan init cursor claude --dry-run\n  castellan init --remove",
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return host.Names(host.All()), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, names []string) error {
			ws, err := a.workspace()
			if err != nil {
				return err
			}
			hosts, err := chooseHosts(ws, names, o.remove)
			if err != nil {
				return err
			}
			return a.wire(ws, hosts, o)
		},
	}
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "say what would change, and change nothing")
	cmd.Flags().BoolVar(&o.remove, "remove", false, "take the wiring out again")
	cmd.Flags().BoolVar(&o.followLinks, "follow-links", false, "change settings that link out of the checkout, without asking")
	return cmd
}

func chooseHosts(ws *workspace.Workspace, names []string, remove bool) (hosts []host.Host, _ error) {
	for _, name := range names {
		h, err := host.Lookup(name)
		if err != nil {
			return nil, usageError{err}
		}
		if !slices.Contains(host.Names(hosts), h.Name) {
			hosts = append(hosts, h)
		}
	}
	switch {
	case len(hosts) > 0:
		return hosts, nil
	case remove:
		return host.All(), nil
	}
	if hosts = wiring.Detect(ws.Checkout); len(hosts) == 0 {
		return nil, usage("found no editor or agent CLI here: name one of %s", strings.Join(host.Names(host.All()), ", "))
	}
	return hosts, nil
}

// An initResult is what init did, or would do.
type initResult struct {
	DryRun  bool            `json:"dry_run"`
	Changes []wiring.Change `json:"changes"`
	Next    []string        `json:"next"` // what the user must still do
}

func (a *app) wire(ws *workspace.Workspace, hosts []host.Host, o initOptions) error {
	w, remove := initResult{DryRun: o.dryRun}, o.remove
	changed, failed := false, false
	for _, h := range hosts {
		approve := false
		for _, c := range wiring.Plan(h, ws.Checkout, remove) {
			if c.Outside != "" && !o.followLinks && (o.dryRun || !a.mayFollow(c)) {
				c.Refuse("it leads out of the checkout, to " + c.Outside + "; --follow-links changes it there")
			}
			if !o.dryRun {
				c.Apply()
			}
			approve = approve || c.Action != wiring.Unchanged && c.Action != wiring.Skip
			failed = failed || c.Action == wiring.Skip
			w.Changes = append(w.Changes, c)
		}
		if changed = changed || approve; approve && !remove {
			w.Next = append(w.Next, h.Name+": "+h.Approval+".")
		}
	}
	if changed && !remove && ws.GitDir != "" {
		w.Next = append(w.Next, "Commit these files, so that other worktrees and teammates have them.")
	}
	if !remove && !wiring.OnPath() {
		w.Next = append(w.Next, putOnPath)
	}
	if err := a.report(w, func() { a.showWiring(w, changed || failed, remove) }); err != nil || !failed {
		return err
	}
	for _, c := range w.Changes {
		if c.Action == wiring.Skip {
			fmt.Fprintln(a.err, "castellan:", text.Line(c.Error))
		}
	}
	return exitStatus(1)
}

// mayFollow asks the person, if one is there, whether to change a file outside the checkout.
// A repository's links may come from anyone, and may lead to the settings of every project.
func (a *app) mayFollow(c wiring.Change) bool {
	if !isTerminal(a.in) {
		return false
	}
	fmt.Fprintf(a.err, "%s leads out of the checkout, to %s. Change it there? [y/N] ", c.File, text.Line(c.Outside))
	var answer string
	_, _ = fmt.Fscanln(a.in, &answer) // no answer is a no
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

func (a *app) showWiring(w initResult, news, remove bool) {
	var rows [][]string
	for _, c := range w.Changes {
		did := string(c.Action) + "d"
		switch {
		case c.Action == wiring.Unchanged && remove:
			continue
		case c.Action == wiring.Unchanged:
			did = "unchanged"
		case c.Action == wiring.Skip:
			did = "left alone"
		case c.Upgrade && !w.DryRun:
			did = "upgraded"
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
