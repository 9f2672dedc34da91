package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"castellan/internal/checkpoint"
	"castellan/internal/episode"
	"castellan/internal/text"
)

// checkpointCommand returns a command that acts on a run's changes, or on those within some paths.
func (a *app) checkpointCommand(verb, short, long string, run func(cmd *cobra.Command, id string, c *checkpoint.Checkpoint, paths []string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID [PATH...]", Short: short, Long: short + ".\n\n" + long,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeRun,
		RunE: func(cmd *cobra.Command, args []string) error {
			ws, err := a.workspace()
			if err != nil {
				return err
			}
			c, done, err := episode.OpenCheckpoint(cmd.Context(), ws, args[0])
			if err != nil {
				return err
			}
			defer done()
			var paths []string
			for _, typed := range args[1:] {
				paths = append(paths, fromTop(ws.Checkout, typed))
			}
			return run(cmd, args[0], c, paths)
		},
	}
}

// fromTop reads a path from where the user is or, if that leads outside the checkout, from its top.
func fromTop(top, typed string) string {
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	path := typed
	if !filepath.IsAbs(path) {
		path = filepath.Join(here, path)
	}
	if inside, err := filepath.Rel(top, path); err == nil && filepath.IsLocal(inside) {
		typed = inside
	}
	return filepath.ToSlash(filepath.Clean(typed))
}

func (a *app) diffCommand() *cobra.Command {
	return a.checkpointCommand("diff", "Show a run's changes as a patch", "Files that were too large to save are left out.",
		func(cmd *cobra.Command, _ string, c *checkpoint.Checkpoint, paths []string) error {
			patch, err := c.Diff(cmd.Context(), paths)
			if err != nil {
				return err
			}
			return a.report(struct {
				Patch string `json:"patch"`
			}{patch}, func() {
				switch {
				case patch == "":
				case isTerminal(a.out):
					a.say("%s", patch)
				default: // git apply needs every byte, line ends included
					a.print(patch)
				}
			})
		})
}

func (a *app) undoCommand() *cobra.Command {
	return a.checkpointCommand("undo", "Revert a run's changes, in the files that are still as it left them",
		"It names the files that it leaves, and exits 1 if one of those has a change of the run's. It touches\n"+
			"neither the index nor any commit. `castellan episodes apply` makes the changes again.",
		func(_ *cobra.Command, id string, c *checkpoint.Checkpoint, paths []string) error {
			r, err := c.Undo(checkpoint.Options{Paths: paths})
			if err != nil {
				return err
			}
			return a.reportRestored(r, "reverted in "+c.Top(), "redo: castellan episodes apply "+id+"\nIf an edit of yours went too, add its path to that. `castellan clean` keeps it.")
		})
}

func (a *app) applyCommand() *cobra.Command {
	var markers bool
	cmd := a.checkpointCommand("apply", "Make a run's changes in the checkout, after an undo or a clash",
		"A file that has changed meanwhile is merged. One that clashes is left and named, and the exit status is then 1.",
		func(cmd *cobra.Command, id string, c *checkpoint.Checkpoint, paths []string) error {
			r, err := c.Apply(cmd.Context(), checkpoint.Options{Paths: paths, Markers: markers})
			if err != nil {
				return err
			}
			next := "undo: castellan episodes undo " + id
			if len(r.Left) > 0 && !markers {
				next += fmt.Sprintf("\nmerge by hand: castellan episodes apply %s --markers", id)
			}
			return a.reportRestored(r, "changed in "+c.Top(), next)
		})
	cmd.Flags().BoolVar(&markers, "markers", false, "write git's conflict markers into the files that clash")
	return cmd
}

func (a *app) reportRestored(r checkpoint.Result, what, next string) error {
	err := a.report(r, func() {
		a.say("%s %s", count(len(r.Done), "file"), text.Line(what))
		a.listChanges(r.Done, len(r.Done))
		for _, left := range r.Left {
			a.say("left %s: %s", text.Line(left.Path), left.Why)
		}
		for _, file := range r.Marked {
			a.say("%s has conflict markers", text.Line(file))
		}
		if len(r.Done)+len(r.Left) > 0 {
			a.say("%s", next)
		}
	})
	if err == nil && (len(r.Marked) > 0 || slices.ContainsFunc(r.Left, func(l checkpoint.Left) bool { return !l.Foreign })) {
		return exitStatus(1)
	}
	return err
}
