package client

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type exchangeKey struct{}

// exchange is one request as the transport sees it. It travels in the request's context.
type exchange struct {
	onSent func()
	writes chan struct{} // gets a token for the request, and one for its cancellation

	mu       sync.Mutex
	progress func(Progress)
	sent     bool
	reply    *jsonrpc.Response
	forget   func()
}

// exchangeOf returns the exchange that ctx carries, or else one that nobody waits for.
func exchangeOf(ctx context.Context) *exchange {
	if ex, ok := ctx.Value(exchangeKey{}).(*exchange); ok {
		return ex
	}
	return &exchange{}
}

func (ex *exchange) update(change func()) {
	ex.mu.Lock()
	defer ex.mu.Unlock()
	change()
}

// setSent records whether the server may have received the request.
func (ex *exchange) setSent(sent bool) { ex.update(func() { ex.sent, ex.reply = sent, nil }) }

func (ex *exchange) left() {
	if ex.onSent != nil {
		ex.onSent()
	}
	select {
	case ex.writes <- struct{}{}:
	default:
	}
}

// awaitCancellation gives the SDK a moment to tell the server, which it does in the background.
func (ex *exchange) awaitCancellation() {
	patience := time.After(100 * time.Millisecond)
	for range cap(ex.writes) {
		select {
		case <-ex.writes:
		case <-patience:
			return
		}
	}
}

func (ex *exchange) finish() (reply *jsonrpc.Response, sent bool) {
	ex.update(func() {
		if ex.forget != nil {
			ex.forget()
		}
		reply, sent, ex.progress = ex.reply, ex.sent, nil
	})
	return reply, sent
}

// notice acts on a server's notification at once, so that it never arrives after a later reply.
func (s *Session) notice(n *jsonrpc.Request) {
	switch n.Method {
	case "notifications/tools/list_changed":
		s.options.ToolsChanged()
	case "notifications/progress":
		var p struct {
			Token    string `json:"progressToken"`
			Progress `json:",embed"`
		}
		if json.Unmarshal(n.Params, &p, Lenient()) != nil || p.Progress.Progress.Kind() != '0' {
			return
		}
		if watcher, ok := s.watchers.Load(p.Token); ok {
			ex := watcher.(*exchange)
			ex.update(func() {
				if ex.progress != nil {
					ex.progress(p.Progress)
				}
			})
		}
	}
}

// tappedTransport taps a transport on which all messages share one stream.
type tappedTransport struct {
	mcp.Transport
	session *Session
}

func (t tappedTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	conn, err := t.Transport.Connect(ctx)
	return &tappedConn{Connection: conn, session: t.session}, err
}

type tappedConn struct {
	mcp.Connection
	session *Session
	waiting sync.Map // request id to *exchange
}

func (c *tappedConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	req, _ := msg.(*jsonrpc.Request)
	ex, _ := ctx.Value(exchangeKey{}).(*exchange)
	if ex != nil {
		defer ex.left()
	}
	if req == nil || !req.IsCall() || ex == nil {
		return c.Connection.Write(ctx, msg)
	}
	c.waiting.Store(req.ID, ex)
	ex.update(func() { ex.sent, ex.reply, ex.forget = true, nil, func() { c.waiting.Delete(req.ID) } })
	err := c.Connection.Write(ctx, msg)
	if err != nil && ctx.Err() == nil && c.session.child != nil {
		ex.setSent(false) // the pipe was closed before the line's end
	}
	return err
}

func (c *tappedConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	msg, err := c.Connection.Read(ctx)
	switch m := msg.(type) {
	case *jsonrpc.Request:
		c.session.notice(m)
	case *jsonrpc.Response:
		if waiter, ok := c.waiting.LoadAndDelete(m.ID); ok {
			ex := waiter.(*exchange)
			ex.update(func() { ex.reply = m })
			// Spare the SDK decoding a result that nobody reads, unless it must go another round.
			if m.Error == nil && !bytes.Contains(m.Result, []byte(`"input_required"`)) {
				return &jsonrpc.Response{ID: m.ID, Result: []byte("{}")}, nil
			}
		}
	}
	return msg, err
}
