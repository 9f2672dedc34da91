package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// httpTap lets the session see the messages of Streamable HTTP, by reading each reply's body on its
// way to the SDK. Wrapping the SDK's connection instead would hide its private methods from the SDK.
type httpTap struct{ session *Session }

func (t httpTap) RoundTrip(req *http.Request) (*http.Response, error) {
	ex := exchangeOf(req.Context())
	switch {
	case ex == nil:
		ex = &exchange{} // the SDK's own request, whose reply is not needed
	case ex.call.ended.Err() != nil: // this is the request's cancellation
		defer ex.told()
	case req.Method == http.MethodPost:
		ex.unsent.Store(false)
		ex.reply.Store(nil)
		req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
			WroteRequest: func(httptrace.WroteRequestInfo) { ex.sent() },
		}))
	}
	resp, err := t.session.options.HTTP.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if req.Method == http.MethodPost {
		t.session.lastStatus.Store(int32(resp.StatusCode))
		if resp.StatusCode >= http.StatusBadRequest && req.Header.Get("Mcp-Session-Id") != "" && t.forgotten(req, resp.StatusCode) {
			ex.unsent.Store(true)
			return resp, nil
		}
	}
	resp.Body = &tappedBody{
		ReadCloser: resp.Body, session: t.session, exchange: ex,
		events: strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream"),
	}
	return resp, nil
}

// mayBeSSE reports whether the handshake was refused as a server of 2024-11-05 would refuse it.
func (s *Session) mayBeSSE() bool {
	status := s.lastStatus.Load()
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// forgotten reports whether a request was refused with this status because the server has forgotten the session.
// The protocol has 404 for that. Restarted servers also say 400 or 503, but so does a proxy that has lost the reply
// to a call that ran. So a ping decides, sent from here since the SDK would first close the connection.
func (t httpTap) forgotten(req *http.Request, status int) bool {
	switch status {
	case http.StatusNotFound:
		return true
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests:
		return false
	case http.StatusBadGateway, http.StatusGatewayTimeout: // the call may have brought the server down, and the ping would fail alike
		return false
	}
	ctx, cancel := context.WithTimeout(req.Context(), courtesyPatience)
	defer cancel()
	ping, err := http.NewRequestWithContext(ctx, http.MethodPost, req.URL.String(), strings.NewReader(`{"jsonrpc":"2.0","id":"`+rand.Text()+`","method":"ping"}`))
	if err != nil {
		return false
	}
	ping.Header = req.Header
	resp, err := t.session.options.HTTP.RoundTrip(ping)
	if err != nil {
		return false
	}
	resp.Body.Close()
	return resp.StatusCode == status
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
		b.exchange.reply.Store(&jsonrpc.Response{Error: errTooLong}) // of a stream, the SDK says only that it ended
		return 0, errTooLong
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
	switch msg := msg.(type) {
	case *jsonrpc.Response:
		b.exchange.reply.Store(msg)
	case *jsonrpc.Request:
		b.session.observe(msg, b.exchange.call)
	}
}
