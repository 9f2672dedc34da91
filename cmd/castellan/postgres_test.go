package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"castellan/internal/fault"
	"castellan/internal/presence"
	"castellan/internal/store/storetest"
	"castellan/registry"
)

// newTeam returns a repository whose committed settings name a new workspace.
func newTeam(t *testing.T, name, settings string) project {
	p := newProject(t)
	p.write("castellan.toml", fmt.Sprintf("workspace = %q\n%s", name, settings))
	p.git("add", ".")
	p.git("commit", "-qm", "Start")
	return p
}

// machine returns a clone, with a user's folder of its own and these variables.
func (p project) machine(env ...string) project {
	p.Helper()
	home, err := filepath.EvalSymlinks(p.TempDir())
	p.must(err)
	p.git("clone", "-q", p.dir, filepath.Join(home, "app"))
	return project{p.T, filepath.Join(home, "app"), append(env, "XDG_CONFIG_HOME="+home)}
}

// A hook has 750 ms however far away the store is, so it cannot take a round trip for each teammate, claim or signal.
func TestAHooksRoundTripsDoNotGrowWithTheTeam(t *testing.T) {
	t.Parallel()
	server := storetest.URL(t)
	network := storetest.NewNetwork(t, server)
	origin := newTeam(t, storetest.Workspace(t, server), "")
	p, teammates := origin.machine("CASTELLAN_STORE="+network.URL), origin.machine("CASTELLAN_STORE="+server)
	trips := func(conversation string) int {
		return network.RoundTrips(func() {
			for _, event := range []string{`"SessionStart"`, `"PreToolUse","tool_name":"Bash","tool_input":{"command":"gofmt -w ."}`} {
				p.exec(fmt.Sprintf(`{"session_id":%q,"cwd":%q,"hook_event_name":%s}`, conversation, p.dir, event), "castellan", "hook", "claude")
			}
		})
	}
	join := func(i int) {
		c := teammates.serve("--agent", fmt.Sprint("mate-", i))
		call[struct{}](c, "claim_zone", `{"zones":["a%d","b%[1]d"]}`, i)
		call[struct{}](c, "deposit_signal", `{"zone":"a","signal":"signal-%d"}`, i)
		call[struct{}](c, "task_write", `{"tasks":[{"title":"Mend a"}]}`)
		call[struct{}](c, "claim_zone", `{"hottest":"task"}`) // which folds the deposits into cells
	}
	join(0)
	few := trips("early")
	for i := range 8 {
		join(i + 1)
	}
	if many := trips("late"); many > few+4 {
		t.Errorf("took %d round trips beside one teammate, and %d beside nine", few, many)
	}
}

func TestMachinesWithEqualPathsAreToldApart(t *testing.T) {
	t.Parallel()
	server := storetest.URL(t)
	origin := newTeam(t, storetest.Workspace(t, server), "")
	p := origin.machine("CASTELLAN_STORE="+server, "TMUX_PANE=%1")
	a := p.editor("claude").chat("a")
	name := a.claim(`{"zones":["src"]}`)
	beside := p.editor("claude").chat("beside")
	beside.expect(beside.edit("src/a.go"), denied, name)

	p.must(os.Rename(p.dir, p.dir+".first"))
	origin.git("clone", "-q", origin.dir, p.dir)
	b := p.editor("claude").chat("b")
	b.expect(b.edit("src/a.go"), passes, name)
	if g := use[registry.ClaimResult](b, "claim_zone", `{"zones":["src/b.go"]}`); g.Granted || !strings.HasSuffix(g.Conflicts[0].Worktree, ":"+p.dir) {
		t.Errorf("got %+v", g)
	}
	for _, agent := range use[presence.StatusResult](b, "multiplexer_status", `{}`).Agents {
		if here := agent.Worktree == ""; here != (agent.Pane == "%1") || here && agent.Name == name || agent.State == presence.Dead {
			t.Errorf("got %+v", agent)
		}
	}
}

