package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"castellan/internal/fault"
)

// browserMain plays a person who agrees to everything.
func browserMain() {
	if resp, err := http.Get(os.Args[1]); err == nil {
		resp.Body.Close()
	}
}

// An authority is an MCP server that wants tokens, and the authorization server that gives them.
// A refresh token is good for one use, and a second use revokes every token.
type authority struct {
	*httptest.Server
	mu              sync.Mutex
	codes           map[string]url.Values // the request that each was given for
	access, refresh map[string]string     // the scope of each
	needed          string                // scope
	refreshes       int
	down            int // the status with which the token endpoint fails, if it does
}

const tokenMark = "t0ken"

func newAuthority(t *testing.T, sse bool) *authority {
	a := &authority{codes: map[string]url.Values{}, access: map[string]string{}, refresh: map[string]string{}, needed: "read"}
	server := mcp.NewServer(&mcp.Implementation{Name: "guarded"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami"}, func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		var header string
		if req.Extra != nil {
			header = req.Extra.Header.Get("Authorization")
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you sent " + header}}}, nil, nil
	})
	var guarded http.Handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	if sse {
		guarded = mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil)
	}
	mux := http.NewServeMux()
	answer := func(pattern, format string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, strings.ReplaceAll(format, "HOME", a.URL))
		})
	}
	answer("/.well-known/oauth-protected-resource/mcp", `{"resource":"HOME/mcp","authorization_servers":["HOME"]}`)
	answer("/.well-known/oauth-authorization-server", `{"issuer":"HOME","authorization_endpoint":"HOME/authorize","token_endpoint":"HOME/token",
		"registration_endpoint":"HOME/register","code_challenge_methods_supported":["S256"]}`)
	answer("/register", `{"client_id":"registered","token_endpoint_auth_method":"none"}`)
	mux.HandleFunc("/authorize", a.authorize)
	mux.HandleFunc("/token", a.token)
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, req *http.Request) {
		if a.admit(w, req) {
			guarded.ServeHTTP(w, req)
		}
	})
	a.Server = httptest.NewServer(mux)
	t.Cleanup(func() { a.CloseClientConnections(); a.Close() })
	return a
}

func (a *authority) with(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
}

func (a *authority) admit(w http.ResponseWriter, req *http.Request) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch scope, known := a.access[strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")]; {
	case !known:
		w.Header().Set("WWW-Authenticate", `Bearer scope="read"`)
		w.WriteHeader(http.StatusUnauthorized)
	case req.Header.Get("Mcp-Method") == "tools/call" && !strings.Contains(scope, a.needed):
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+a.needed+`"`)
		w.WriteHeader(http.StatusForbidden)
	default:
		return true
	}
	return false
}

func (a *authority) authorize(w http.ResponseWriter, req *http.Request) {
	code, query := rand.Text(), req.URL.Query()
	a.with(func() { a.codes[code] = query })
	if resp, err := http.Get(query.Get("redirect_uri") + "?code=stray&state=stray"); err == nil { // which must not end the login
		resp.Body.Close()
	}
	http.Redirect(w, req, query.Get("redirect_uri")+"?code="+code+"&state="+query.Get("state"), http.StatusFound)
}

func (a *authority) token(w http.ResponseWriter, req *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.down != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(a.down)
		fmt.Fprint(w, `{"error":"temporarily_unavailable"}`)
		return
	}
	scope, valid := a.refresh[req.FormValue("refresh_token")]
	if delete(a.refresh, req.FormValue("refresh_token")); valid {
		a.refreshes++
	} else if asked := a.codes[req.FormValue("code")]; asked != nil {
		scope, valid = asked.Get("scope"), asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(req.FormValue("code_verifier"))
	}
	if w.Header().Set("Content-Type", "application/json"); !valid || req.FormValue("resource") != a.URL+"/mcp" {
		clear(a.access)
		clear(a.refresh)
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"invalid_grant"}`)
		return
	}
	access, refresh := tokenMark+rand.Text(), tokenMark+rand.Text()
	a.access[access], a.refresh[refresh] = scope, scope
	fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"token_type":"Bearer","expires_in":3600}`, access, refresh)
}

