// Package stdio serves a registry over MCP on standard input and output, in all five revisions.
package stdio

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"io"
	"log"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"
	"github.com/sourcegraph/jsonrpc2"

	"castellan/internal/text"
	"castellan/registry"
)

// Config is what a server needs.
type Config struct {
	// Open returns the registry. It is called once, at the first request that
	// needs it, with the client's roots if AskRoots is set and the client has any.
	Open     func(roots []string) *registry.Registry
	AskRoots bool
	Version  string
	Log      zerolog.Logger
}

// A server handles requests in line, so that they take effect in order. Only a
// call that has to wait leaves the line, and it does so when it starts waiting.
type server struct {
	Config
	ctx    context.Context
	conn   *jsonrpc2.Conn
	stream *stream

	mu       sync.Mutex // held while a request is handled
	session  revision   // what initialize settled on
	registry *registry.Registry
	roots    roots
	gathered []request // calls that will share a transaction

	jobs      chan func()
	idle      atomic.Bool // whether a goroutine waits for jobs
	flights   sync.WaitGroup
	inFlight  sync.Map        // the raw id of each call that has left the line, to its cancel
	listeners sync.Map        // the raw id of each subscription to changes of the tools
	greeted   atomic.Bool     // the client sent initialize, and so hears of changes unasked
	input     context.Context // ends when the input does
}

// A request is one that has been read as far as all methods agree.
type request struct {
	jsonrpc2.Request
	revision revision
	params   params
}

// params has the members of every method's, so that a request is decoded once.
type params struct {
	Meta meta `json:"_meta"`
	// tools/call and tools/list
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
	Cursor    *string        `json:"cursor"`
	// initialize
	ProtocolVersion revision `json:"protocolVersion"`
	Capabilities    struct {
		Roots jsontext.Value `json:"roots"`
	} `json:"capabilities"`
	// subscriptions/listen
	Notifications notices `json:"notifications"`
	// notifications/cancelled
	RequestID jsontext.Value `json:"requestId"`
}

// Serve answers requests until in ends and all are answered, or until ctx ends.
func Serve(ctx context.Context, in io.Reader, out io.Writer, config Config) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	input, endInput := context.WithCancel(ctx)
	defer endInput()
	s := &server{Config: config, ctx: ctx, input: input, jobs: make(chan func()), stream: newStream(in, out)}
	s.stream.failed = func(err error) { stop(streamError{err}) }
	s.stream.settle = func() { s.locked(s.settle) }
	s.stream.finish = func() {
		endInput()
		s.flights.Wait()
	}
	s.locked(func() {
		// The connection outlives ctx, so that a call that is cut short by a signal is still answered.
		s.conn = jsonrpc2.NewConn(context.WithoutCancel(ctx), s.stream, s,
			append(s.stream.hooks(), jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))...)
	})
	select {
	case <-s.conn.DisconnectNotify():
	case <-ctx.Done():
		s.wind()
	}
	if failed, ok := errors.AsType[streamError](context.Cause(ctx)); ok {
		return failed
	}
	return nil
}

// A streamError is a failure to read requests, or to write replies.
type streamError struct{ error }

func (e streamError) Unwrap() error { return e.error }

// wind lets the request in hand finish and flushes, unless the client has stopped reading.
func (s *server) wind() {
	done := make(chan struct{})
	go func() {
		s.mu.Lock() // for good: nothing more is served
		s.stream.setWaiting(true)
		s.flights.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(500 * time.Millisecond):
	}
}

func (s *server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// Handle is called by jsonrpc2 for each request, one at a time.
func (s *server) Handle(_ context.Context, _ *jsonrpc2.Conn, r *jsonrpc2.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	req := request{Request: *r}
	err := s.read(&req)
	switch {
	case r.Notif && err == nil:
		s.notified(req)
	case r.Notif:
	case err != nil:
		s.settle()
		s.refuse(req, err)
	case s.roots.asking:
		s.roots.held = append(s.roots.held, req)
	default:
		s.serve(req)
	}
}

func (s *server) read(req *request) (refusal *jsonrpc2.Error) {
	if err := json.Unmarshal(*req.Params, &req.params, lenient); err != nil {
		at := "params"
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
			at += strings.ReplaceAll(text.Clip(string(wrong.JSONPointer), 100), "/", ".")
		}
		return rpcError(jsonrpc2.CodeInvalidParams, "%s: has the wrong type", at)
	}
	if req.revision, refusal = req.params.Meta.revision(); req.revision == bare {
		req.revision = s.session
	}
	if !req.Notif { // a notification names no revision
		s.stream.omitNull.Store(req.revision >= lastStateful)
	}
	return refusal
}

