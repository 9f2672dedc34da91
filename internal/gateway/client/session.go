// Package client holds one connection to another MCP server.
//
// Every request goes through the official SDK. Its result types drop unknown members, round large
// integers and refuse unknown content, so the transports are tapped for each reply's own bytes.
package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"castellan/internal/gateway/config"
)

const (
	// MaxMessage is the size of the largest message that a server may send.
	MaxMessage = 64 << 20
	// probePatience is how long a silent server is taken for a modern one that is still starting.
	probePatience = time.Second
	// cancelPatience is how long a cancelled request waits for the server to be told.
	cancelPatience = 100 * time.Millisecond
	// ssePatience is how long a server that refused Streamable HTTP gets to open an SSE stream.
	ssePatience = 10 * time.Second
	// rootsPause is how long a server gets to take in its roots.
	rootsPause = 200 * time.Millisecond
	// lastLegacy is the newest revision that opens with initialize.
	lastLegacy = "2025-11-25"
)

// Cause says why ctx ended: ErrSilent if it ran out of time, and otherwise that it was cancelled.
func Cause(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return ErrSilent
	}
	return ctx.Err()
}

// ErrSilent says that a deadline has passed.
var ErrSilent error = &explained{"it did not answer in time", context.DeadlineExceeded}

// Lenient reads and writes JSON as servers really send it, such as text cut inside a surrogate pair.
var Lenient = sync.OnceValue(func() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
})

// Options says how to connect.
type Options struct {
	Launch  config.Launch
	Version string       // Castellan's
	Legacy  bool         // open with initialize, and send no probe
	Can     Capabilities // what the server is told that its client can answer

	// HTTP sends the requests to a server that has a URL, and adds their credentials.
	HTTP http.RoundTripper
	// Redact, if set, takes those credentials out of the JSON that the server sends.
	Redact func([]byte) []byte
	// Notify, if set, gets the notifications that belong to no call. The server is not read until it returns.
	Notify func(method string, params jsontext.Value)
}

// Session is an open connection.
type Session struct {
	options Options
	sdk     *mcp.ClientSession
	child   *child // nil over HTTP
	done    chan struct{}

	probe         probeWatch
	replies       replies
	lastStatus    atomic.Int32 // of a POST
	knowsMirrored atomic.Bool  // see learnMirrored
	logLevel      atomic.Value // the last that a legacy server was told
	subscribing   sync.Map     // a URI, to what ends the wait for its acknowledgement
	rootsGiven    context.Context
	gaveRoots     func()

	mu       sync.Mutex
	lastCall int
	calls    map[int]*call
	received map[jsonrpc.ID]received
}

// Dial starts or reaches the server and agrees on a revision. ctx limits only that.
func Dial(ctx context.Context, o Options) (*Session, error) { return dial(ctx, o, probePatience) }

func dial(ctx context.Context, o Options, patience time.Duration) (*Session, error) {
	s := &Session{options: o, done: make(chan struct{}), calls: map[int]*call{}, received: map[jsonrpc.ID]received{}}
	s.rootsGiven, s.gaveRoots = context.WithCancel(context.Background())
	transport, err := s.transport()
	if err != nil {
		return nil, err
	}
	probeTimedOut, err := s.connect(ctx, transport, patience)
	if err == nil && probeTimedOut && s.probe.acceptedLast() { // it is modern, and a fresh start is the only way to agree on that
		s.child.stop(0)
		_ = s.sdk.Close() // the child has gone
		return dial(ctx, o, 0)
	}
	if err != nil && probeTimedOut && ctx.Err() == nil && !s.child.gone() {
		// A modern server was slow to start, and then refused initialize.
		_, err = s.connect(ctx, transport, 0)
	}
	if err != nil {
		return s.fallBack(ctx, err)
	}
	go func() {
		_ = s.sdk.Wait() // each request reports its own failure
		close(s.done)
	}()
	if s.sdk.InitializeResult().ServerInfo != nil && s.sdk.InitializeResult().ServerInfo.Name == "castellan" {
		s.Close()
		return nil, ErrItself
	}
	if o.Launch.Root != "" && s.Legacy() {
		s.awaitRoots(ctx)
	}
	return s, nil
}

// fallBack dials in an older way, if the handshake's failure calls for one.
func (s *Session) fallBack(ctx context.Context, err error) (*Session, error) {
	o, childGone := s.options, s.child.gone()
	err = s.explain(err)
	s.child.stop(0)
	switch {
	case ctx.Err() != nil:
	case childGone && !o.Legacy: // some legacy servers exit on a first request that is not initialize
		o.Legacy = true
		return Dial(ctx, o)
	case s.mayBeSSE() && !stoppedInTransport(err):
		o.Launch.SSE = true
		ctx, cancel := context.WithTimeout(ctx, ssePatience)
		defer cancel()
		session, sseErr := Dial(ctx, o)
		if sseErr == nil || stoppedInTransport(sseErr) && ctx.Err() == nil {
			return session, sseErr
		}
	}
	return nil, err
}

// stoppedInTransport reports whether a request failed for a reason other than the server's
// revision or transport, such as the need for a login.
func stoppedInTransport(err error) bool {
	_, ok := errors.AsType[*url.Error](err)
	return ok
}

