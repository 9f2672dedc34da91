package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"castellan/internal/episode"
	"castellan/internal/fault"
	"castellan/internal/workspace"
	"castellan/trace"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs [ID] [WAKE]",
		Short: "Show what a run's workers and checks printed, and each step of its agents",
		Long: `Show what a run's workers and checks printed, and each step of its agents.

With no ID it is the newest run, a live one first. WAKE is a wake's number, or a log's name, such as check-1.`,
		Example:           "  castellan episodes logs -f\n  castellan episodes logs shop 3",
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: a.completeRun,
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, args []string) error {
			id, only, err := chooseLog(s.Workspace, args)
			if err != nil {
				return err
			}
			if _, err := os.Stat(filepath.Join(episode.LogDir(s.Workspace, id), only+".log")); only != "" && err != nil && (!follow || !episode.IsLive(s.Workspace, id)) {
				return fault.New(fault.NotFound, "run %s has no log named %s", id, only).WithHint("`castellan episodes show %s` lists its wakes.", id)
			}
			logs := episode.LogReader{Workspace: s.Workspace, ID: id,
				Wanted: func(name string) bool { return only == "" || name == only },
				Line:   func(name, line string) { a.showLogLine(name, line, only == "") }}
			if follow {
				return logs.Follow(cmd.Context())
			}
			return logs.Read()
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run ends")
	return cmd
}

// chooseLog returns the run that the arguments mean, and the one log that they name, if any.
func chooseLog(ws *workspace.Workspace, args []string) (id, name string, _ error) {
	runs, err := episode.List(ws)
	if err != nil {
		return "", "", err
	} else if len(runs) == 0 {
		return "", "", fault.New(fault.NotFound, "there are no runs")
	}
	isNumber := func(s string) bool { _, err := strconv.Atoi(s); return err == nil }
	switch id = runs[0].GoalID; {
	case len(args) == 0:
		return id, "", nil
	case slices.ContainsFunc(runs, func(r episode.Listed) bool { return r.GoalID == args[0] }):
		id, args = args[0], args[1:]
	case len(args) == 2 || !isNumber(args[0]):
		return "", "", fault.New(fault.NotFound, "no run has the id %q", args[0]).WithHint("`castellan episodes` lists them.")
	}
	if name = strings.Join(args, ""); isNumber(name) {
		name = "wake-" + name
	}
	return id, name, nil
}

func (a *app) showLogLine(name, line string, named bool) {
	line = trace.Mask(ansi.Strip(line)) // colours can hide a secret from the log's own masking, and older logs had none
	switch {
	case a.json:
		err := a.printJSON(struct {
			Log  string `json:"log"`
			Line string `json:"line"`
		}{name, line})
		a.unwritten = cmp.Or(a.unwritten, err)
	case named:
		a.say("%-8s | %s", name, line)
	default:
		a.say("%s", line)
	}
}
