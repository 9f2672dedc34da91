package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"castellan/internal/gateway/client"
)

func TestACallMayHaveTenRoundsOfQuestions(t *testing.T) {
	r := newRig(t)
	r.fake("s", "-tools", "again")
	r.call("mcp__s__again", `{"times":10}`)
	if _, err := r.try(t.Context(), "mcp__s__again", Request{Arguments: []byte(`{"times":11}`)}); !strings.Contains(fmt.Sprint(err), "after 10 rounds") {
		t.Error(err)
	}
}

func TestAnEventPastTheLimitIsNamed(t *testing.T) {
	handler := streamable(mcp.StreamableHTTPOptions{})
	r := newRig(t)
	r.add("s", serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if req.Body = io.NopCloser(bytes.NewReader(body)); !bytes.Contains(body, []byte("tools/call")) {
			handler.ServeHTTP(w, req)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: ", strings.Repeat("x", client.MaxMessage+1))
	})))
	if _, err := r.try(t.Context(), "mcp__s__echo", Request{}); !strings.Contains(fmt.Sprint(err), "over 64 MiB") {
		t.Error(err)
	}
}

func TestTextThatIsKeptInPiecesCountsWhole(t *testing.T) {
	h := &handles{dir: t.TempDir()}
	old := h.dir + "/old"
	if err := os.WriteFile(old, nil, 0o600); err != nil || os.Truncate(old, resultQuota.bytes-3) != nil {
		t.Fatal("no old result:", err)
	}
	text := h.spool(false)
	text.add("ab")
	text.add("cd")
	id, _ := text.finish()
	if files, _ := os.ReadDir(h.dir); len(files) != 1 || files[0].Name() != id {
		t.Error(files)
	}
}
