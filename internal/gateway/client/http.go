package client

import (
	"bytes"
	"cmp"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Wrapping the SDK's connection for Streamable HTTP would hide its private methods from the SDK.
// So requests go through the SDK, and their replies are read on the way in, from the HTTP body.

type exchangeKey struct{}

// exchange is one request as HTTP sees it. It travels in the request's context.
type exchange struct {
	sent      func()
	unsent    atomic.Bool // the server cannot have acted on it
	reply     atomic.Pointer[jsonrpc.Response]
	ended     <-chan struct{} // once this is closed, what is posted is the request's cancellation
	cancelled func()
}

type sdkParams struct {
	mcp.ParamsBase
	Cursor *string `json:"cursor,omitempty"`
	URI    string  `json:"uri,omitempty"`
}

func (s *Session) overHTTP(ctx context.Context, method string, p params, sent func()) (jsontext.Value, error) {
	told, cancelled := context.WithCancel(context.Background())
	defer cancelled()
	ex := &exchange{sent: sent, cancelled: cancelled, ended: ctx.Done()}
	ex.unsent.Store(true)
	var err error
	if ctx := context.WithValue(ctx, exchangeKey{}, ex); method == "tools/call" {
		call := &mcp.CallToolParams{Name: p.Name, Arguments: stdjson.RawMessage(p.Arguments)}
		if p.Meta.Token != "" {
			call.SetProgressToken(p.Meta.Token)
		}
		_, err = s.sdk.CallTool(ctx, call)
	} else { // the SDK's typed methods have caches, which would answer with no body to read
		_, err = mcp.CallCustomMethod[*sdkParams, mcp.Result](ctx, s.sdk, method, &sdkParams{Cursor: p.Cursor, URI: p.URI})
	}
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok && wire.Code == mcp.CodeHeaderMismatch {
		return nil, wire // the last reply was to a listing that the SDK made on its own
	}
	switch reply := ex.reply.Load(); {
	case reply != nil:
		return jsontext.Value(reply.Result), reply.Error // even if the SDK could not decode it
	case ctx.Err() != nil:
		select { // the SDK tells the server in the background, and this process may be about to exit
		case <-told.Done():
		case <-time.After(cancelPatience):
		}
	case ex.unsent.Load():
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	return nil, cmp.Or(err, errors.New("its reply came on the wrong stream"))
}

// httpClient adds the entry's headers, and taps the replies of Streamable HTTP.
func (s *Session) httpClient() *http.Client {
	return &http.Client{Transport: roundTripper{s}}
}

type roundTripper struct{ session *Session }

func (t roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	launch := t.session.options.Launch
	ex, awaited := req.Context().Value(exchangeKey{}).(*exchange)
	if !awaited {
		ex = &exchange{sent: func() {}}
	}
	select {
	case <-ex.ended:
		defer ex.cancelled()
	default:
	}
	req = req.Clone(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) { ex.sent() },
	}))
	// A redirect to another origin gets no secrets.
	if home, err := url.Parse(launch.URL); err == nil && home.Scheme == req.URL.Scheme && home.Host == req.URL.Host {
		for name, value := range launch.Headers {
			req.Header.Set(name, value)
		}
	}
	if launch.SSE {
		return http.DefaultTransport.RoundTrip(req)
	}
	if req.Method == http.MethodPost {
		ex.unsent.Store(false)
		ex.reply.Store(nil)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if req.Method == http.MethodPost && resp.StatusCode == http.StatusNotFound && req.Header.Get("Mcp-Session-Id") != "" {
		ex.unsent.Store(true) // the server has forgotten the session
		return resp, nil
	}
	resp.Body = &tappedBody{
		ReadCloser: resp.Body, session: t.session, exchange: ex,
		events: strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream"),
	}
	return resp, nil
}

// tappedBody sees each message of a reply, one JSON document or a stream of events, before the SDK does.
type tappedBody struct {
	io.ReadCloser
	session  *Session
	exchange *exchange
	events   bool

	line, message []byte
}

func (b *tappedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if !b.events {
		b.message = append(b.message, p[:n]...)
	} else {
		for piece := range bytes.Lines(p[:n]) {
			if b.line = append(b.line, piece...); bytes.HasSuffix(piece, []byte("\n")) {
				b.endLine()
			}
		}
	}
	if len(b.line)+len(b.message) > MaxMessage {
		return 0, fmt.Errorf("it sent a message over %d MiB", MaxMessage>>20)
	}
	if err == io.EOF {
		b.endLine()
		b.endMessage()
	}
	return n, err
}

func (b *tappedBody) endLine() {
	if data, ok := bytes.CutPrefix(b.line, []byte("data:")); ok {
		b.message = append(b.message, data...)
	} else if len(bytes.TrimSpace(b.line)) == 0 {
		b.endMessage()
	}
	b.line = nil
}

func (b *tappedBody) endMessage() {
	if len(b.message) == 0 {
		return
	}
	msg, _ := jsonrpc.DecodeMessage(b.message) // the SDK reports a bad one
	b.message = nil
	if reply, ok := msg.(*jsonrpc.Response); ok {
		b.exchange.reply.Store(reply)
	} else {
		b.session.notice(msg)
	}
}
