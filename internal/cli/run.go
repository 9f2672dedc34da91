package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/episode"
	"castellan/internal/live"
	"castellan/internal/proc"
	"castellan/internal/settings"
	"castellan/internal/text"
	"castellan/registry"
)

const maxGoal = 32 << 10 // it travels in the environment

type runOptions struct {
	episode.Config
	plugin, with, zoneBy, mux string
	audit                     bool
	linger                    time.Duration
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run (--tasks | --goal TEXT) [flags] [-- COMMAND...]",
		Short: "Run an episode: wake workers where pressure builds, until the goal is met",
		Long: `Run an episode: wake workers where pressure builds, until the goal is met.

The worker is -- COMMAND, or the agent that --with names. With neither, the workers are those of
castellan.toml. With --tasks or --plan it is woken for each task, in a worktree of its own, and
each change that passes --check lands on a branch. With --until it is woken for each zone where
that command fails, and otherwise once for the goal.

Exit status: 0 for a goal met, 1 for a failure or a spent budget, 2 for a wrong call.`,
		Example: `  castellan run --tasks --check "go test ./..." --with claude --workers 4
  castellan run --goal "add rate limits" --plan --check "go test ./..." --with claude --review-with codex
  castellan run --goal "make the tests pass" --until "go test ./..." --with claude --workers 4
  castellan run --goal "tidy up" --plugin shell --mcp -- ./tidy.sh
  castellan run --goal "take deposits from attached clients" --mcp --linger 5m`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.complete(cmd, args); err != nil {
				return err
			}
			return a.run(cmd, o)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Goal, "goal", "", "`text` for the workers; it is never executed")
	o.addLandingFlags(cmd)
	flags.StringVar(&o.Until, "until", "", "a shell `command` that must pass; its output says where to work")
	flags.StringVar(&o.plugin, "plugin", "", "the `kind` of worker: shell or agent")
	flags.StringVar(&o.with, "with", "", "the `agent`: claude, codex, gemini, opencode, or one from castellan.toml")
	flags.IntVar(&o.Workers, "workers", 0, "most workers at once (default 1, or what castellan.toml allows)")
	flags.DurationVar(&o.Timeout, "timeout", 0, "the budget in time (default 30m with agents, otherwise 1h; more for many tasks)")
	flags.IntVar(&o.MaxWakes, "max-wakes", 0, "the budget in wakes (default 20 with agents, otherwise 1000; more for many tasks)")
	flags.Float64Var(&o.MaxCost, "max-cost", 0, "the budget in US `dollars`, for agents that report their cost")
	flags.DurationVar(&o.linger, "linger", 0, "stay live until quiet for this long (default 1m with no worker, otherwise 0)")
	flags.BoolVar(&o.MCP, "mcp", false, "serve the mcp_tools calls in workers' observations")
	flags.BoolVar(&o.audit, "audit", false, "trace calls of the meta tools too")
	flags.BoolVar(&o.AllowTestEdits, "allow-test-edits", false, "do not try the check with the tests as they were, so that --until may pass by changed ones")
	flags.StringVar(&o.zoneBy, "zone-by", "folder", "the `zone` of a file that the check names: folder or file")
	flags.StringVar(&o.mux, "mux", "none", "`tmux` runs workers in panes that you can watch")
	flags.StringVar(&o.ID, "id", "", "the run's `id` (default: the time, and a few digits)")
	for flag, values := range map[string][]string{
		"plugin": {"shell", "agent"}, "with": episode.AgentNames(settings.Defaults()), "review-with": episode.AgentNames(settings.Defaults()),
		"zone-by": {"folder", "file"}, "mux": {"tmux", "none"},
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flags exist
	}
	return cmd
}

