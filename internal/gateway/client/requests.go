package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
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

// params has the members of every request's.
type params struct {
	Name      string         `json:"name,omitzero"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	URI       string         `json:"uri,omitzero"`
	Cursor    *string        `json:"cursor,omitzero"`
	State     string         `json:"requestState,omitzero"`
	Meta      struct {
		Token string         `json:"progressToken,omitzero"`
		Rest  jsontext.Value `json:",embed"`
	} `json:"_meta,omitzero"`
}

// Call runs a tool and returns its result as sent. progress is never called after
// Call returns, and sent is called once the request has left. Either may be nil.
func (s *Session) Call(ctx context.Context, tool string, arguments jsontext.Value, progress func(Progress), sent func()) (jsontext.Value, error) {
	p := params{Name: tool, Arguments: arguments}
	if progress == nil {
		return s.request(ctx, "tools/call", p, sent)
	}
	s.watching.Lock()
	s.tokens++
	p.Meta.Token = "p" + strconv.Itoa(s.tokens)
	s.watchers[p.Meta.Token] = progress
	s.watching.Unlock()
	defer func() {
		s.watching.Lock()
		defer s.watching.Unlock()
		delete(s.watchers, p.Meta.Token)
	}()
	return s.request(ctx, "tools/call", p, sent)
}

// notice acts on a server's notification at once, so that it never arrives after
// a later reply. It reports whether the SDK can do without msg.
func (s *Session) notice(msg jsonrpc.Message) bool {
	n, _ := msg.(*jsonrpc.Request)
	switch {
	case n == nil:
		return false
	case n.Method == "notifications/tools/list_changed":
		s.options.ToolsChanged()
		return true
	case n.Method == "notifications/progress":
		var p struct {
			Token string `json:"progressToken"`
			Progress
		}
		s.watching.Lock()
		defer s.watching.Unlock()
		if json.Unmarshal(n.Params, &p, Lenient()) == nil && p.Progress.Progress.Kind() == '0' && s.watchers[p.Token] != nil {
			s.watchers[p.Token](p.Progress)
		}
		return true
	}
	// The SDK would queue the rest without limit, only to ignore them, and some servers log in floods.
	return !n.IsCall() && n.Method != "notifications/cancelled" && !strings.HasPrefix(n.Method, "notifications/subscriptions/")
}

func (s *Session) request(ctx context.Context, method string, p params, sent func()) (result jsontext.Value, err error) {
	if sent == nil {
		sent = func() {}
	}
	if s.stream.write != nil {
		result, err = s.overStream(ctx, method, p, sent)
	} else {
		result, err = s.overHTTP(ctx, method, p, sent)
	}
	switch refusal, refused := err.(*jsonrpc.Error); { //nolint:errorlint // the SDK wraps errors of its own that are of this type
	case err == nil:
		return result, nil
	case refused:
		return nil, &Refusal{refusal.Code, s.options.Launch.Mask(refusal.Message)}
	case ctx.Err() != nil:
		return nil, s.explain(Cause(ctx))
	}
	return nil, s.explain(err)
}

// Read returns the result of reading a resource.
func (s *Session) Read(ctx context.Context, uri string) (jsontext.Value, error) {
	return s.request(ctx, "resources/read", params{URI: uri}, nil)
}

// List gathers one member of every page of a list. A server without the method has an empty list.
func (s *Session) List(ctx context.Context, method, member string) (items []jsontext.Value, err error) {
	var cursor *string
	seen, size := map[string]bool{}, 0
	for {
		raw, err := s.request(ctx, method, params{Cursor: cursor}, nil)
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
