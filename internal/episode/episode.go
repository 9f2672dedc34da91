// Package episode is the engine: a scheduler over the workspace's one field,
// which wakes workers where pressure builds until a goal is met or a budget spent.
//
// One goroutine owns all of an episode's state. It ticks on a deposit, a
// worker's exit or a timer, and sleeps otherwise.
//
// A tick (tick.go) chooses what to wake (choose.go) and starts it (wake.go). Each
// worker runs in a goroutine (worker.go), and its report is judged (outcome.go). With
// nothing to wake, the run checks (check.go), waits or ends (idle.go).
//
// Tasks are chosen from the backlog (backlog.go). A task, or any work in a slot, is an
// assignment (assignment.go), which may take several wakes: its worker's (slotwake.go)
// and a reviewer's (review.go), on the way through the merge queue (queue.go).
package episode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"castellan/field"
	"castellan/internal/checkpoint"
	"castellan/internal/live"
	"castellan/internal/mux"
	"castellan/internal/settings"
	"castellan/internal/workspace"
	"castellan/registry"
	"castellan/trace"
)

// Config is what a run is asked to do.
type Config struct {
	ID, Goal string
	// Worker, if set, is the run's only worker. Otherwise they are those of the settings.
	Worker *settings.Worker

	Until          string // a shell command that must pass
	ZoneByFile     bool
	AllowTestEdits bool // the check need not pass with the tests as they were
	MCP            bool // serve the tool calls in observations
	Tmux           bool

	Landing

	// Zero values take the defaults, which depend on the workers.
	Workers  int
	MaxWakes int
	Timeout  time.Duration
	Linger   *time.Duration
	MaxCost  float64 // dollars; 0 sets no limit

	// Tools is the run's session, which has made no call yet.
	Tools *registry.Session
	// Progress is told of each event as it happens, from any goroutine.
	Progress func(Event)
	// Begun, if set, is called once the id is this run's.
	Begun func()
}

// An Engine is one episode.
type Engine struct {
	Config
	ws    *workspace.Workspace
	host  *live.Host
	panes *mux.Session

	record Record
	saving saving
	said   map[string]bool // by noteOnce

	began     time.Time
	maxWakes  int
	timeout   time.Duration
	linger    time.Duration
	hasAgents bool    // one of its workers is, or has been, a coding agent
	ending    *ending // set once the run is to end
	trouble   string  // what is keeping ticks from working, if anything

	outlook         outlook
	situation       field.Situation
	lastBusy        time.Time // when a wake last ended, or an attached client last called
	topologyChanged time.Time

	active     map[int64]*activeWake // by the token of its claim
	exits      chan *activeWake
	unreleased []release             // the store has not been told of these
	unsure     []string              // agents whose claim may have been stored, though they never started
	lastFailed map[string]bool       // by workName
	lastCalls  map[string][]ToolCall // by node
	barred     map[string]bool       // zones whose wakes policy denied at the last choice

	assignments map[string]*assignment // by key
	followUps   []*assignment          // those that wait for another wake
	unreported  []taskProgress
	unstartable map[string]string // by task, why it cannot start on this run's branch
	lookAgain   bool              // this tick has changed the backlog since it read it
	mustPlan    bool
	unfinished  unfinished
	slots       *slots // nil if workers work in the checkout
	mail        mailbox

	check      *checker               // nil without --until
	checkpoint *checkpoint.Checkpoint // nil until a worker edits the checkout itself
	inPlace    inPlace
	stamps     checkoutStamps
}

// An ending is how a run ends, and why.
type ending struct {
	status Status
	reason string
}

// ErrNoWorker refuses a run of tasks that nobody would do.
var ErrNoWorker = errors.New(`no worker takes tasks: give one as --with AGENT, as -- COMMAND, or as a [[worker]] with signal = "task" in castellan.toml`)

// Run runs an episode to its end, and saves its record. An error with no record means that it never began.
func Run(ctx context.Context, config Config) (*Record, error) {
	e := &Engine{
		Config: config, ws: config.Tools.Workspace,
		situation: field.Situation{Running: map[string]int{}, Ended: map[field.Post]time.Time{}},
		active:    map[int64]*activeWake{}, exits: make(chan *activeWake),
		lastFailed: map[string]bool{}, lastCalls: map[string][]ToolCall{}, said: map[string]bool{},
		assignments: map[string]*assignment{}, unstartable: map[string]string{},
	}
	if err := e.begin(ctx); err != nil {
		return nil, err
	}
	work, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWork()
	if err := e.prepare(ctx, work); ctx.Err() != nil {
		e.end(Interrupted, "stopped by a signal")
	} else if errors.Is(err, context.DeadlineExceeded) {
		e.end(BudgetSpent, "its %s were up before the first wake", short(e.timeout))
	} else if err != nil {
		e.end(Failed, "%v", err)
	}
	e.loop(ctx, work)
	stopWork()
	return &e.record, e.finish(ctx)
}

