package cli

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"castellan/field"
	"castellan/internal/watch"
)

func (a *app) watchCommand() *cobra.Command {
	var once bool
	var c watch.Config
	cmd := &cobra.Command{
		Use:   "watch [ZONE]",
		Short: "Show the field, the agents and the running episode, live",
		Long:  "Show the field, the agents and the running episode, live. Press ? for the keys.\nWhen its output is not a terminal, it prints one plain frame.",
		Example: `  castellan watch
  castellan watch src/auth --filter failure
  castellan watch --json | jq '.agents[] | select(.state == "waiting")'`,
		Args: cobra.MaximumNArgs(1),
		PreRun: func(*cobra.Command, []string) { // decisions are made under a name that says where they came from
			a.agent = cmp.Or(a.agent, os.Getenv("CASTELLAN_AGENT"), "watch")
		},
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, args []string) (err error) {
			if c.Scope, err = s.Workspace.Scope(append(args, field.Top)[0]); err != nil {
				return usageError{err}
			}
			if len(c.Filter) > watch.MaxFilter {
				return usage("--filter: expected at most %d bytes, got %d", watch.MaxFilter, len(c.Filter))
			}
			c.Session = s.Session
			c.Resolve = func(ctx context.Context, id int64, decision string) error {
				_, err := ask[struct{}](ctx, s, "resolve_mutation", map[string]string{"id": strconv.FormatInt(id, 10), "decision": decision})
				return err
			}
			width, height := sizeFrom("COLUMNS", 100), sizeFrom("LINES", 48)
			if out, ok := a.out.(*os.File); ok && isTerminal(out) {
				if !once && !a.json && os.Getenv("TERM") != "dumb" {
					ctx, stop := interruptible(cmd.Context()) // the terminal must be put back
					defer stop()
					return watch.Run(ctx, c, out)
				}
				if w, h, err := term.GetSize(int(out.Fd())); err == nil && w > 0 && h > 0 {
					width, height = w, h
				}
			}
			scene, err := watch.Look(cmd.Context(), c)
			if err != nil {
				return err
			}
			return a.report(scene, func() { a.print(strings.TrimSuffix(watch.Frame(c, scene, width, height), "\n")) })
		}),
	}
	cmd.Flags().StringVar(&c.Filter, "filter", "", "only what has all of these `words`")
	cmd.Flags().BoolVar(&once, "once", false, "print one plain frame, even on a terminal")
	return cmd
}

func sizeFrom(variable string, fallback int) int {
	if n, err := strconv.Atoi(os.Getenv(variable)); err == nil && n > 0 {
		return min(n, 1000)
	}
	return fallback
}