func TestTheStoreComesFromTheUserAlone(t *testing.T) {
	t.Parallel()
	server := storetest.URL(t)
	origin := newTeam(t, storetest.Workspace(t, server), "")
	origin.castellan("--store", server, "call", "deposit_signal", "zone=a", "signal=task")
	for _, c := range []struct {
		config, env string
		shared      bool
	}{
		{"", "", false},
		{"", server, true},
		{"store = 'URL'", "", true},
		{"\ufeffstore = ' URL '\r\n", "", true},
		{"store = 'URL'", "local", false},
		{"[stores]\n'DIR/' = 'URL'", "", true},
		{"[stores]\n'DIR.other' = 'URL'", "", false},
		{"store = 'URL'\n[stores]\n'DIR' = 'local'", "", false},
	} {
		p := origin.machine("CASTELLAN_STORE=" + c.env)
		p.write("../castellan/config.toml", strings.NewReplacer("URL", server, "DIR", p.dir).Replace(c.config))
		if shared := len(cells(p, "task")) == 1; shared != c.shared {
			t.Errorf("with %q: shared is %v", c.config, shared)
		}
	}
	origin.write("castellan.toml", fmt.Sprintf("store = %q\n", server))
	if end := origin.try("", "castellan", "field"); !strings.Contains(end.stderr, `unknown key "store"`) {
		t.Errorf("got %+v", end)
	}
}

func TestAStoreThatIsNotThereHasNoStandIn(t *testing.T) {
	t.Parallel()
	const password = "hunter2-hunter2"
	server := storetest.URL(t)
	network := storetest.NewNetwork(t, server)
	network.Down()
	down, err := url.Parse(network.URL)
	if err != nil {
		t.Fatal(err)
	}
	down.User = url.UserPassword("someone", password)
	origin := newTeam(t, "never-made", "")
	for _, config := range []string{
		fmt.Sprintf("store = %q", down),
		fmt.Sprintf("store = %s", down),
		fmt.Sprintf("stor = %q", down),
		fmt.Sprintf("store = 'x%s'", down),
	} {
		p := origin.machine()
		p.write("../castellan/config.toml", config)
		c := p.editor("claude").chat("a")
		said := c.refused(fault.StoreUnavailable, "deposit_signal", `{"zone":"a","signal":"task"}`).Message
		said += fmt.Sprint(c.edit("a.go"), p.try("", "castellan", "--help"), p.castellan("trace"))
		doctor := p.try("", "castellan", "doctor")
		if doctor.status != 1 || !strings.Contains(doctor.stdout, "FAIL  store") || strings.Contains(said+fmt.Sprint(doctor), password) {
			t.Errorf("with %s: %s %+v", config, said, doctor)
		}
		if c.edit("a.go").denied {
			t.Error("a hook stopped the editor")
		}
		if _, err := os.Stat(p.path(".git/castellan/store.db")); err == nil {
			t.Error("a local store was made")
		}
	}
}

func TestAWorkspaceMovesBothWays(t *testing.T) {
	storetest.Each(t, func(t *testing.T, server string) {
		name, there := "local", filepath.Join(t.TempDir(), "backup")
		if server != "" {
			name, there = storetest.Workspace(t, server), server
		}
		origin := newTeam(t, name, "")
		origin.castellan("call", "deposit_signal", "zone=a", "signal=task", "note=first")
		origin.castellan("call", "memory_write", "key=k", "text=the parser is generated")
		state := func(p project) string {
			return p.castellan("call", "read_field") + p.castellan("call", "memory_search", "query=parser")
		}
		want := state(origin)
		origin.castellan("store", "copy", "--to", there)

		p := origin.machine()
		p.castellan("store", "copy", "--from", there)
		if got := state(p); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		for _, args := range [][]string{{"--from", there}, {"--to", there}, {"--from", "nowhere"}, {"--from", "local"}} {
			if end := p.try("", "castellan", slices.Concat([]string{"store", "copy"}, args)...); end.status != 1 || state(p) != want {
				t.Errorf("copy %s: %+v", args[0], end)
			}
		}
	})
}