// CallMCPTool calls a tool for a worker, through the registry that `castellan mcp` serves.
func (e *Engine) CallMCPTool(ctx context.Context, agent, tool string, args []byte) registry.Result {
	return e.Tools.For(agent).Call(ctx, registry.Request{Name: tool, Arguments: args})
}

// begin sets the budget, and makes the run live.
func (e *Engine) begin(ctx context.Context) (err error) {
	e.began = time.Now()
	e.lastBusy = e.began
	e.record = Record{Heading: Heading{GoalID: e.ID, Goal: trace.Mask(e.Goal), Started: e.began.UTC()}, Until: trace.Mask(e.Until)}
	e.setBudget(commandWakes, commandTime)
	if e.Until != "" {
		e.check = newChecker()
	}
	if err := e.survey(ctx); err != nil {
		return err
	}
	if e.forTasks() && !slices.ContainsFunc(e.outlook.Topology.Nodes, takesTasks) {
		return ErrNoWorker
	}
	if e.Linger != nil {
		e.linger = *e.Linger
	} else if len(e.workers(e.outlook.Settings)) == 0 {
		e.linger = time.Minute
	}
	if e.host, err = live.Start(ctx, e.ws, e.snapshot()); err != nil {
		return err
	}
	// The run's own calls go through the live queue as an attached client's do, and are counted with them.
	return e.Tools.Attach(e.ID)
}

func (e *Engine) workers(s *settings.Settings) []settings.Worker {
	if e.Worker != nil {
		return []settings.Worker{*e.Worker}
	}
	return s.Workers
}

// prepare says what the run will do, and finds what would keep it from doing that.
func (e *Engine) prepare(ctx, work context.Context) (err error) {
	if e.Begun != nil {
		e.Begun()
	}
	if err := e.beginRecord(); err != nil {
		return err
	}
	e.tidy(ctx)
	e.loadUnfinished()
	if err := e.preparePlan(ctx); err != nil {
		return err
	}
	open := e.scaleBudget(ctx)
	e.note("start", "run %s is live, with a budget of %d wakes and %s", e.ID, e.maxWakes, short(e.timeout))
	workers := e.workers(e.outlook.Settings)
	if len(workers) == 0 {
		e.note("start", "no worker: give one as `-- COMMAND`, `--with AGENT`, or [[worker]] in castellan.toml")
		e.note("start", "serving `castellan mcp --attach %s` until it has been quiet for %s", e.ID, short(e.linger))
	}
	if e.wantsSlots() {
		e.slots = e.newSlots(ctx, work)
		workers = append(slices.Clone(workers), e.slots.reviewer)
	}
	for _, w := range workers {
		if w.IsAgent() {
			if _, err := e.agentCLI(w.With); err != nil {
				return err
			}
		}
	}
	if e.Tmux {
		if e.panes, err = mux.NewSession(ctx, e.ID); errors.Is(err, mux.ErrNone) {
			return fmt.Errorf("--mux tmux: %w; install tmux, or leave the flag out", err)
		} else if err != nil {
			return fmt.Errorf("--mux tmux: %w", err)
		}
		e.note("start", "watch the workers with: %s", strings.Join(e.panes.AttachCommand(), " "))
	}
	if e.slots == nil {
		return e.checkInPlace()
	} else if e.forTasks() && open == 0 && !e.mustPlan && e.linger == 0 {
		e.end(Met, "no task was open")
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, e.began.Add(e.timeout))
	defer cancel()
	return e.openSlots(ctx, work)
}

// end makes the run end for this reason, unless it is ending already.
func (e *Engine) end(status Status, format string, args ...any) {
	if e.ending == nil {
		e.ending = &ending{status, fmt.Sprintf(format, args...)}
	}
}

// finish waits for whatever was stopped, takes in the last of the queue, and saves the record.
// The end of interrupt stops only what the run can do without.
func (e *Engine) finish(interrupt context.Context) error {
	ctx := context.WithoutCancel(interrupt)
	for len(e.active) > 0 {
		e.exited(<-e.exits)
	}
	if e.check != nil && e.check.running {
		<-e.check.done
	}
	e.closeSlots(ctx)
	if e.panes != nil {
		e.panes.Close()
	}
	_ = e.storeProgress(ctx)
	_ = e.release(ctx) // what cannot be released ends with this process
	e.reportTestEdits(ctx, interrupt)
	e.record.Ticks++
	e.listOpenTasks(ctx)
	e.dropUnfinished()
	e.compare(ctx)
	e.record.total()
	e.record.Status, e.record.Reason, e.record.Ended = e.ending.status, trace.Mask(e.ending.reason), time.Now().UTC()
	if e.saving.begun { // while the run is still live, so that no reader takes it for killed; endRecord reports a failure
		_ = e.record.save(e.ws, false)
	}
	entries, err := e.host.End(ctx)
	if e.takeIn(entries); err != nil {
		e.note("trouble", "the live bridge did not close cleanly: %v", err)
	}
	e.note("end", "%s: %s", e.record.Status, e.record.Reason)
	return e.endRecord()
}