func (a *authority) project(t *testing.T, members string) project {
	p := gatewayProject(t, `"s":{"url":"%s/mcp"%s}`, a.URL, members)
	p.env = append(p.env, "BROWSER=fake-browser", "CASTELLAN_KEYRING=off")
	return p
}

// login signs in to the server s, and returns the file that holds its token.
func (p project) login() string {
	return decode[struct {
		File string `json:"file"`
	}](p.T, p.castellan("mcp", "login", "s", "--json")).File
}

// userServers returns the mcp.json of the user who has this token file.
func userServers(tokenFile string) string { return filepath.Join(tokenFile, "../../../mcp.json") }

const whoami = `{"name":"mcp__s__whoami"}`

func TestLoginAndLogout(t *testing.T) {
	t.Parallel()
	a := newAuthority(t, false)
	p := a.project(t, "")
	editor := p.serve()
	fmt.Fprintln(editor.in, `{"jsonrpc":"2.0","id":0,"method":"initialize"}`)
	_, _ = editor.receive()
	contains(t, editor.refused(fault.LoginRequired, "call_tool", whoami).Hint, "castellan mcp login s")
	for _, command := range []string{"mcp status", "mcp list", "doctor"} {
		contains(t, p.try("", "castellan", strings.Fields(command)...).stdout, "it needs a login; run: castellan mcp login s")
	}
	if a.with(func() {
		if len(a.codes) > 0 {
			t.Error("a browser was opened unasked")
		}
	}); t.Failed() {
		return
	}

	end := p.try("", "castellan", "mcp", "login", "s")
	contains(t, end.stderr+end.stdout, a.URL+"/authorize?", "Signed in to s: 1 tool.")
	if r, _ := editor.receive(); r.Method != "notifications/tools/list_changed" {
		t.Errorf("the running editor got %+v", r)
	}
	if got := editor.external("mcp__s__whoami", "{}"); !strings.HasPrefix(got, "you sent Bearer ") || strings.Contains(got, tokenMark) {
		t.Errorf("a server that repeats its token: got %s", got)
	}
	contains(t, p.castellan("mcp", "status"), "ready")
	kept := p.login()
	for _, dir := range []string{p.dir, filepath.Join(userServers(kept), "../..")} {
		p.must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && strings.Contains(p.read(path), tokenMark) != (path == kept) {
				t.Errorf("only %s should hold a token, and not %s", kept, path)
			}
			return err
		}))
	}
	if info, err := os.Stat(kept); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Error(info, err)
	}

	a.with(func() { a.needed = "write" })
	contains(t, editor.refused(fault.LoginRequired, "call_tool", whoami).Message, "more scope (write)")
	p.castellan("mcp", "login", "s")
	for _, scope := range []string{"write", "read"} {
		a.with(func() { a.needed = scope })
		editor.external("mcp__s__whoami", "{}")
	}

	contains(t, p.castellan("mcp", "logout", "s"), "Forgot")
	editor.refused(fault.LoginRequired, "call_tool", whoami)
	contains(t, p.castellan("mcp", "logout", "s"), "no token")
}

func TestSeveralProcessesRefreshOneToken(t *testing.T) {
	t.Parallel()
	a := newAuthority(t, false)
	p := a.project(t, `,"oauth":{"clientId":"mine","clientSecret":"${SECRET}"},"env":{"SECRET":"hunter2"}`)
	p.castellan("mcp", "login", "s")
	editors := []*client{p.serve(), p.serve(), p.serve(), p.serve()}
	const rounds = 3
	for range rounds {
		a.with(func() { clear(a.access) })
		for _, c := range editors {
			p.must(c.send("call_tool", whoami))
		}
		for _, c := range editors {
			r, _ := c.receive()
			contains(t, string(r.Result), "you sent")
		}
	}
	a.with(func() {
		if clear(a.access); a.refreshes != rounds {
			t.Errorf("%d refreshes in %d rounds", a.refreshes, rounds)
		}
	})
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusBadRequest} {
		a.with(func() { a.down = status })
		editors[0].refused(fault.UpstreamUnavailable, "call_tool", whoami) // an outage does not end the login
	}
	a.with(func() { a.down = 0 })
	editors[0].external("mcp__s__whoami", "{}")
	a.with(func() { clear(a.access); clear(a.refresh) })
	editors[0].refused(fault.LoginRequired, "call_tool", whoami)
}

