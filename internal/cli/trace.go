package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"castellan/internal/text"
	"castellan/registry"
	"castellan/trace"
)

// A traceFilter has a glob for each member of an event. An empty one keeps all.
type traceFilter struct {
	event, tool, source, verdict, goal, agent string
	since                                     time.Duration
	failed                                    bool
}

func (f traceFilter) keeps(e trace.Event) bool {
	match := func(glob, value string) bool {
		return glob == "" || glob == value || doublestar.MatchUnvalidated(glob, value)
	}
	return match(f.event, e.Event) && match(f.source, e.Source) && match(f.verdict, e.Verdict) && match(f.goal, e.GoalID) &&
		match(f.agent, e.Agent) && (match(f.tool, e.Tool) || match(registry.Prefix+f.tool, e.Tool)) &&
		(!f.failed || e.Error != "") && (f.since == 0 || time.Since(e.Time) <= f.since)
}

func (a *app) traceCommand() *cobra.Command {
	var f traceFilter
	var last int
	var follow bool
	cmd := &cobra.Command{
		Use:   "trace",
		Short: "Show the latest calls and events, or follow them",
		Long:  "Show the latest calls and events, or follow them. Filters take globs, and --agent is one of them here.",
		Example: `  castellan trace --follow
  castellan trace --verdict deny --since 1h
  castellan trace --tool 'claim*' --agent alice --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ws, err := a.workspace()
			if err != nil {
				return err
			}
			if last < 0 {
				return usage("--limit: expected 0 or more, got %d", last)
			}
			dir := filepath.Join(ws.StateDir, "trace")
			if follow { // only a folder that exists can be watched
				if _, err := ws.MakeState("trace"); err != nil {
					return err
				}
			}
			f.agent = a.agent
			r := trace.NewReader(dir, f.keeps)
			defer r.Close()
			lines, err := r.Last(last)
			for _, line := range lines {
				a.showEvent(line)
			}
			if err != nil || !follow {
				return err
			}
			return r.Follow(cmd.Context(), a.showEvent)
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&follow, "follow", "f", false, "keep printing events as they happen")
	flags.IntVarP(&last, "limit", "n", 100, "how many of the latest events")
	flags.StringVar(&f.event, "event", "", "only this `kind`, such as mcp_tool, mcp_discovery, deposit or wake")
	flags.StringVar(&f.tool, "tool", "", "only calls of this `tool`")
	flags.StringVar(&f.source, "source", "", "only this `source`, such as mcp, episode or hook")
	flags.StringVar(&f.verdict, "verdict", "", "only this `verdict`: allow, deny or invalid")
	flags.StringVar(&f.goal, "goal", "", "only the run with this `id`")
	flags.DurationVar(&f.since, "since", 0, "only events this recent, such as 10m")
	flags.BoolVar(&f.failed, "errors", false, "only calls that failed")
	return cmd
}

func (a *app) showEvent(line trace.Line) {
	if a.json {
		a.print(text.JSON(string(line.Text)))
		return
	}
	e := line.Event
	words := []string{e.Verdict, e.Error, string(e.Args), e.Zone, e.Signal, "", e.Detail}
	if e.Amount != 0 {
		words[5] = fmt.Sprint(e.Amount)
	}
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	a.say("%s", text.Line(fmt.Sprintf("%s  %-16s  %-12s  %-28s  %s", e.Time.Local().Format("Jan 02 15:04:05.000"),
		e.Agent, e.Source, cmp.Or(e.Tool, e.Event), strings.Join(words, " "))))
}
