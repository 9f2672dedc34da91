package client

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// MaxItems is the length of the longest list that a server may give.
const MaxItems = 20_000

// ErrNotSent marks a failure in which the server certainly did not act, so the request may be repeated.
var ErrNotSent = errors.New("the connection had ended")

// Refusal is a server's own error reply.
type Refusal struct {
	Code    int64
	Message string
}

func (r *Refusal) Error() string { return fmt.Sprintf("%s (error %d)", r.Message, r.Code) }

// Progress is a server's report on a running call.
type Progress struct {
	Progress jsontext.Value `json:"progress"`
	Total    jsontext.Value `json:"total,omitzero"`
	Message  string         `json:"message,omitzero"`
}

// Call runs a tool and returns its result as sent. progress, which may be nil,
// is never called after Call returns. sent, likewise, is told when the request has left.
func (s *Session) Call(ctx context.Context, tool string, arguments jsontext.Value, progress func(Progress), sent func()) (jsontext.Value, error) {
	params := &mcp.CallToolParams{Name: tool, Arguments: stdjson.RawMessage(arguments)}
	ex := &exchange{progress: progress, onSent: sent}
	if progress != nil {
		token := "p" + strconv.FormatInt(s.tokens.Add(1), 10)
		params.SetProgressToken(token)
		s.watchers.Store(token, ex)
		defer s.watchers.Delete(token)
	}
	return s.exchange(ctx, ex, func(ctx context.Context) error {
		_, err := s.sdk.CallTool(ctx, params)
		return err
	})
}

type params struct {
	mcp.ParamsBase
	Cursor *string `json:"cursor,omitempty"`
	URI    string  `json:"uri,omitempty"`
}

// request bypasses the SDK's typed methods, whose caches would answer with no bytes to tap.
func (s *Session) request(ctx context.Context, method string, p params) (jsontext.Value, error) {
	return s.exchange(ctx, &exchange{}, func(ctx context.Context) error {
		_, err := mcp.CallCustomMethod[*params, mcp.Result](ctx, s.sdk, method, &p)
		return err
	})
}

// Read returns the result of reading a resource.
func (s *Session) Read(ctx context.Context, uri string) (jsontext.Value, error) {
	return s.request(ctx, "resources/read", params{URI: uri})
}

// List gathers one member of every page of a list. A server without the method has an empty list.
func (s *Session) List(ctx context.Context, method, member string) (items []jsontext.Value, err error) {
	var cursor *string
	seen, size := map[string]bool{}, 0
	for {
		raw, err := s.request(ctx, method, params{Cursor: cursor})
		if r, ok := errors.AsType[*Refusal](err); ok && cursor == nil && r.Code == jsonrpc.CodeMethodNotFound {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		var page struct {
			Next *string                   `json:"nextCursor"`
			Rest map[string]jsontext.Value `json:",embed"`
		}
		var found []jsontext.Value
		if json.Unmarshal(raw, &page, Lenient()) != nil || page.Rest[member] != nil && json.Unmarshal(page.Rest[member], &found, Lenient()) != nil {
			return nil, fmt.Errorf("its reply to %s is not a list of %s", method, member)
		}
		items, size = append(items, found...), size+len(raw)
		if len(items) > MaxItems || len(seen) > MaxItems || size > MaxMessage {
			return nil, fmt.Errorf("its list of %s is over the limit of %d items or %d MiB", member, MaxItems, MaxMessage>>20)
		}
		// A cursor that comes round again would never end; callers drop the repeats.
		if cursor = page.Next; cursor == nil || seen[*cursor] {
			return items, nil
		}
		seen[*cursor] = true
	}
}

// HasResources reports whether the server declared any.
func (s *Session) HasResources() bool {
	c := s.sdk.InitializeResult().Capabilities
	return c != nil && c.Resources != nil
}

// exchange makes one request through the SDK, and returns what the tap saw of its reply.
func (s *Session) exchange(ctx context.Context, ex *exchange, send func(context.Context) error) (jsontext.Value, error) {
	ex.writes = make(chan struct{}, 2)
	err := cmp.Or(send(context.WithValue(ctx, exchangeKey{}, ex)), errors.New("its reply came on the wrong stream"))
	reply, sent := ex.finish()
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok && wire.Code == mcp.CodeHeaderMismatch {
		reply = &jsonrpc.Response{Error: wire} // the last reply was to a listing that the SDK made on its own
	}
	switch {
	case reply != nil && reply.Error == nil:
		return jsontext.Value(reply.Result), nil // even if the SDK could not decode it
	case ctx.Err() != nil:
		ex.awaitCancellation()
		return nil, s.explain(context.Cause(ctx))
	case !sent:
		return nil, &explained{s.explain(err).Error(), ErrNotSent}
	case reply != nil:
		if wire, ok := errors.AsType[*jsonrpc.Error](reply.Error); ok {
			return nil, &Refusal{wire.Code, s.options.Launch.Mask(wire.Message)}
		}
	}
	return nil, s.explain(err)
}
