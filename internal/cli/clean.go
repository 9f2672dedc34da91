package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"castellan/internal/episode"
	"castellan/internal/git"
	"castellan/internal/land"
	"castellan/internal/workspace"
)

// oldCheckpointRefs is where the first version kept its checkpoints, which hold untracked files that a push can send.
const oldCheckpointRefs = "refs/castellan/"

type cleanOptions struct {
	olderThan             time.Duration
	all, unlanded, dryRun bool
	exposingRefs          bool // only those, for a run to ask for in case it is killed
}

// cleaned is what clean removed, and the unlanded work that it kept.
type cleaned struct {
	Runs     []string   `json:"runs"`
	Slots    []string   `json:"slots"`
	Refs     []land.Ref `json:"refs"`
	Branches []string   `json:"branches"`
	KeptRuns []string   `json:"kept_runs"`
	KeptRefs []land.Ref `json:"kept_refs"`
}

func (a *app) cleanCommand() *cobra.Command {
	var o cleanOptions
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Remove old runs, old refs, idle slots and merged branches",
		Long: `Remove old runs, with their logs and checkpoints; the refs under refs/castellan/; idle slots; and
the branches named castellan/ID that HEAD has whole.

Live runs stay. So does work that was undone, or has not landed or reached the checkout, unless --unlanded is given.`,
		Example: "  castellan clean --dry-run\n  castellan clean --all",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.olderThan < 0 {
				return usage("--older-than: expected 0 or more")
			} else if o.all {
				o.olderThan = 0
			}
			ws, err := a.workspace()
			if err != nil {
				return err
			}
			if id := liveRun(ws); o.unlanded && id != "" {
				return fmt.Errorf("--unlanded: run %s is live, and may need that work", id)
			}
			c, err := clean(cmd.Context(), ws, o)
			return errors.Join(a.report(c, func() { a.showCleaned(c, o.dryRun) }), err)
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&o.olderThan, "older-than", 7*24*time.Hour, "the `age` from which a run is old")
	flags.BoolVar(&o.all, "all", false, "remove runs of any age")
	flags.BoolVar(&o.unlanded, "unlanded", false, "also remove work that was undone, has not landed, or never reached the checkout")
	flags.BoolVarP(&o.dryRun, "dry-run", "n", false, "only say what would be removed")
	flags.BoolVar(&o.exposingRefs, "exposing-refs", false, "only delete the refs that workers made on uncommitted files")
	flags.Lookup("exposing-refs").Hidden = true
	cmd.MarkFlagsMutuallyExclusive("all", "older-than")
	return cmd
}

func clean(ctx context.Context, ws *workspace.Workspace, o cleanOptions) (c cleaned, err error) {
	if o.exposingRefs {
		c.Refs, err = land.Open(ctx, ws.Checkout).Unname(ctx, ws, o.dryRun)
		return c, err
	}
	c.Runs, c.KeptRuns = episode.OldRuns(ws, episode.Retention{OlderThan: o.olderThan, Unapplied: o.unlanded})
	if c.Slots = land.Slots(ws); !o.dryRun {
		c.Slots, err = land.RemoveIdle(ctx, ws) // which first saves any work in them, under refs that are listed below
		for _, id := range c.Runs {
			err = errors.Join(err, episode.Remove(ws, id))
		}
	}
	if ws.GitDir == "" {
		return c, err
	}
	g := git.Repo{Dir: ws.Checkout}
	listed, listErr := g.Run(ctx, "for-each-ref", "--format=%(refname) %(objectname)", oldCheckpointRefs, land.AttemptRefs, land.KeptRef)
	var deletions strings.Builder
	for line := range strings.Lines(listed) {
		name, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !o.unlanded && !strings.HasPrefix(name, oldCheckpointRefs) {
			c.KeptRefs = append(c.KeptRefs, land.Ref{Name: name, Commit: commit})
			continue
		}
		c.Refs = append(c.Refs, land.Ref{Name: name, Commit: commit})
		fmt.Fprintf(&deletions, "delete %s %s\n", name, commit)
	}
	if len(c.Refs) > 0 && !o.dryRun {
		if _, failure := g.Shielded().Feed(ctx, deletions.String(), "update-ref", "--stdin"); failure != nil {
			c.Refs, err = nil, errors.Join(err, failure)
		}
	}
	repo := land.Open(ctx, ws.Checkout)
	exposing, unnameErr := repo.Unname(ctx, ws, o.dryRun)
	branches, branchErr := cleanBranches(ctx, repo, ws, o.dryRun)
	c.Refs, c.Branches = append(c.Refs, exposing...), branches
	return c, errors.Join(err, listErr, unnameErr, branchErr)
}

// cleanBranches deletes the runs' branches that have been merged. A live run's looks so until its first task lands, so then all stay.
func cleanBranches(ctx context.Context, repo *land.Repo, ws *workspace.Workspace, dryRun bool) ([]string, error) {
	merged, err := repo.MergedBranches(ctx)
	if len(merged) == 0 || liveRun(ws) != "" {
		return nil, err
	} else if dryRun {
		return merged, nil
	}
	if _, err := repo.Shielded().Run(ctx, append([]string{"branch", "--delete", "--"}, merged...)...); err != nil {
		return nil, err
	}
	return merged, nil
}

// liveRun returns the id of a run that is live, or "".
func liveRun(ws *workspace.Workspace) string {
	if runs, _ := episode.List(ws); len(runs) > 0 && runs[0].Status == episode.Live { // live ones are listed first
		return runs[0].GoalID
	}
	return ""
}

func (a *app) showCleaned(c cleaned, dryRun bool) {
	verb, moved, slots := "removed", "moved", "slot"
	if dryRun {
		verb, moved, slots = "would remove", "would move", "slot, if idle,"
	}
	if len(c.Runs)+len(c.Slots)+len(c.Refs)+len(c.Branches) == 0 {
		a.say("Nothing to remove.")
	}
	if len(c.Runs) > 0 {
		a.say("%s %s: %s", verb, count(len(c.Runs), "run"), some(c.Runs, 10))
	}
	for _, dir := range c.Slots {
		a.say("%s the %s %s", verb, slots, dir)
	}
	for _, branch := range c.Branches {
		a.say("%s the branch %s, which is merged", verb, branch)
	}
	for _, r := range c.Refs {
		if r.Earlier != "" {
			a.say("%s %s back to %.12s (from %.12s)", moved, r.Name, r.Earlier, r.Commit)
		} else {
			a.say("%s %s (at %.12s)", verb, r.Name, r.Commit)
		}
	}
	if len(c.Refs) > 0 && !dryRun {
		a.say("Git keeps those commits until it collects its garbage, which `git gc --prune=now` does at once.")
	}
	for _, id := range c.KeptRuns {
		a.say("kept run %s, whose work waits for `castellan episodes apply %[1]s`", id)
	}
	for _, r := range c.KeptRefs {
		a.say("kept %s, which may hold work that has not landed", r.Name)
	}
}
