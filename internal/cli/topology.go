package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"castellan/internal/live"
)

func (a *app) topologyCommand() *cobra.Command {
	var mermaid bool
	cmd := &cobra.Command{
		Use:     "topology",
		Short:   "Show the workers and their edges",
		Example: "  castellan topology\n  castellan topology --mermaid",
		Args:    cobra.NoArgs,
		RunE: a.inWorkspace(func(cmd *cobra.Command, s session, _ []string) error {
			snapshot, err := ask[live.Snapshot](cmd.Context(), s, "topology_snapshot", struct{}{})
			if err != nil {
				return err
			}
			return a.report(snapshot, func() {
				if mermaid {
					a.drawTopology(snapshot.Topology)
				} else {
					a.showTopology(snapshot)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "print a Mermaid flowchart")
	return cmd
}

func (a *app) showTopology(s live.Snapshot) {
	g := s.Topology
	if s.GoalID != "" {
		a.say("Run %s, at tick %d.", s.GoalID, s.Tick)
	}
	if len(g.Nodes) == 0 {
		a.say("No workers. Add a [[worker]] to castellan.toml.")
		return
	}
	var rows [][]string
	for _, n := range g.Nodes {
		parallel := strconv.Itoa(n.Parallel)
		if n.Paused {
			parallel = "paused"
		}
		var edges []string
		for _, e := range g.Edges {
			if e.From == n.Name {
				edges = append(edges, fmt.Sprintf("%s → %s → %s", e.On, e.Signal, cmp.Or(strings.Join(e.To, ", "), "nobody")))
			}
		}
		rows = append(rows, []string{n.Name, n.Zone, n.Signal, fmt.Sprint(n.Threshold), strconv.Itoa(n.Quorum), parallel, strings.Join(edges, "; ")})
	}
	a.table("WORKER ZONE SIGNAL THRESHOLD QUORUM PARALLEL EDGES", rows)
	a.say("version %s", g.Version)
}

func (a *app) drawTopology(g live.Graph) {
	id := func(name string) int {
		return slices.IndexFunc(g.Nodes, func(n live.Node) bool { return n.Name == name })
	}
	a.say("flowchart LR")
	for i, n := range g.Nodes {
		a.say(`  n%d["%s<br>%s ≥ %v in %s"]`, i, mermaidLabel(n.Name), mermaidLabel(n.Signal), n.Threshold, mermaidLabel(n.Zone))
	}
	for i, e := range g.Edges {
		for _, to := range e.To {
			a.say(`  n%d -->|"%s: %s"| n%d`, id(e.From), e.On, mermaidLabel(e.Signal), id(to))
		}
		if len(e.To) == 0 {
			a.say(`  n%d -->|"%s"| s%d(["%s"])`, id(e.From), e.On, i, mermaidLabel(e.Signal))
		}
	}
}
