package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Where all messages share one stream, as with a child, the SDK opens the session and
// answers the server, and our requests travel beside its own. That spares each call a goroutine and two encodings.

// firstID is far above the ids of the SDK's few requests.
const firstID = 1_000_000

// maxRounds limits how often a server may ask for a request to be continued.
const maxRounds = 10

// stream is the requests that await their replies.
type stream struct {
	write func(ctx context.Context, id int64, method string, params []byte) error // id is 0 for a notification
	meta  jsontext.Value                                                          // what a modern request says of its sender

	mu      sync.Mutex
	lastID  int64
	waiting map[int64]chan<- *jsonrpc.Response
}

// intercept takes the messages that are ours, and reports whether msg was one.
func (s *Session) intercept(msg jsonrpc.Message) bool {
	reply, ok := msg.(*jsonrpc.Response)
	if !ok {
		return s.notice(msg)
	}
	id, _ := reply.ID.Raw().(int64)
	s.stream.mu.Lock()
	defer s.stream.mu.Unlock()
	if waiter, ok := s.stream.waiting[id]; ok {
		delete(s.stream.waiting, id)
		waiter <- reply
	}
	return id > firstID
}

// overStream makes a request, and goes on for as long as the server only wants its own state back.
func (s *Session) overStream(ctx context.Context, method string, p params, sent func()) (jsontext.Value, error) {
	for round := 1; ; round++ {
		result, err := s.stream.request(ctx, method, p, s.done, sent)
		if round > 1 && errors.Is(err, ErrNotSent) {
			err = io.EOF // an earlier round was
		}
		var more struct {
			Type     string                    `json:"resultType"`
			Requests map[string]jsontext.Value `json:"inputRequests"`
			State    string                    `json:"requestState"`
		}
		if err != nil || round == maxRounds || !bytes.Contains(result, []byte(`"input_required"`)) ||
			json.Unmarshal(result, &more, Lenient()) != nil || more.Type != "input_required" || len(more.Requests) > 0 {
			return result, err
		}
		p.State = more.State
	}
}

func (s *stream) request(ctx context.Context, method string, p params, ended <-chan struct{}, sent func()) (jsontext.Value, error) {
	p.Meta.Rest = s.meta
	body, err := json.Marshal(&p, Lenient())
	if err != nil {
		return nil, err
	}
	replies := make(chan *jsonrpc.Response, 1)
	s.mu.Lock()
	s.lastID++
	id := firstID + s.lastID
	s.waiting[id] = replies
	s.mu.Unlock()

	if err = s.write(ctx, id, method, body); err == nil {
		sent()
		select {
		case reply := <-replies:
			return jsontext.Value(reply.Result), reply.Error
		case <-ctx.Done():
		case <-ended:
		}
	}
	s.mu.Lock()
	delete(s.waiting, id)
	s.mu.Unlock()
	switch {
	case len(replies) > 0: // it came with the stream's last breath
		reply := <-replies
		return jsontext.Value(reply.Result), reply.Error
	case ctx.Err() != nil:
		ctx, cancel := context.WithTimeout(context.Background(), cancelPatience)
		defer cancel()
		_ = s.write(ctx, 0, "notifications/cancelled", fmt.Appendf(nil, `{"requestId":%d}`, id)) // it is only advice
	}
	return nil, cmp.Or(err, io.EOF)
}

// line frames a message for a child.
func line(id int64, method string, params []byte) []byte {
	out := append(make([]byte, 0, len(params)+len(method)+64), `{"jsonrpc":"2.0",`...)
	if id != 0 {
		out = append(strconv.AppendInt(append(out, `"id":`...), id, 10), ',')
	}
	out = append(append(append(out, `"method":"`...), method...), `","params":`...)
	return append(append(out, params...), "}\n"...)
}

// sseTransport is the HTTP transport of 2024-11-05, which is also one stream.
type sseTransport struct {
	mcp.Connection
	session *Session
}

func (t *sseTransport) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	inner := mcp.SSEClientTransport{Endpoint: t.session.options.Launch.URL, HTTPClient: t.session.httpClient(), MaxEventSize: MaxMessage}
	t.Connection, err = inner.Connect(ctx)
	return t, err
}

func (t *sseTransport) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		if msg, err := t.Connection.Read(ctx); err != nil || !t.session.intercept(msg) {
			return msg, err
		}
	}
}

func (t *sseTransport) write(ctx context.Context, id int64, method string, params []byte) error {
	msg, err := jsonrpc.DecodeMessage(line(id, method, params))
	if err != nil {
		return err
	}
	return t.Write(ctx, msg)
}
