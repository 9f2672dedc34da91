package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"castellan/internal/fault"
	"castellan/internal/gateway/config"
)

// sdkServer's one tool reports progress, echoes its arguments, and adds a second tool.
func sdkServer() *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "sdk"}, nil)
	schema := json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	var echo mcp.ToolHandler
	echo = func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		s.AddTool(&mcp.Tool{Name: "grown", InputSchema: schema}, echo)
		err := req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: 1})
		return &mcp.CallToolResult{Content: []mcp.Content{}, StructuredContent: req.Params.Arguments}, err
	}
	s.AddTool(&mcp.Tool{Name: "echo", InputSchema: schema}, echo)
	return s
}

func serveHTTP(t *testing.T, handler http.Handler) config.Entry {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer hunter2" {
			http.Error(w, "who?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, req)
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return config.Entry{URL: server.URL, Headers: map[string]config.Text{"Authorization": "Bearer ${TOKEN}"}, Env: map[string]config.Text{"TOKEN": "hunter2"}}
}

func streamable(options mcp.StreamableHTTPOptions) http.Handler {
	s := sdkServer()
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &options)
}

func TestEveryTransportAndEra(t *testing.T) {
	for name, entry := range map[string]func(*testing.T) config.Entry{
		"modern stdio":      func(*testing.T) config.Entry { return self("sdk") },
		"slow modern stdio": func(*testing.T) config.Entry { return self("slow-sdk") },
		"modern HTTP": func(t *testing.T) config.Entry {
			return serveHTTP(t, streamable(mcp.StreamableHTTPOptions{Stateless: true}))
		},
		"legacy HTTP": func(t *testing.T) config.Entry { return serveHTTP(t, streamable(mcp.StreamableHTTPOptions{})) },
		"legacy HTTP, JSON": func(t *testing.T) config.Entry {
			return serveHTTP(t, streamable(mcp.StreamableHTTPOptions{JSONResponse: true}))
		},
		"SSE": func(t *testing.T) config.Entry {
			e := serveHTTP(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return sdkServer() }, nil))
			e.Type = "sse"
			return e
		},
		"SSE, by its URL alone": func(t *testing.T) config.Entry {
			return serveHTTP(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return sdkServer() }, nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := entry(t)
			r := newRig(t)
			r.add("s", e)
			r.names()
			changed := r.changes()
			const arguments = `{"n":12345678901234567890123,"region":"eu"}`
			var progressed atomic.Bool
			result, err := r.try(t.Context(), "mcp__s__echo", Request{Arguments: []byte(arguments), Progress: func(Progress) { progressed.Store(true) }})
			r.must(err)
			// With plain JSON replies, progress takes another stream and may lose the race.
			if string(result.Structured) != arguments || len(result.Meta) > 0 || len(result.Rest) > 0 || !progressed.Load() && !strings.HasSuffix(name, "JSON") {
				t.Errorf("got %+v, progress %v", result, progressed.Load())
			}
			if changed(); !slices.Contains(r.names(), "mcp__s__grown") {
				t.Error(r.names())
			}
		})
	}
}

func TestCancellationReachesHTTPServers(t *testing.T) {
	for _, stateless := range []bool{true, false} {
		s, cancelled := sdkServer(), make(chan struct{})
		ctx, cancel := context.WithCancelCause(t.Context())
		mcp.AddTool(s, &mcp.Tool{Name: "hang"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			cancel(errors.New("the user has left"))
			<-ctx.Done()
			close(cancelled)
			return nil, nil, ctx.Err()
		})
		e := serveHTTP(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &mcp.StreamableHTTPOptions{Stateless: stateless, PropagateRequestCancellation: true}))
		r := newRig(t)
		r.add("s", e)
		if _, err := r.try(ctx, "mcp__s__hang", Request{}); !fault.Is(err, fault.Cancelled) {
			t.Fatal(err)
		}
		select {
		case <-cancelled:
		case <-time.After(20 * time.Second):
			t.Fatalf("with stateless %v, the tool runs on", stateless)
		}
	}
}

func TestAnExpiredHTTPSessionIsOpenedAgain(t *testing.T) {
	var handler atomic.Value
	handler.Store(streamable(mcp.StreamableHTTPOptions{}))
	e := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { handler.Load().(http.Handler).ServeHTTP(w, req) }))
	r := newRig(t)
	r.add("s", e)
	r.names()
	handler.Store(streamable(mcp.StreamableHTTPOptions{}))
	if got := r.call("mcp__s__echo", `{"a":1}`).Structured; string(got) != `{"a":1}` {
		t.Errorf("got %s", got)
	}
}

func TestARestartedServerMayRefuseTheOldSessionInAnyWay(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusInternalServerError, http.StatusServiceUnavailable} {
		handler := streamable(mcp.StreamableHTTPOptions{})
		var latest, forgotten atomic.Value
		r := newRig(t)
		r.add("s", serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			session := req.Header.Get("Mcp-Session-Id")
			if session == forgotten.Load() {
				http.Error(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no such session"}}`, status)
				return
			}
			latest.Store(session)
			handler.ServeHTTP(w, req)
		})))
		r.names()
		forgotten.Store(latest.Load())
		if got := r.call("mcp__s__echo", `{"a":1}`).Structured; string(got) != `{"a":1}` {
			t.Errorf("after %d, got %s", status, got)
		}
	}
}

func TestACallThatMayHaveRunIsNotRepeated(t *testing.T) {
	for name, proxy := range map[string]struct {
		status     int
		failsPings bool
	}{
		"a proxy has lost the reply":  {http.StatusServiceUnavailable, false},
		"a proxy has lost its server": {http.StatusBadGateway, true},
	} {
		t.Run(name, func(t *testing.T) {
			handler := streamable(mcp.StreamableHTTPOptions{})
			var calls atomic.Int32
			r := newRig(t)
			r.add("s", serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				body, _ := io.ReadAll(req.Body)
				if bytes.Contains(body, []byte("tools/call")) && calls.Add(1) == 1 || proxy.failsPings && bytes.Contains(body, []byte(`"ping"`)) {
					http.Error(w, name, proxy.status)
					return
				}
				req.Body = io.NopCloser(bytes.NewReader(body))
				handler.ServeHTTP(w, req)
			})))
			if _, err := r.try(t.Context(), "mcp__s__echo", Request{}); !fault.Is(err, fault.UpstreamUnavailable) || calls.Load() != 1 {
				t.Errorf("got %v after %d calls", err, calls.Load())
			}
			r.call("mcp__s__echo", `{}`)
		})
	}
}

func TestARedirectElsewhereGetsNoHeaders(t *testing.T) {
	var leaked atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		leaked.CompareAndSwap(false, strings.Contains(fmt.Sprint(req.Header), "hunter") || req.Header.Get("Authorization") != "")
	}))
	defer elsewhere.Close()
	e := serveHTTP(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	e.URL += "?api_key=hunter3"
	r := newRig(t)
	r.add("s", e)
	if reports, _ := r.Inspect(t.Context(), "s", Cached); reports[0].Err == nil || strings.Contains(reports[0].Err.Error(), "hunter") || leaked.Load() {
		t.Error(reports[0].Err, leaked.Load())
	}
}