// complete checks the call, and fills in the episode's configuration.
func (o *runOptions) complete(cmd *cobra.Command, command []string) error {
	given := cmd.Flags().Changed
	if !given("id") {
		o.ID = fmt.Sprintf("%s-%04x", time.Now().Format("0102-150405"), rand.N(1<<16))
	}
	switch err := live.CheckID(o.ID); {
	case err != nil:
		return usage("--id: %v", err)
	case strings.TrimSpace(o.Goal) == "" && (!o.Tasks || o.Plan) || len(o.Goal) > maxGoal:
		return usage("--goal: expected what the workers are to achieve, in at most 32 KB; only --tasks does without it")
	case len(command) > 0 && cmd.ArgsLenAtDash() != 0:
		return usage("unexpected %q: put the worker's command after --, and quote a goal of several words", command[0])
	case !slices.Contains([]string{"", "shell", "agent"}, o.plugin):
		return usage("--plugin: expected shell or agent, got %q", o.plugin)
	case o.plugin == "agent" && o.with == "", o.plugin == "shell" && o.with != "":
		return usage("--plugin agent and --with go together, as in --plugin agent --with claude")
	case o.with != "" && len(command) > 0:
		return usage("expected either --with or -- COMMAND, not both")
	case given("until") && strings.TrimSpace(o.Until) == "":
		return usage("--until: expected a command")
	case given("workers") && (o.Workers < 1 || o.Workers > field.MaxParallel):
		return usage("--workers: expected 1 to %d", field.MaxParallel)
	case given("max-wakes") && o.MaxWakes < 1, given("timeout") && o.Timeout <= 0, o.linger < 0:
		return usage("--max-wakes and --timeout must be above 0, and --linger 0 or more: every run has a budget")
	case given("max-cost") && !(o.MaxCost > 0 && o.MaxCost <= 1e6):
		return usage("--max-cost: expected dollars, above 0 and at most a million")
	case o.zoneBy != "folder" && o.zoneBy != "file":
		return usage("--zone-by: expected folder or file, got %q", o.zoneBy)
	case o.mux != "none" && o.mux != "tmux":
		return usage("--mux: expected tmux or none, got %q", o.mux)
	}
	if err := o.checkLandingFlags(given); err != nil {
		return err
	}
	o.ZoneByFile, o.Tmux = o.zoneBy == "file", o.mux == "tmux"
	if given("linger") {
		o.Linger = new(o.linger)
	}
	if o.with != "" {
		o.Worker = &settings.Worker{Name: o.with, With: o.with}
	} else if len(command) > 0 {
		// Workers run at the checkout's top, but a path typed here means one from here.
		if _, err := os.Stat(command[0]); err == nil && filepath.Base(command[0]) != command[0] {
			command[0], _ = filepath.Abs(command[0])
		}
		o.Worker = &settings.Worker{Name: "shell", Command: command}
	}
	return nil
}

func (a *app) run(cmd *cobra.Command, o runOptions) error {
	a.agent = cmp.Or(a.agent, "run-"+o.ID)
	s, err := a.openAs(registry.Caller{Source: board.SourceEpisode, GoalID: o.ID, TraceDiscovery: o.audit})
	if err != nil {
		return err
	}
	defer s.Close()
	ws := s.Workspace
	if settings, err := ws.Settings(); err != nil {
		return usageError{err}
	} else if names := episode.AgentNames(settings); o.with != "" && !slices.Contains(names, o.with) {
		return usage("--with: expected one of %s; got %q", strings.Join(names, ", "), o.with)
	} else if o.ReviewWith != "" && !slices.Contains(names, o.ReviewWith) {
		return usage("--review-with: expected one of %s; got %q", strings.Join(names, ", "), o.ReviewWith)
	} else if err := o.CheckMaxCost(settings); err != nil {
		return usageError{err}
	}
	proc.SuspendTogether()
	outlastReaders() // or one would cost the record
	began, progress := time.Now(), newProgress(a.err)
	summaryFollows := !a.json && isTerminal(a.out) && isTerminal(a.err)
	o.Tools, o.Progress = s, func(e episode.Event) {
		if e.Kind != "end" || !summaryFollows { // whose first line says the same
			progress.print(eventLine(e, began))
		}
	}
	o.Begun = func() { saveCall(ws, cmd, o) }
	record, err := episode.Run(cmd.Context(), o.Config)
	progress.close()
	signal.Reset(os.Interrupt, syscall.SIGTERM) // all is saved, and the report may have no reader either
	switch {
	case errors.Is(err, live.ErrTaken):
		return usage("--id: a live run already has the id %q", o.ID)
	case errors.Is(err, episode.ErrNoWorker):
		return usageError{err}
	case record == nil:
		return err
	}
	if err := errors.Join(err, a.report(record, func() { a.summarize(ws, record) })); err != nil {
		return err
	}
	if record.Status != episode.Met {
		return exitStatus(1)
	}
	_ = os.Remove(callPath(ws, o.ID)) // there is nothing to resume
	return nil
}

func eventLine(e episode.Event, began time.Time) string {
	return fmt.Sprintf("%7.1fs  %s", e.At.Sub(began).Seconds(), text.Line(e.Text))
}
