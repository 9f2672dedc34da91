package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"castellan/governance"
	"castellan/internal/board"
	"castellan/internal/tasks"
	"castellan/internal/text"
	"castellan/registry"
	"castellan/trace"
)

func (a *app) tasksCommand() *cobra.Command {
	var all, graph, mermaid bool
	cmd := &cobra.Command{
		Use:   "tasks",
		Short: "List, add, edit and import the backlog's tasks",
		Example: `  castellan tasks add "Add the users table" --id schema --zone db
  castellan tasks add "Add login" --after schema
  castellan tasks import specs/001-login/tasks.md
  castellan tasks --graph`,
		Args: cobra.NoArgs,
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, _ []string) error {
			statuses := tasks.Open
			if all {
				statuses = tasks.Statuses
			}
			r, err := listTasks(cmd.Context(), s, statuses)
			if err != nil {
				return err
			}
			return a.report(r, func() {
				switch {
				case mermaid:
					a.say("%s", mermaidOf(r.Tasks))
				case len(r.Tasks) == 0:
					a.say("No %stasks.%s", when(!all, "open "), strings.TrimRight(" "+countWords(r.Counts), " "))
				case graph:
					a.drawTasks(r.Tasks)
				default:
					a.showTasks(r)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "also those that are done or cancelled")
	cmd.Flags().BoolVar(&graph, "graph", false, "draw what waits for what")
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "print that drawing as a Mermaid flowchart")
	cmd.MarkFlagsMutuallyExclusive("graph", "mermaid")
	cmd.AddCommand(a.tasksAddCommand(), a.tasksShowCommand(), a.tasksEditCommand(),
		a.tasksStatusCommand("done", tasks.Done, "Done:", "Mark tasks as done"),
		a.tasksStatusCommand("cancel", tasks.Cancelled, "Cancelled", "Cancel tasks; those after them go on waiting"),
		a.tasksStatusCommand("reopen", tasks.Ready, "Reopened", "Make tasks open again, with no attempts counted"),
		a.tasksExportCommand(), a.tasksImportCommand())
	return cmd
}

// listTasks reads more than a tool's reply could hold, under that tool's policy.
func listTasks(ctx context.Context, s session, statuses []string) (tasks.SearchResult, error) {
	if err := admitTaskRead(ctx, s); err != nil {
		return tasks.SearchResult{}, err
	}
	return board.Get(ctx, s.Read, func(tx *board.Tx) (tasks.SearchResult, error) {
		return tasks.SearchResult{Tasks: tasks.List(tx, statuses, 0), Counts: tasks.Counts(tx)}, nil
	})
}

func admitTaskRead(ctx context.Context, s session) error {
	tasks.Refresh(ctx, s.Session)
	return s.Admit(ctx, governance.Request{Tools: []string{registry.Prefix + "task_search"}, Unblocked: true})
}

func countWords(counts map[string]int) string {
	var parts []string
	for _, status := range tasks.Statuses {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprint(counts[status], " ", status))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return strings.Join(parts, ", ") + "."
}

func (a *app) showTasks(r tasks.SearchResult) {
	rows := make([][]string, len(r.Tasks))
	for i, t := range r.Tasks {
		rows[i] = []string{t.ID, t.Status, fmt.Sprint(t.Priority), trace.Excerpt(t.Title, 60), taskDetail(t)}
	}
	a.table("ID STATUS P TITLE", rows)
	a.say("%s", countWords(r.Counts))
}

// taskDetail is what a list says of a task beside its status.
func taskDetail(t tasks.Task) string {
	switch {
	case t.Status == tasks.Taken:
		return "by " + t.Agent + when(t.Stage != "", ", in "+t.Stage)
	case t.Status == tasks.Waiting:
		var stuck, open []string
		for _, w := range t.WaitsFor {
			if w.Status == tasks.Failed || w.Status == tasks.Cancelled {
				stuck = append(stuck, w.ID+" ("+w.Status+")")
			} else {
				open = append(open, w.ID)
			}
		}
		return "for " + some(append(stuck, open...), 3)
	case t.Commit != "":
		return t.Commit[:min(len(t.Commit), 10)]
	case t.Attempts > 0 && t.Status != tasks.Done:
		return "after " + count(t.Attempts, "attempt")
	}
	return some(t.Zones, 2)
}

func (a *app) tasksShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Show one task whole, with its history",
		Args:  cobra.ExactArgs(1),
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, args []string) error {
			t, err := getTask(cmd.Context(), s, args[0])
			if err != nil {
				return err
			}
			return a.report(t, func() { a.showTask(t) })
		}),
	}
}

func getTask(ctx context.Context, s session, id string) (tasks.Task, error) {
	if err := tasks.CheckID(id); err != nil {
		return tasks.Task{}, err
	}
	found, err := ask[tasks.SearchResult](ctx, s, "task_search", taskChange{ID: id})
	if err != nil {
		return tasks.Task{}, err
	}
	return found.Tasks[0], nil
}

func (a *app) showTask(t tasks.Task) {
	a.say("%s  %s\nIt %s.", t.ID, text.Line(t.Title), t.Standing())
	var rows [][]string
	for _, row := range [][]string{
		{"priority", fmt.Sprint(t.Priority)}, {"zones", strings.Join(t.Zones, ", ")}, {"after", strings.Join(t.After, ", ")},
		{"author", t.Author}, {"stage", t.Stage}, {"attempts", fmt.Sprint(t.Attempts)}, {"commit", t.Commit}, {"last attempt", t.Ref},
	} {
		if row[1] != "" {
			rows = append(rows, row)
		}
	}
	if a.table("", rows); t.Body != "" {
		a.say("\n%s", t.Body)
	}
	a.say("")
	for _, c := range t.History {
		a.say("%s  %s: %s", c.At.Local().Format(time.DateTime), c.Agent, c.Change+when(c.Note != "", "\n    "+indented(c.Note)))
	}
}
