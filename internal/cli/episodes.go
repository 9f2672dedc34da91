package cli

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"castellan/internal/episode"
	"castellan/internal/fault"
	"castellan/internal/text"
	"castellan/internal/workspace"
)

// tasksGoal is shown as the goal of a run that was given none, as --tasks allows.
const tasksGoal = "the open tasks"

func (a *app) episodesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "episodes",
		Short:   "List the runs, show what one did and why, or undo it",
		Example: "  castellan episodes\n  castellan episodes show 0102-093015-4f2a\n  castellan episodes logs -f",
		Args:    cobra.NoArgs,
		RunE: a.inWorkspace(func(_ *cobra.Command, s session, _ []string) error {
			runs, err := episode.List(s.Workspace)
			if err != nil {
				return err
			}
			return a.report(map[string][]episode.Listed{"episodes": runs}, func() { a.showRuns(runs) })
		}),
	}
	cmd.AddCommand(&cobra.Command{
		Use:               "show [ID]",
		Short:             "Show the timeline of a run, by default the newest, and the deposits behind each wake",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeRun,
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, args []string) error {
			r, err := loadRun(s.Workspace, args)
			if err != nil {
				return err
			}
			r.FindChanges(cmd.Context(), s.Workspace)
			return a.report(r, func() { a.showRun(s.Workspace, &r) })
		}),
	})
	cmd.AddCommand(a.logsCommand(), windsUp(a.resumeCommand()), a.diffCommand(), a.undoCommand(), a.applyCommand())
	return cmd
}

// loadRun returns the record of the run that the argument names or, with none, of the newest.
func loadRun(ws *workspace.Workspace, args []string) (episode.Record, error) {
	if len(args) > 0 {
		return episode.Load(ws, args[0])
	}
	runs, err := episode.List(ws)
	if len(runs) == 0 {
		return episode.Record{}, cmp.Or[error](err, fault.New(fault.NotFound, "there are no runs"))
	}
	return episode.Load(ws, runs[0].GoalID)
}

// completeRun completes a first argument that is a run's id.
func (a *app) completeRun(_ *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if ws, err := a.workspace(); err == nil {
		runs, _ := episode.List(ws)
		for _, r := range runs {
			ids = append(ids, cobra.CompletionWithDesc(text.Line(r.GoalID), text.Line(text.Clip(r.Goal, 60))))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) showRuns(runs []episode.Listed) {
	if len(runs) == 0 {
		a.say("No runs. Start one: castellan run --tasks --with AGENT, or castellan run --goal TEXT -- COMMAND")
		return
	}
	var rows [][]string
	for _, r := range runs {
		var took, cost string
		if !r.Ended.IsZero() {
			took = span(int(r.Ended.Sub(r.Started).Seconds()))
		}
		if r.Partial {
			cost = text.Dollars(r.Dollars()) + "+"
		} else if r.Cost != nil {
			cost = text.Dollars(*r.Cost)
		}
		rows = append(rows, []string{r.GoalID, string(r.Status), r.Started.Local().Format(time.DateTime), took, strconv.Itoa(r.Wakes), cost, text.Clip(cmp.Or(r.Goal, tasksGoal), 60)})
	}
	a.table("ID STATUS STARTED TOOK WAKES COST GOAL", rows)
}

func (a *app) showRun(ws *workspace.Workspace, r *episode.Record) {
	a.say("%s, %s\ngoal: %s\n", r.GoalID, r.Started.Local().Format(time.DateTime), cmp.Or(r.Goal, tasksGoal))
	wakes := r.Wakes
	for _, e := range r.Timeline {
		if a.say("%s", eventLine(e, r.Started)); e.Kind != "wake" || len(wakes) == 0 {
			continue
		}
		w := wakes[0]
		for _, d := range w.Causes {
			a.say("%10s← %v %s from %s (%s) at %s  %s", "", d.Amount, d.Signal, d.Agent, d.Source,
				d.At.Local().Format(time.TimeOnly), text.Line(text.Clip(d.Note, 80)))
		}
		if w.Doing != "" {
			a.say("%10snow:  %s", "", w.Doing)
		} else if w.Message != "" {
			a.say("%10ssaid: %s", "", text.Line(text.Clip(w.Message, 200)))
		}
		if used := usageWords(w.Usage); used != "" {
			a.say("%10sused: %s", "", used)
		}
		wakes = wakes[1:]
	}
	a.say("")
	a.showTaskUsage(r)
	a.summarize(ws, r)
}

func (a *app) showTaskUsage(r *episode.Record) {
	var rows [][]string
	for _, task := range slices.Sorted(maps.Keys(r.TaskUsage)) {
		if used := usageWords(r.TaskUsage[task].Usage); used != "" {
			rows = append(rows, []string{task, used})
		}
	}
	if len(rows) > 0 {
		a.table("TASK USED", rows)
		a.say("")
	}
}
