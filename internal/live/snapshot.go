package live

import (
	"time"

	"castellan/field"
)

// A Snapshot is the topology and the field at one tick of a run or, with no
// GoalID, of the workspace now.
type Snapshot struct {
	GoalID    string     `json:"goal_id,omitzero" jsonschema:"the live run that this comes from, if any"`
	Goal      string     `json:"goal,omitzero"`
	Started   time.Time  `json:"started,omitzero"`
	Tick      int        `json:"tick"`
	Topology  Graph      `json:"topology"`
	Zones     []Heat     `json:"zones" jsonschema:"the strongest cells"`
	WakeStats WakeStats  `json:"wake_stats"`
	Running   []Running  `json:"running,omitzero" jsonschema:"the wakes in progress"`
	Budget    Budget     `json:"budget,omitzero"`
	Mutations []Mutation `json:"mutations" jsonschema:"the latest proposals"`
}

// A Graph is a topology as replies show it.
type Graph struct {
	Version string `json:"version"`
	Nodes   []Node `json:"nodes"`
	Edges   []Edge `json:"edges"`
}

// A Node is a worker. Its command is not shown, since that may hold a secret.
type Node struct {
	Name      string  `json:"name"`
	Zone      string  `json:"zone"`
	Signal    string  `json:"signal"`
	Threshold float64 `json:"threshold"`
	Quorum    int     `json:"quorum"`
	Parallel  int     `json:"parallel"`
	Cooldown  float64 `json:"cooldown_seconds,omitzero"`
	Paused    bool    `json:"paused,omitzero"`
}

// An Edge is an outcome of one worker, the signal that it leaves, and who watches that.
type Edge struct {
	From   string   `json:"from"`
	On     string   `json:"on"`
	Signal string   `json:"signal"`
	To     []string `json:"to"`
}

// Heat is the strength of one cell.
type Heat struct {
	Zone     string  `json:"zone"`
	Signal   string  `json:"signal"`
	Strength float64 `json:"strength"`
}

// WakeStats counts a run's wakes.
type WakeStats struct {
	Wakes   int      `json:"wakes"`
	Running int      `json:"running"`
	Done    int      `json:"done"`
	Failed  int      `json:"failed"`
	Cost    *float64 `json:"cost_usd,omitzero"`
	// CostPartial is set if the wakes may have cost more than they have reported.
	CostPartial bool `json:"cost_partial,omitzero"`
}

// Running is a wake in progress.
type Running struct {
	Node    string    `json:"node"`
	Zone    string    `json:"zone"`
	Task    string    `json:"task,omitzero"`
	Agent   string    `json:"agent"`
	Started time.Time `json:"started"`
	Doing   string    `json:"doing,omitzero"` // an agent's latest step
}

// A Budget is where a run stops, whatever is left to do.
type Budget struct {
	MaxWakes int       `json:"max_wakes"`
	Deadline time.Time `json:"deadline"`
}

// A Mutation is a proposal as lists show it.
type Mutation struct {
	ID int64 `json:"id"`
	field.Mutation
	Status   string `json:"status"`
	Proposer string `json:"proposer"`
	Resolver string `json:"resolver,omitzero"`
	Reason   string `json:"reason,omitzero"`
	Preview  string `json:"preview,omitzero"`
}

// Draw returns t as replies show it.
func Draw(t field.Topology) Graph {
	g := Graph{Version: t.Version()}
	for _, n := range t.Nodes {
		g.Nodes = append(g.Nodes, Node{n.Name, n.Scope.String(), n.Signal, n.Threshold, n.Quorum, n.Parallel, n.Cooldown.Seconds(), n.Paused})
	}
	for _, e := range t.Edges {
		g.Edges = append(g.Edges, Edge{e.From, string(e.On), e.Signal, t.Watchers(e.Signal)})
	}
	return g
}