// awaitRoots gives a legacy server time to ask for its roots and take them in. It does that
// after the handshake and never says when it is done, and until then it may refuse every path.
func (s *Session) awaitRoots(ctx context.Context) {
	select {
	case <-s.rootsGiven.Done():
		time.Sleep(rootsPause)
	case <-time.After(courtesyPatience):
	case <-ctx.Done():
	}
}

func (s *Session) transport() (_ mcp.Transport, err error) {
	switch l := s.options.Launch; {
	case l.SSE:
		return tappedStream{&mcp.SSEClientTransport{Endpoint: l.URL, HTTPClient: &http.Client{Transport: s.options.HTTP}, MaxEventSize: MaxMessage}, s}, nil
	case l.URL != "":
		return &mcp.StreamableClientTransport{Endpoint: l.URL, HTTPClient: &http.Client{Transport: httpTap{s}}, MaxEventSize: MaxMessage}, nil
	default:
		s.child, err = start(l)
		return tappedStream{s.child, s}, err
	}
}

// connect opens the SDK's session. A child gets patience, unless that is 0, to answer the probe for the newest revision.
func (s *Session) connect(ctx context.Context, transport mcp.Transport, patience time.Duration) (probeTimedOut bool, err error) {
	can := s.options.Can.declare(s.options.Launch.Root != "")
	c := mcp.NewClient(&mcp.Implementation{Name: "castellan", Version: s.options.Version}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{Elicitation: can.Elicitation, Sampling: can.Sampling, RootsV2: can.Roots},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}, // converse does that
		// These handlers only make the SDK subscribe: observe acts on the notifications.
		ToolListChangedHandler:     func(context.Context, *mcp.ToolListChangedRequest) {},
		PromptListChangedHandler:   func(context.Context, *mcp.PromptListChangedRequest) {},
		ResourceListChangedHandler: func(context.Context, *mcp.ResourceListChangedRequest) {},
	})
	c.AddReceivingMiddleware(s.serveQuestions)
	var probeErr error
	c.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if method != probeMethod {
				return next(ctx, method, req)
			}
			if patience > 0 && s.child != nil {
				var cancel func()
				ctx, cancel = context.WithTimeout(ctx, patience)
				defer cancel()
			}
			result, err := next(ctx, method, req)
			probeErr = err
			return result, err
		}
	})
	var options mcp.ClientSessionOptions
	if s.options.Legacy || s.options.Launch.SSE {
		options.ProtocolVersion = lastLegacy
	}
	s.sdk, err = c.Connect(ctx, transport, &options)
	// The SDK falls back to initialize whatever stopped the probe. A modern server that wants a login refuses that too, for another reason.
	if stoppedInTransport(probeErr) && err != nil && ctx.Err() == nil {
		err = probeErr
	}
	return s.child != nil && errors.Is(probeErr, context.DeadlineExceeded), err
}

// Legacy reports whether the session opened with initialize.
func (s *Session) Legacy() bool { return s.sdk.InitializeResult().ProtocolVersion <= lastLegacy }

// Features are what a server says of itself, beside its tools.
type Features struct {
	Instructions  string `json:"instructions,omitzero"`
	Prompts       bool   `json:"prompts,omitzero"`
	Resources     bool   `json:"resources,omitzero"`
	Subscriptions bool   `json:"subscriptions,omitzero"` // to resources
	Logging       bool   `json:"logging,omitzero"`
}

// Features returns what the server declared.
func (s *Session) Features() Features {
	opening := s.sdk.InitializeResult()
	f := Features{Instructions: string(s.redact([]byte(opening.Instructions)))}
	if c := opening.Capabilities; c != nil {
		f.Prompts, f.Resources, f.Logging = c.Prompts != nil, c.Resources != nil, c.Logging != nil
		f.Subscriptions = f.Resources && c.Resources.Subscribe
	}
	return f
}

// Done is closed when the connection has ended.
func (s *Session) Done() <-chan struct{} { return s.done }

// Ended reports whether the connection has ended, which a failed request may know before Done does.
func (s *Session) Ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return s.child.gone()
	}
}

// Close ends the connection, and the server's processes with it.
func (s *Session) Close() {
	s.child.stop(exitGrace)
	go s.sdk.Close() // it waits for a remote server to confirm, which may take long
	select {
	case <-s.done:
	case <-time.After(exitGrace):
	}
}

// explain adds what the child said and how it ended, and takes secrets out.
func (s *Session) explain(err error) error {
	if errors.Is(err, context.Canceled) && !s.child.gone() {
		return &explained{"the request was cancelled", err}
	}
	message := strings.TrimPrefix(err.Error(), `calling "initialize": sending "initialize": `)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		message = failed.Err.Error() // without the URL, whose path may be a secret
	}
	if s.child.gone() {
		message = s.child.exitReason()
	} else if errors.Is(err, context.DeadlineExceeded) {
		message = ErrSilent.Error()
	}
	message = s.options.Launch.Mask(message)
	if tail := s.child.stderrTail(); tail != "" {
		message = fmt.Sprintf("%s; its stderr ends: %s", message, tail)
	}
	return &explained{message, err}
}

type explained struct {
	message string
	cause   error
}

func (e *explained) Error() string { return e.message }
func (e *explained) Unwrap() error { return e.cause }

// ErrItself is Dial's refusal of a server that turns out to be Castellan.
var ErrItself = errors.New("it is Castellan itself")
