package episode

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/field"
	"castellan/internal/fault"
	"castellan/internal/live"
	"castellan/internal/workspace"
)

// Status is how a run ended.
type Status string

// The statuses. Only Met is a success.
const (
	Met         Status = "met"
	Failed      Status = "failed"
	BudgetSpent Status = "budget_spent"
	Interrupted Status = "interrupted"
)

// A wake's outcome is one of these, or field.Done or field.Failed.
const (
	running = "running"
	stopped = "stopped"
)

// A Heading is what a list of runs shows of each.
type Heading struct {
	GoalID  string    `json:"goal_id"`
	Goal    string    `json:"goal"`
	Status  Status    `json:"status"`
	Reason  string    `json:"reason"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
}

// A Record is all that a run did, and why.
type Record struct {
	Heading
	Until       string      `json:"until,omitzero"`
	Budget      Budget      `json:"budget"`
	Ticks       int         `json:"ticks"`
	Wakes       []Wake      `json:"wakes"`
	Checks      []Check     `json:"checks,omitzero"`
	Changes     *Changes    `json:"changes,omitzero"`
	Instruments Instruments `json:"instrument_summary"`
	Timeline    []Event     `json:"timeline"`
}

// A Budget is where a run stops.
type Budget struct {
	MaxWakes int     `json:"max_wakes"`
	Seconds  float64 `json:"timeout_seconds"`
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
}

// A Check is one run of --until.
type Check struct {
	Tick   int      `json:"tick"`
	Passed bool     `json:"passed"`
	Exit   int      `json:"exit_code"`
	Millis int64    `json:"duration_ms"`
	Zones  []string `json:"zones"`
	Log    string   `json:"log"`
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

// Path returns where the record of a run is kept.
func Path(ws *workspace.Workspace, id string) string {
	return filepath.Join(ws.StateDir, "episodes", id+".json")
}

// save streams the record into place, since it may be far larger than the run.
func (r *Record) save(ws *workspace.Workspace) error {
	dir, err := ws.MakeState("episodes")
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, r.GoalID+".*.new")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	err = json.MarshalEncode(jsontext.NewEncoder(file, jsontext.AllowInvalidUTF8(true)), r)
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), Path(ws, r.GoalID))
}

// Load returns the record of a run that has ended.
func Load(ws *workspace.Workspace, id string) (r Record, err error) {
	if err := live.CheckID(id); err != nil {
		return r, fault.As(err, fault.InvalidArguments)
	}
	return read[Record](ws, id)
}

func read[T any](ws *workspace.Workspace, id string) (v T, err error) {
	file, err := os.Open(Path(ws, id))
	if errors.Is(err, fs.ErrNotExist) {
		return v, fault.New(fault.NotFound, "no run that has ended has the id %q", id).WithHint("`castellan episodes` lists them.")
	} else if err != nil {
		return v, err
	}
	defer file.Close()
	if err := json.UnmarshalRead(file, &v); err != nil {
		return v, fmt.Errorf("%s: %w", Path(ws, id), err)
	}
	return v, nil
}

// A Listed is a run in a list.
type Listed struct {
	Heading
	Wakes int `json:"wakes"`
}

// List returns the runs that have ended, newest first. A record that cannot be read is listed as such.
func List(ws *workspace.Workspace) (runs []Listed, _ error) {
	entries, err := os.ReadDir(filepath.Dir(Path(ws, "")))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			r, err := read[struct {
				Heading
				Wakes []struct{} `json:"wakes"`
			}](ws, id)
			if err != nil {
				r.Heading = Heading{GoalID: id, Status: "unreadable", Reason: err.Error()}
			}
			runs = append(runs, Listed{r.Heading, len(r.Wakes)})
		}
	}
	slices.SortFunc(runs, func(a, b Listed) int { return b.Started.Compare(a.Started) })
	return runs, nil
}
