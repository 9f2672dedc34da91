package client

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// httpClient adds the entry's headers, and taps the replies of Streamable HTTP.
func (s *Session) httpClient() *http.Client {
	return &http.Client{Transport: roundTripper{s}}
}

type roundTripper struct{ session *Session }

func (t roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	launch, ex := t.session.options.Launch, exchangeOf(req.Context())
	req = req.Clone(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) { ex.left() },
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
		ex.setSent(true)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if req.Method == http.MethodPost && resp.StatusCode == http.StatusNotFound && req.Header.Get("Mcp-Session-Id") != "" {
		ex.setSent(false) // the server has forgotten the session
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
	switch m := msg.(type) {
	case *jsonrpc.Request:
		b.session.notice(m)
	case *jsonrpc.Response:
		b.exchange.update(func() { b.exchange.reply = m })
	}
}
