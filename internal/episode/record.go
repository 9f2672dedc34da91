package episode

import (
	"time"

	"castellan/field"
	"castellan/internal/host"
)

// Status is how a run ended, or that it has not.
type Status string

// The statuses. Only Met is a success.
const (
	Met         Status = "met"
	Failed      Status = "failed"
	BudgetSpent Status = "budget_spent"
	Interrupted Status = "interrupted"
	Live        Status = "live"
	Killed      Status = "killed" // is never saved: the record says Live, and the run is not
)

// A wake's outcome is one of these, or field.Done or field.Failed.
const (
	running = "running"
	stopped = "stopped"
)

// A Heading is what a list of runs shows of each.
type Heading struct {
	GoalID     string    `json:"goal_id"`
	Goal       string    `json:"goal"`
	Status     Status    `json:"status"`
	Reason     string    `json:"reason"`
	Started    time.Time `json:"started"`
	Ended      time.Time `json:"ended,omitzero"`
	host.Usage           // of all its wakes
}

// A Record is all that a run did, and why.
type Record struct {
	Heading
	Until        string               `json:"until,omitzero"`
	Budget       Budget               `json:"budget"`
	Ticks        int                  `json:"ticks"`
	Wakes        []Wake               `json:"wakes"`
	TaskUsage    map[string]TaskUsage `json:"task_usage,omitzero"`
	OpenTasks    []OpenTask           `json:"open_tasks,omitzero"`
	Branch       string               `json:"branch,omitzero"`
	Remote       string               `json:"remote,omitzero"`
	Landed       []Landed             `json:"landed,omitzero"`
	LandedBefore int                  `json:"landed_before,omitzero"` // tasks that the branch had at the start, and HEAD lacked
	TestEdits    []TestEdit           `json:"test_edits,omitzero"`
	Unmerged     []string             `json:"unmerged,omitzero"`     // the commits of an isolated run's attempts that were not taken
	Flaky        []string             `json:"flaky_checks,omitzero"` // the logs of checks that passed when tried again
	Checks       []Check              `json:"checks,omitzero"`
	Changes      *Changes             `json:"changes,omitzero"`
	Instruments  Instruments          `json:"instrument_summary"`
	Timeline     []Event              `json:"timeline"`
}

// A Budget is where a run stops.
type Budget struct {
	MaxWakes int     `json:"max_wakes"`
	Seconds  float64 `json:"timeout_seconds"`
	MaxCost  float64 `json:"max_cost_usd,omitzero"`
}

// A Wake is one start of one worker.
type Wake struct {
	N        int             `json:"n"`
	Node     string          `json:"node"`
	Zone     string          `json:"zone"`
	Signal   string          `json:"signal"`
	Strength float64         `json:"strength"`
	Why      string          `json:"why"`
	Causes   []field.Deposit `json:"deposits"` // the latest of those that made its pressure
	Agent    string          `json:"agent"`
	Tick     int             `json:"tick"`
	Started  time.Time       `json:"started"`
	Ended    time.Time       `json:"ended"`
	Outcome  string          `json:"outcome"`
	Exit     int             `json:"exit_code"`
	Detail   string          `json:"detail,omitzero"`
	Log      string          `json:"log"`
	Pane     string          `json:"pane,omitzero"`
	Calls    []ToolCall      `json:"tool_results,omitzero"`
	Task     string          `json:"task,omitzero"`

	// Share is the part of --max-cost that its agent was told to keep within.
	Share float64 `json:"max_cost_usd,omitzero"`

	// The rest is as an agent's stream reports it.
	host.Usage
	Message      string `json:"message,omitzero"` // the last thing that it said
	Conversation string `json:"conversation,omitzero"`
	Resumed      bool   `json:"resumed,omitzero"` // an earlier wake began the conversation
	Doing        string `json:"doing,omitzero"`   // its latest step, while it runs
}

// A Check is one run of --until or, with a Commit, of --check.
type Check struct {
	Commit string   `json:"commit,omitzero"`
	Tick   int      `json:"tick"`
	Passed bool     `json:"passed"`
	Exit   int      `json:"exit_code"`
	Millis int64    `json:"duration_ms"`
	Zones  []string `json:"zones"`
	Tests  []string `json:"tests,omitzero"` // the names of those that fail
	// EditedTests are set if the check fails only with these files as they were before the run.
	EditedTests []string `json:"edited_tests,omitzero"`
	Log         string   `json:"log"`
}

// Instruments are the tool calls that reached the run, from observations and through the live bridge.
type Instruments struct {
	Calls     int                   `json:"mcp_tool_calls"`
	Deposits  Series[DepositMade]   `json:"mcp_deposits"`
	Snapshots Series[SnapshotTaken] `json:"topology_snapshots"`
}

// DepositMade is a deposit, at the tick that drained it.
type DepositMade struct {
	Tick   int     `json:"tick"`
	Zone   string  `json:"zone"`
	Signal string  `json:"signal"`
	Amount float64 `json:"amount"`
	Source string  `json:"source"`
}

// SnapshotTaken is a call of topology_snapshot.
type SnapshotTaken struct {
	Tick  int `json:"tick"`
	Nodes int `json:"nodes"`
	Edges int `json:"edges"`
}

// An Event is one line of a run's timeline.
type Event struct {
	At   time.Time `json:"at"`
	Tick int       `json:"tick"`
	Kind string    `json:"kind"`
	Text string    `json:"text"`
}
