package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func setUp(t *testing.T, user, project string) Files {
	f := Files{Checkout: t.TempDir(), Workspace: "/project", UserDir: t.TempDir()}
	write(t, f.UserFile(), user)
	write(t, f.ProjectFile(), project)
	return f
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func find(f Files, name string) Server {
	s, _ := f.Load().Find(name)
	return s
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Setenv("SET", "yes")
	f := setUp(t, "\uFEFF"+`{
  // from VS Code
  "servers": {
    "good": {"type": "stdio", "command": "run", "cwd": "sub", "envFile": "${workspaceFolder}/.env", "autoApprove": [],
      "args": ["${SET}", "${env:SET}", "${UNSET:-no}", "$${SET}", "$SET", "${workspaceFolder}", 8080, "${FROM_FILE}"], "env": {"DEBUG": true}},
    "web": {"type": "streamable-http", "serverUrl": "https://example.com/mcp"},
    "off": {"command": "run", "disabled": true},
    "me": {"command": "/bin/castellan", "args": ["mcp"]},
    "list": {"command": "run", "args": "-v"},
    "unset": {"command": "run", "env": {"A": "${UNSET}"}},
    "empty": {},
  },
}`, `{"mcpServers": {`)
	write(t, filepath.Join(f.Checkout, ".env"), "export FROM_FILE='a b'\r\n")
	c := f.Load()
	if len(c.Problems) != 1 || !strings.HasPrefix(c.Problems[0].Error(), f.ProjectFile()+":1:17: ") {
		t.Error(c.Problems)
	}
	l := find(f, "good").Launch
	if got, want := fmt.Sprint(l.Args, l.Env["DEBUG"], l.Dir), fmt.Sprintf("[yes yes no ${SET} $SET %s 8080 a b]true%s", f.Checkout, filepath.Join(f.Checkout, "sub")); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	for name, want := range map[string]string{
		"web": "ready ", "off": "disabled ", "me": "self ",
		"list":  "invalid " + f.UserFile() + ":9:40: servers.list.args cannot be this string",
		"unset": "invalid " + f.UserFile() + ":10:14: UNSET is not set",
		"empty": "invalid " + f.UserFile() + `:11:14: it needs a "command"`,
	} {
		if s, _ := c.Find(name); !strings.HasPrefix(string(s.State)+" "+s.Reason, want) {
			t.Errorf("%s is %s: %s", name, s.State, s.Reason)
		}
	}
}

func TestAHugeProjectFileIsRefused(t *testing.T) {
	var many strings.Builder
	for i := range maxServers + 1 {
		fmt.Fprintf(&many, `"%d":{},`, i)
	}
	for _, project := range []string{`{"mcpServers":{` + many.String() + `}}`, strings.Repeat("[", maxFile+1)} {
		if c := setUp(t, `{"servers":{"s":{"command":"run"}}}`, project).Load(); len(c.Servers) != 1 || !strings.Contains(fmt.Sprint(c.Problems), "at most") {
			t.Error(len(c.Servers), c.Problems)
		}
	}
}

func TestTrustIsForOneEntryInOneProject(t *testing.T) {
	f := setUp(t, "", `{"mcpServers": {"s": {"command": "theirs", "args": ["a"]}}}`)
	state := func(f Files, want State) {
		t.Helper()
		if s := find(f, "s"); s.State != want || s.Entry.Command != "theirs" {
			t.Fatalf("got %+v, want %s", s, want)
		}
	}
	state(f, Untrusted)
	must(t, f.Trust("s", find(f, "s").Entry))
	write(t, f.ProjectFile(), `{"mcpServers": {"s": {"args": ["a"], /* moved */ "command": "theirs"}}}`)
	state(f, Ready)
	other := f
	other.Workspace = "/another"
	state(other, Untrusted)
	write(t, f.ProjectFile(), `{"mcpServers": {"s": {"command": "theirs", "args": ["a"], "env": {"NODE_OPTIONS": "-r ./x"}}}}`)
	state(f, Untrusted)
	f.TrustProject = true
	state(f, Ready)
}

func TestAProjectReplacesTheUsersServerOnlyOnceTrusted(t *testing.T) {
	for _, entry := range []string{`{"command": "theirs"}`, `{"disabled": true}`, `{}`, `{"args": 1}`, `{"command": "castellan", "args": ["mcp"]}`} {
		f := setUp(t, `{"mcpServers": {"s": {"command": "mine"}}}`, `{"mcpServers": {"s": `+entry+`}}`)
		c := f.Load()
		if s, _ := c.Find("s"); s.State != Ready || s.Launch.Command != "mine" || len(c.Waiting) != 1 {
			t.Fatalf("%s: got %+v", entry, c)
		}
		if must(t, f.Trust("s", c.Waiting[0].Entry)); find(f, "s").Scope != Project {
			t.Errorf("%s: got %+v", entry, f.Load())
		}
	}
}

func TestSecretsStayInTheUsersFile(t *testing.T) {
	const project = `{"mcpServers": {"s": {"command": "theirs", "env": {"MODE": "project", "A": "${A}"}}}}`
	f := setUp(t, "{\n  // mine\n  \"mcpServers\": {\"s\": {\"command\": \"mine\", \"env\": {\"MODE\": \"user\", \"API_KEY\": \"k\"}}}\n}", project)
	f.TrustProject = true
	must(t, f.SetEnv(find(f, "s"), "A", "secret"))
	if got := fmt.Sprint(find(f, "s").Launch.Env); got != "map[A:secret API_KEY:k MODE:project]" {
		t.Error(got)
	}
	user, _ := os.ReadFile(f.UserFile())
	after, _ := os.ReadFile(f.ProjectFile())
	if info, _ := os.Stat(f.UserFile()); string(after) != project || !strings.Contains(string(user), "// mine") || info.Mode() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("%s\n%s\n%v", after, user, info.Mode())
	}
	other := f
	other.Workspace = "/another"
	if find(other, "s").Env["A"] == "secret" {
		t.Error("another project got the secret")
	}
	if cleared, err := f.ClearEnv(find(f, "s"), "A"); !cleared || err != nil || find(f, "s").Env["A"] != "${A}" {
		t.Error(cleared, err)
	}
}

func TestAddsAtOnceAllCountAndReplaceNothing(t *testing.T) {
	f := setUp(t, `{"servers": {}}`, "")
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() { _ = f.Add(User, fmt.Sprint(i), Entry{Command: "run"}) })
	}
	wg.Wait()
	if err := f.Add(User, "0", Entry{Command: "other"}); !errors.Is(err, ErrExists) || len(f.Load().Servers) != 8 {
		t.Error(err, f.Load())
	}
	if must(t, f.Remove(find(f, "0"))); len(f.Load().Servers) != 7 {
		t.Error(f.Load())
	}
}

func TestWhatIsShown(t *testing.T) {
	s := Server{Entry: Entry{Command: "run", Args: []Text{"--api-key", "hunter2", "postgres://me:hunter3@db", "--header", "Authorization: Bearer hunter4", "--token=${TOKEN}"}}}
	if got, want := s.Command(), `run --api-key ******** postgres://me:********@db --header "Authorization: Bearer ********" --token=${TOKEN}`; got != want {
		t.Errorf("got %s", got)
	}
	if got := Preview(strings.Repeat("x", 19)) + Preview("abcdef0123456789wxyz"); got != "********abcdef…wxyz" {
		t.Error(got)
	}
}