func (s *server) serve(req request) {
	defer s.rescue(req)
	if req.Method == "tools/call" {
		s.call(req)
		return
	}
	s.settle()
	switch req.Method {
	case "initialize":
		s.initialize(req)
	case "server/discover":
		s.discover(req)
	case "ping":
		s.reply(req, struct{}{})
	case "tools/list":
		s.list(req)
	case "subscriptions/listen":
		s.listen(req)
	default:
		s.refuse(req, rpcError(jsonrpc2.CodeMethodNotFound, "unknown method %q", text.Clip(req.Method, 100)))
	}
}

func (s *server) notified(req request) {
	switch req.Method {
	case "notifications/initialized":
		s.askRoots()
	case "notifications/cancelled":
		id := string(req.params.RequestID)
		if cancel, ok := s.inFlight.Load(id); ok {
			(*cancel.(*context.CancelCauseFunc))(errWithdrawn)
		}
		s.roots.withdraw(id, s.stream)
	}
}

var errWithdrawn = errors.New("cancelled by the client")

// leave runs work outside the line, and returns when it has finished or called yield.
// If the client cancels the request, what work returns is not sent.
func (s *server) leave(req request, work func(ctx context.Context, yield func()) (send func())) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	s.inFlight.Store(req.ID.Str, &cancel)
	yielded := make(chan struct{})
	yield := sync.OnceFunc(func() { close(yielded) })
	s.flights.Add(1)
	s.hand(func() {
		defer s.flights.Done()
		defer yield()
		defer cancel(nil)
		defer s.inFlight.CompareAndDelete(req.ID.Str, &cancel)
		defer s.rescue(req)
		if send := work(ctx, yield); errors.Is(context.Cause(ctx), errWithdrawn) {
			s.stream.write(req.ID, nil)
		} else {
			send()
		}
	})
	<-yielded
}

// hand gives a job to the goroutine that is idle, if one is: a new one would first have to grow its stack.
func (s *server) hand(job func()) {
	select {
	case s.jobs <- job:
		return
	default:
	}
	go func() {
		for job(); s.idle.CompareAndSwap(false, true); job() {
			select {
			case job = <-s.jobs:
				s.idle.Store(false)
			case <-s.ctx.Done():
				return
			}
		}
	}()
}

// rescue turns a panic into an error for the requests that it cut short.
func (s *server) rescue(reqs ...request) {
	if cause := recover(); cause != nil {
		s.Log.Error().Any("panic", cause).Bytes("stack", debug.Stack()).Msg("a request failed")
		for _, req := range reqs {
			s.refuse(req, rpcError(jsonrpc2.CodeInternalError, "internal error; the server's stderr has the details"))
		}
	}
}

func (s *server) reply(req request, result any) {
	data, err := json.Marshal(result, lenient)
	if err != nil {
		panic(err)
	}
	s.send(req, data)
}

// Sending fails only once the connection has closed, when there is nobody to tell.

func (s *server) send(req request, result stdjson.RawMessage) {
	if req.revision == stateless {
		result = s.complete(result)
	}
	_ = s.conn.SendResponse(s.ctx, &jsonrpc2.Response{ID: req.ID, Result: &result})
}

func (s *server) refuse(req request, err *jsonrpc2.Error) {
	_ = s.conn.ReplyWithError(s.ctx, req.ID, err)
}

func (s *server) notify(method string, params any) {
	data, err := json.Marshal(params, lenient)
	if err != nil {
		panic(err)
	}
	_ = s.conn.Notify(s.ctx, method, stdjson.RawMessage(data))
}
