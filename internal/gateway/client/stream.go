package client

import (
	"context"
	stdjson "encoding/json"
	"errors"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A tappedStream is a transport in which all messages share one stream: a child's pipes, or
// the HTTP transport of 2024-11-05. The session sees each message on its way to the SDK.
type tappedStream struct {
	mcp.Transport
	session *Session
}

func (t tappedStream) Connect(ctx context.Context) (mcp.Connection, error) {
	conn, err := t.Transport.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return tappedConn{conn, t.session}, nil
}

type tappedConn struct {
	mcp.Connection
	session *Session
}

func (c tappedConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	ex := exchangeOf(ctx)
	req, _ := msg.(*jsonrpc.Request)
	if req != nil && req.Method == probeMethod {
		c.session.probe.sent(req.ID)
	}
	switch {
	case ex == nil || req == nil:
		return c.Connection.Write(ctx, msg)
	case !req.IsCall():
		defer ex.told()
		return c.Connection.Write(ctx, msg)
	}
	c.session.replies.expect(req.ID, ex)
	err := c.Connection.Write(ctx, msg)
	if ex.unsent.Store(errors.Is(err, ErrNotSent)); err == nil {
		ex.sent()
	}
	return err
}

func (c tappedConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		msg, err := c.Connection.Read(ctx)
		switch msg := msg.(type) {
		case *jsonrpc.Request:
			if !c.session.observe(msg, nil) {
				continue
			}
		case *jsonrpc.Response:
			c.session.probe.answered(msg)
			if c.session.replies.deliver(msg) && msg.Error == nil {
				return &jsonrpc.Response{ID: msg.ID, Result: stdjson.RawMessage("{}")}, nil // the SDK need not decode what nobody reads
			}
		}
		return msg, err
	}
}

// replies matches the responses on a stream to their exchanges.
type replies struct {
	mu       sync.Mutex
	expected map[jsonrpc.ID]*exchange
}

func (r *replies) expect(id jsonrpc.ID, ex *exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.expected == nil {
		r.expected = map[jsonrpc.ID]*exchange{}
	}
	r.expected[id], ex.id = ex, id
}

// deliver reports whether an exchange was waiting for the response.
func (r *replies) deliver(response *jsonrpc.Response) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	ex := r.expected[response.ID]
	if ex != nil {
		ex.reply.Store(response)
		delete(r.expected, response.ID)
	}
	return ex != nil
}

func (r *replies) forget(ex *exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.expected, ex.id)
}
