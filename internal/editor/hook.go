package editor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/culprit"
	"castellan/internal/fault"
	"castellan/internal/text"
	"castellan/internal/workspace"
	"castellan/registry"
	"castellan/trace"
)

const (
	claimTool   = registry.Prefix + "claim_zone"
	depositTool = registry.Prefix + "deposit_signal"

	// deadline is the longest that a hook keeps its host waiting, whatever happens.
	deadline    = 750 * time.Millisecond
	eventBytes  = 32 << 20
	outputBytes = 256 << 10 // of a failed command, from each end
	blamedFiles = 20
	closeEvery  = 16
)

// A Hook answers one event of a host.
type Hook struct {
	Host  string
	Root  string // as by --root
	Agent string // if set, the name of all of the host's conversations
	// Open returns the registry that deposits go through. It may be left open, for the process is about to end.
	Open func(*workspace.Workspace) *registry.Registry
}

// progress is how far a hook has got. Whatever then goes wrong, it is what the host is told.
type progress struct {
	sync.Mutex
	ws    *workspace.Workspace
	reply any
}

func (p *progress) set(ws *workspace.Workspace, reply any) {
	p.Lock()
	defer p.Unlock()
	p.ws, p.reply = ws, reply
}

// Answer reads an event and writes the reply, which is always one that lets the host go on.
// It returns its own failure, if any, having recorded it for doctor.
func (h Hook) Answer(ctx context.Context, in io.Reader, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	p, done := &progress{reply: struct{}{}}, make(chan error, 1)
	go func() {
		defer func() {
			if r := recover(); r != nil {
				done <- fmt.Errorf("panic: %v", r)
			}
		}()
		done <- h.answer(ctx, in, p)
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = fmt.Errorf("gave up after %v: the event did not arrive, another process holds the store, or its database is out of reach", deadline)
	}
	p.Lock()
	defer p.Unlock()
	reply, _ := json.Marshal(p.reply, jsontext.AllowInvalidUTF8(true)) // it holds only strings
	fmt.Fprintln(out, text.JSON(string(reply)))
	if err != nil {
		if p.ws == nil && !fault.Is(err, fault.NoWorkspace) {
			p.ws, _ = workspace.Find(workspace.Start(h.Root))
		}
		recordFailure(p.ws, h.Host, err)
	}
	return err
}

func (h Hook) answer(ctx context.Context, in io.Reader, p *progress) error {
	// A host may count it as an error if its event is not read, so that comes first.
	input, err := io.ReadAll(io.LimitReader(text.Reader(in), eventBytes+1))
	if err != nil || len(input) > eventBytes {
		return cmp.Or(err, fmt.Errorf("the event is larger than %d MB", eventBytes>>20))
	}
	host, err := Lookup(h.Host)
	if err != nil {
		return err
	}
	e, host, err := parse(host, input)
	if err != nil || e.moment == unknown {
		return err
	}
	p.set(nil, host.dialect.reply(e, verdict{}))
	ws, err := h.workspace(e)
	if err != nil {
		return err
	}
	p.set(ws, host.dialect.reply(e, verdict{}))
	visit, err := h.visit(e, host)
	if err != nil {
		return err
	}
	var zones []string
	for _, file := range e.files {
		if zone, err := ws.Zone(file); err == nil { // others lie outside the workspace
			zones = append(zones, zone)
		}
	}
	var v verdict
	var agent string
	r := h.Open(ws)
	// The last process to close the store folds its log in, which means waiting for the disk.
	// Every hook doing so would be slow, and none doing so would let the log grow for ever.
	if rand.IntN(closeEvery) == 0 {
		defer r.Board.Close()
	}
	if err := r.Board.Converse(ctx, visit, func(c *board.Conversation) { v, agent = advise(c, e, zones), c.Name() }); err != nil {
		return err
	}
	p.set(ws, host.dialect.reply(e, v))
	if v.deny {
		r.Trace.Write(trace.Event{Event: "edit_denied", Time: time.Now(), Agent: agent, Source: board.SourceHook, Zone: zones[0]})
	}
	if e.moment != afterTool {
		return nil
	}
	// Without an id from the host, only the same bytes again are taken for the same event.
	key := digest(e.conversation, cmp.Or(e.id, string(input)))
	return deposit(ctx, r, agent, key, marks(ws, e, zones))
}

// workspace returns the one that the host's server has, seen from the worktree that the event is in.
func (h Hook) workspace(e event) (*workspace.Workspace, error) {
	ws, err := workspace.Find(workspace.Start(h.Root, e.project))
	if err != nil || ws.GitDir == "" {
		return ws, err
	}
	dir := e.cwd
	if len(e.files) > 0 {
		for dir = filepath.Dir(e.files[0]); !exists(dir) && dir != filepath.Dir(dir); {
			dir = filepath.Dir(dir)
		}
	}
	if other, err := workspace.Find(dir, false); err == nil && other.GitDir == ws.GitDir {
		return other, nil
	}
	return ws, nil
}

func (h Hook) visit(e event, host Host) (v board.Visit, err error) {
	v = board.Visit{Conversation: digest(e.conversation), Declared: h.Agent != "", Shared: host.shared, State: board.Working, Evidence: e.name + " hook"}
	switch e.moment {
	case started:
		if v.Starting = true; !e.midTurn {
			v.State = board.Idle
		}
	case asking:
		v.State = board.Waiting
	case turnEnded:
		v.State = board.Idle
	case closed:
		v.State = board.Dead
	}
	v.Name, err = field.CleanName(cmp.Or(h.Agent, host.Name+"-"+v.Conversation[:6]))
	return v, err
}

// A mark is the arguments of a deposit.
type mark struct {
	Zone   string `json:"zone"`
	Signal string `json:"signal"`
	Note   string `json:"note,omitzero"`
	Key    string `json:"key"`
}

// marks returns what a finished tool leaves in the field.
func marks(ws *workspace.Workspace, e event, zones []string) (marks []mark) {
	for _, zone := range zones {
		marks = append(marks, mark{Zone: zone, Signal: field.Editing})
	}
	output := e.failure
	if output == "" {
		return marks
	}
	if len(output) > 2*outputBytes {
		output = output[:outputBytes] + "\n" + output[len(output)-outputBytes:]
	}
	blamed := culprit.Find(output, ws.Checkout, e.cwd)
	for _, f := range blamed[:min(blamedFiles, len(blamed))] {
		marks = append(marks, mark{Zone: f.File, Signal: field.Failure, Note: trace.Mask(f.Lines)})
	}
	return marks
}

func deposit(ctx context.Context, r *registry.Registry, agent, key string, marks []mark) error {
	if len(marks) == 0 {
		return nil
	}
	requests := make([]registry.Request, len(marks))
	for i, m := range marks {
		m.Key = key
		args, _ := json.Marshal(m, jsontext.AllowInvalidUTF8(true)) // it holds only strings
		requests[i] = registry.Request{Name: depositTool, Arguments: args, Agent: agent}
	}
	for _, result := range r.CallAll(ctx, requests) {
		// What policy refuses is in the trace, and is no failure of the hook's.
		if err := result.Err; err != nil && err.Code != fault.GovernanceDenied && err.Code != fault.RateLimited {
			return err
		}
	}
	return nil
}
