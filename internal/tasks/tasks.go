// Package tasks keeps the backlog. A signal is evidence, and may merge and fade. A task is an
// obligation: it has an identity, and ends only when someone finishes or cancels it.
//
// A task is held by a claim, so it is ready again once that claim has lapsed. While it is
// ready it shows as the task signal on its zones, which is how reads and waits see it.
package tasks

import (
	"cmp"
	"path"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/fault"
	"castellan/internal/store"
	"castellan/internal/text"
)

// The statuses.
const (
	Waiting   = "waiting" // for its prerequisites
	Ready     = "ready"
	Taken     = "taken"
	Done      = "done"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// Statuses are all of them, in the order that lists show them.
var Statuses = []string{Ready, Taken, Waiting, Failed, Done, Cancelled}

// Open are the statuses of the tasks that are still owed. A failed one is among them until someone cancels it.
var Open = Statuses[:4]

// Limits on one task.
const (
	MaxID    = 64
	MaxTitle = 512
	MaxBody  = 64 << 10
	MaxZones = 256
	MaxAfter = 1000

	DefaultPriority = 2
	LastPriority    = 4
)

// A Task is a task as replies show it, and as a line of an export.
type Task struct {
	ID       string   `json:"id"`
	Title    string   `json:"title"`
	Body     string   `json:"body,omitzero" jsonschema:"left out of lists: ask by id"`
	Zones    []string `json:"zones,omitempty"`
	After    []string `json:"after,omitempty"`
	Priority int      `json:"priority"`
	Status   string   `json:"status" jsonschema:"waiting, ready, taken, done, failed or cancelled"`
	WaitsFor []Wait   `json:"waits_for,omitempty" jsonschema:"the prerequisites that are not done"`
	Agent    string   `json:"agent,omitzero" jsonschema:"who has it, or who finished it"`
	Stage    string   `json:"stage,omitzero" jsonschema:"how far a run has got with it"`
	Attempts int      `json:"attempts"`
	Commit   string   `json:"commit,omitzero" jsonschema:"what landed"`
	Ref      string   `json:"ref,omitzero" jsonschema:"the git ref that keeps its last attempt"`
	Author   string   `json:"author,omitzero"`
	Pressure float64  `json:"pressure,omitzero"`
	History  []Change `json:"history,omitempty" jsonschema:"oldest first"`

	Token   int64  `json:"-"` // of the claim that holds it
	Landing string `json:"-"` // see Progress
}

// A Wait is a prerequisite that is not done.
type Wait struct {
	ID     string `json:"id"`
	Status string `json:"status"`
}

// A Change is one entry of a task's history.
type Change = store.TaskChange

// show returns a task without its history, or what it waits for.
func show(t store.Task) Task {
	return Task{ID: t.ID, Title: t.Title, Body: t.Body, Zones: t.Zones, After: t.After, Priority: t.Priority, Status: t.Status, Agent: t.Agent,
		Stage: t.Stage, Attempts: t.Attempts, Commit: t.Commit, Ref: t.Ref, Author: t.Author, Pressure: t.Pressure, Token: t.Token, Landing: t.Landing}
}

func showWhole(tx *board.Tx, t store.Task) Task {
	shown := showList(tx, []store.Task{t})[0]
	shown.History = tx.TaskHistory(t.Seq)
	return shown
}

// Get returns one task, whole.
func Get(tx *board.Tx, id string) (Task, error) {
	t, err := find(tx, id)
	if err != nil {
		return Task{}, err
	}
	return showWhole(tx, t), nil
}

func find(tx *board.Tx, id string) (store.Task, error) {
	t, ok := tx.Task(id)
	if !ok {
		return t, fault.New(fault.NotFound, "there is no task %q", text.Clip(id, MaxID)).WithHint("castellan_task_search, or `castellan tasks --all`, lists them.")
	}
	return t, nil
}

// NameZone returns the zone that stands for a task itself. It is a name, so a claim on it keeps nobody out of any file.
func NameZone(id string) string { return path.Join("task", id) }

// Scopes returns the zones that a task's holder claims: its own, or if it has none, its NameZone.
func Scopes(s board.Session, id string, zones []string) []field.Scope {
	if len(zones) == 0 {
		return []field.Scope{{Base: NameZone(id), File: true}}
	}
	scopes := make([]field.Scope, len(zones))
	for i, zone := range zones {
		scope, _ := field.ParseScope(zone, s.Workspace.Kind) // what is no valid glob was the name of a real file, which has since gone
		scopes[i] = cmp.Or(scope, field.Scope{Base: zone})
	}
	return scopes
}

// permit refuses a task that has a zone which is not allowed. A nil allowed permits all, and so does the zero task.
func permit(tx *board.Tx, t store.Task, allowed func(field.Scope) bool) error {
	if t.ID == "" && len(t.Zones) == 0 || allowed == nil {
		return nil
	}
	for _, zone := range Scopes(tx.Session, t.ID, t.Zones) {
		if !allowed(zone) {
			return fault.New(fault.GovernanceDenied, "the task %s concerns %s, which policy keeps you out of", t.ID, zone).WithHint("Ask a person, and do not work around the rules.")
		}
	}
	return nil
}

// record adds to a task's history. The caller stores the task.
func record(tx *board.Tx, t *store.Task, c Change) {
	if c.At.IsZero() {
		c.At, c.Agent = tx.Now, cmp.Or(c.Agent, tx.Session.Agent)
	}
	t.Changes++
	tx.AddTaskChange(t.Seq, t.Changes, c)
}
