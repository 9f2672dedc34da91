// Package client holds one connection to another MCP server.
//
// The official SDK speaks the protocol. Its result types drop unknown members and
// refuse unknown content, so each request here gets its reply's own bytes from the transport.
package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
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

// ErrSilent words a deadline that has passed.
var ErrSilent error = &explained{"it did not answer in time", context.DeadlineExceeded}

// Lenient reads and writes JSON as servers really send it, such as text cut inside a surrogate pair.
var Lenient = sync.OnceValue(func() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
})

// Options says how to connect.
type Options struct {
	Launch       config.Launch
	Version      string // Castellan's
	Legacy       bool   // open with initialize, and send no probe
	ToolsChanged func() // must not block
}

// Session is an open connection.
type Session struct {
	options Options
	sdk     *mcp.ClientSession
	child   *child // nil over HTTP
	done    chan struct{}

	stream stream // unused over Streamable HTTP

	watching sync.Mutex
	tokens   int
	watchers map[string]func(Progress)
}

// Dial starts or reaches the server and agrees on a revision. ctx limits only that.
func Dial(ctx context.Context, o Options) (*Session, error) {
	s := &Session{options: o, done: make(chan struct{}), watchers: map[string]func(Progress){}}
	s.stream.waiting = map[int64]chan<- *jsonrpc.Response{}
	transport, err := s.transport()
	if err != nil {
		return nil, err
	}
	hurried, err := s.connect(ctx, transport, probePatience)
	if err != nil && hurried && ctx.Err() == nil && !s.child.gone() {
		// A modern server was slow to start, and then refused initialize.
		_, err = s.connect(ctx, transport, 0)
	}
	if err != nil {
		// Some legacy servers exit on a first request that is not initialize.
		probeKilledIt := !o.Legacy && s.child.gone() && ctx.Err() == nil
		err = s.explain(err)
		s.child.stop(0)
		if probeKilledIt {
			o.Legacy = true
			return Dial(ctx, o)
		}
		return nil, err
	}
	go func() {
		_ = s.sdk.Wait() // each request reports its own failure
		close(s.done)
	}()
	if s.sdk.InitializeResult().ServerInfo != nil && s.sdk.InitializeResult().ServerInfo.Name == "castellan" {
		s.Close()
		return nil, errors.New("it is Castellan itself")
	}
	if !s.Legacy() {
		s.stream.meta = fmt.Appendf(nil, `{%q:%q,%q:{},%q:{"name":"castellan","version":%q}}`,
			mcp.MetaKeyProtocolVersion, s.sdk.InitializeResult().ProtocolVersion, mcp.MetaKeyClientCapabilities, mcp.MetaKeyClientInfo, o.Version)
	}
	return s, nil
}

func (s *Session) transport() (_ mcp.Transport, err error) {
	switch l := s.options.Launch; {
	case l.SSE:
		t := &sseTransport{session: s}
		s.stream.write = t.write
		return t, nil
	case l.URL != "":
		return &mcp.StreamableClientTransport{Endpoint: l.URL, HTTPClient: s.httpClient(), MaxEventSize: MaxMessage}, nil
	default:
		s.stream.write = func(ctx context.Context, id int64, method string, params []byte) error {
			return s.child.send(ctx, line(id, method, params))
		}
		s.child, err = start(l, s.intercept)
		return s.child, err
	}
}

// connect opens the SDK's session, and reports whether it gave up on the probe after patience.
func (s *Session) connect(ctx context.Context, transport mcp.Transport, patience time.Duration) (hurried bool, err error) {
	c := mcp.NewClient(&mcp.Implementation{Name: "castellan", Version: s.options.Version}, &mcp.ClientOptions{
		// No roots: a server that has them lets them replace the folders in its entry.
		Capabilities: &mcp.ClientCapabilities{},
		// A handler makes the SDK subscribe. Session.notice gets there first.
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {},
	})
	c.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if method != "server/discover" || patience == 0 || s.child == nil {
				return next(ctx, method, req)
			}
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			result, err := next(ctx, method, req)
			hurried = errors.Is(err, context.DeadlineExceeded)
			return result, err
		}
	})
	var options mcp.ClientSessionOptions
	if s.options.Legacy || s.options.Launch.SSE {
		options.ProtocolVersion = lastLegacy
	}
	s.sdk, err = c.Connect(ctx, transport, &options)
	return hurried, err
}

// Legacy reports whether the session opened with initialize.
func (s *Session) Legacy() bool { return s.sdk.InitializeResult().ProtocolVersion <= lastLegacy }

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
	go s.sdk.Close() // it waits for a remote server's leave, which need not come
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
		message = s.child.fate()
	} else if errors.Is(err, context.DeadlineExceeded) {
		message = ErrSilent.Error()
	}
	message = s.options.Launch.Mask(message)
	if tail := s.child.lastWords(); tail != "" {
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