func TestATokenStaysWithItsURL(t *testing.T) {
	t.Parallel()
	a := newAuthority(t, true)
	p := a.project(t, "")
	kept := p.login()
	contains(t, p.castellan("call", "mcp__s__whoami"), "you sent")

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "" {
			t.Error("another server got the token")
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer other.Close()
	for _, file := range []string{userServers(kept), "mcp.json"} {
		p.write(file, `{"mcpServers":{"s":{"url":"`+other.URL+`/mcp"}}}`)
		p.serve("--trust-project").refused(fault.LoginRequired, "call_tool", whoami)
	}
}

func TestATokenIsForgottenWhateverBecameOfItsEntry(t *testing.T) {
	t.Parallel()
	a := newAuthority(t, false)
	for _, command := range []string{"remove", "logout"} {
		for _, entry := range []string{`"url":"HOME/mcp"`, `"url":"HOME/mcp","disabled":true`, `"url":"HOME/moved"`, `"url":"${UNSET}"`, `"command":"fake-mcp"`} {
			p := a.project(t, "")
			kept := p.login()
			contains(t, p.read(kept), tokenMark)
			p.write(userServers(kept), `{"mcpServers":{"s":{`+strings.ReplaceAll(entry, "HOME", a.URL)+`}}}`)
			p.castellan("mcp", command, "s")
			if _, err := os.Stat(kept); err == nil {
				t.Errorf("after %s of {%s}, the token is still there", command, entry)
			}
		}
	}
}

func TestRemovingAProjectsServerLeavesTheUsersToken(t *testing.T) {
	t.Parallel()
	a := newAuthority(t, false)
	p := a.project(t, "")
	p.login()
	p.castellan("mcp", "add", "--project", "s", a.URL+"/mcp")
	p.login()
	p.castellan("mcp", "remove", "s")
	contains(t, p.castellan("call", "mcp__s__whoami"), "you sent")

	p.write("mcp.json", `{"mcpServers":{"s":{"url":"`+a.URL+`/mcp","disabled":true}}}`)
	contains(t, p.castellan("mcp", "logout", "s", "--trust-project"), "Forgot")
}

func TestHeadersHelper(t *testing.T) {
	t.Parallel()
	a := newAuthority(t, false)
	p := gatewayProject(t, "")
	p.env = append(p.env, "VAULT_TOKEN=$(echo no)")
	p.write("mcp.json", `{"mcpServers":{"s":{"url":"`+a.URL+`/mcp","headersHelper":"sh ${workspaceFolder}/helper \"${env:VAULT_TOKEN}\""}}}`)
	p.write("helper", `echo "$CASTELLAN_MCP_SERVER_NAME $1" >> runs; printf '{"Authorization": "Bearer %s"}' "$(cat token)"`)
	rotate := func(token string) {
		p.write("token", token)
		a.with(func() { a.access = map[string]string{token: "read"} })
	}
	rotate(tokenMark + "-the-first")
	c := p.serve()
	c.refused(fault.UpstreamUnavailable, "call_tool", whoami)
	if _, err := os.Stat(p.path("runs")); err == nil {
		t.Fatal("it ran before it was trusted")
	}
	contains(t, p.castellan("mcp", "trust"), "headersHelper sh ")
	c.external("mcp__s__whoami", "{}")
	rotate(tokenMark + "-the-second")
	if got, runs := c.external("mcp__s__whoami", "{}"), p.read("runs"); strings.Contains(got, tokenMark) || runs != strings.Repeat("s $(echo no)\n", 2) {
		t.Errorf("got %s after these runs:\n%s", got, runs)
	}
	for script, want := range map[string]string{
		"echo the vault is sealed >&2; exit 3": "(exit status 3): the vault is sealed",
		"echo " + tokenMark:                    "must print one JSON object",
		"yes":                                  "more than 64 KiB",
		"yes | head -c 70000":                  "more than 64 KiB",
	} {
		p.write("helper", script)
		if got := p.try("", "castellan", "mcp", "list").stdout; !strings.Contains(got, want) || strings.Contains(got, tokenMark) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
