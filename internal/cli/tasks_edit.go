package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/fault"
	"castellan/internal/git"
	"castellan/internal/tasks"
	"castellan/registry"
)

// taskChange is one task in the arguments of task_write.
type taskChange struct {
	ID       string   `json:"id,omitzero"`
	Title    string   `json:"title,omitzero"`
	Body     *string  `json:"body,omitzero"`
	Zones    []string `json:"zones,omitzero"`
	After    []string `json:"after,omitzero"`
	Priority *int     `json:"priority,omitzero"`
	Status   string   `json:"status,omitzero"`
}

// taskFlags declares the flags for a task's members. It returns what reads those that were given.
func taskFlags(cmd *cobra.Command) func() taskChange {
	flags := cmd.Flags()
	body := flags.String("body", "", "the `details`")
	zones := flags.StringArray("zone", nil, "a `path`, glob or name where it will work; may be repeated")
	after := flags.StringSlice("after", nil, "the `id` of a task that must be done first; may be repeated")
	priority := flags.Int("priority", tasks.DefaultPriority, "0 (first) to 4")
	return func() (t taskChange) {
		// An empty value clears a list.
		list := func(items []string) []string {
			return slices.DeleteFunc(append([]string{}, items...), func(item string) bool { return item == "" })
		}
		if flags.Changed("body") {
			t.Body = body
		}
		if flags.Changed("zone") {
			t.Zones = list(*zones)
		}
		if flags.Changed("after") {
			t.After = list(*after)
		}
		if flags.Changed("priority") {
			t.Priority = priority
		}
		return t
	}
}

// asPerson is inWorkspace for a change that a person makes. Unless they have named an agent, it goes under their git name.
func (a *app) asPerson(run body) runE {
	return a.inWorkspace(func(cmd *cobra.Command, s session, args []string) error {
		if a.agent == "" {
			name, _ := git.Repo{Dir: s.Workspace.Checkout}.Run(cmd.Context(), "config", "user.name") // it may be unset
			if name, err := field.CleanName(cmp.Or(os.Getenv("GIT_AUTHOR_NAME"), name)); err == nil {
				s = s.For(name)
			}
		}
		return run(cmd, s, args)
	})
}

func (a *app) writeTasks(ctx context.Context, s session, verb string, changes ...taskChange) error {
	r, err := ask[registry.TaskWriteResult](ctx, s, "task_write", map[string][]taskChange{"tasks": changes})
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Code == fault.InvalidArguments { // without what only a tool's caller needs
		return usage("%s", strings.TrimPrefix(f.Message, "tasks: item 1: "))
	} else if err != nil {
		return err
	}
	return a.report(r, func() { a.say("%s %s.", verb, strings.Join(r.IDs, ", ")) })
}

func (a *app) tasksAddCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "add TITLE", Short: "Add a task", Args: cobra.MinimumNArgs(1)}
	id, given := cmd.Flags().String("id", "", "its `id` (default: generated)"), taskFlags(cmd)
	cmd.RunE = a.asPerson(func(cmd *cobra.Command, s session, words []string) error {
		t := given()
		if t.ID, t.Title = *id, strings.Join(words, " "); t.ID != "" {
			// A known id would make the tool change that task. Adding an open one again is harmless, as scripts do.
			known, err := board.Get(cmd.Context(), s.Read, func(tx *board.Tx) (tasks.Task, error) { return tasks.Get(tx, t.ID) })
			if err == nil && known.Title != strings.TrimSpace(t.Title) {
				return usage("the task %s is %q; choose another id, or change it with `castellan tasks edit`", t.ID, known.Title)
			} else if err == nil && (known.Status == tasks.Done || known.Status == tasks.Cancelled) {
				return usage("the task %s %s; choose another id, or run `castellan tasks reopen %[1]s`", t.ID, known.Standing())
			}
		}
		return a.writeTasks(cmd.Context(), s, "Added", t)
	})
	return cmd
}

func (a *app) tasksEditCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "edit ID", Short: `Change the members that are given; --zone "" and --after "" clear theirs`, Args: cobra.ExactArgs(1)}
	title, given := cmd.Flags().String("title", "", "what to do"), taskFlags(cmd)
	cmd.RunE = a.asPerson(func(cmd *cobra.Command, s session, args []string) error {
		t := given()
		if t.ID, t.Title = args[0], *title; t.Title == "" && t.Body == nil && t.Zones == nil && t.After == nil && t.Priority == nil {
			return usage("expected at least one of --title, --body, --zone, --after and --priority")
		}
		if _, err := getTask(cmd.Context(), s, t.ID); err != nil {
			return err
		}
		return a.writeTasks(cmd.Context(), s, "Changed", t)
	})
	return cmd
}

func (a *app) tasksStatusCommand(name, status, did, short string) *cobra.Command {
	return &cobra.Command{
		Use:   name + " ID...",
		Short: short,
		Args:  cobra.MinimumNArgs(1),
		RunE: a.asPerson(func(cmd *cobra.Command, s session, ids []string) error {
			changes := make([]taskChange, len(ids))
			for i, id := range ids {
				if _, err := getTask(cmd.Context(), s, id); err != nil {
					return err
				}
				changes[i] = taskChange{ID: id, Status: status}
			}
			return a.writeTasks(cmd.Context(), s, did, changes...)
		}),
	}
}
