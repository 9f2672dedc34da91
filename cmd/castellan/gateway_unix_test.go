//go:build unix

package main

import (
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestNoServerOutlivesAKilledCastellan(t *testing.T) {
	t.Parallel()
	p := gatewayProject(t, `"s":{"command":"sh","args":["-c","sleep 600 > alive & exec fake-mcp"]}`)
	held := p.lifeline("alive")
	c := p.serve()
	c.external("mcp__s__echo", "{}")
	gone := held()
	c.kill()
	gone()
}

func TestTheConsoleInATerminal(t *testing.T) {
	t.Parallel()
	p := gatewayProject(t, fakeServer).withTmux()
	_, socket, _ := strings.Cut(p.env[len(p.env)-1], "=")
	tmux := func(args ...string) string {
		return p.exec("", "tmux", append([]string{"-S", socket, "-f", "/dev/null", "-u"}, args...)...)
	}
	// press sends keys, and waits for the screen to end as it should. tmux offers no event for that.
	press := func(ending string, keys ...string) {
		t.Helper()
		tmux(append([]string{"send-keys"}, keys...)...)
		for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
			if screen := strings.TrimSpace(tmux("capture-pane", "-p")); strings.HasSuffix(screen, ending) {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("the screen does not end in %q:\n%s", ending, screen)
			}
		}
	}
	program, err := exec.LookPath("castellan")
	p.must(err)
	tmux("new-session", "-d", "-x", "200", "sh", "-c", `trap : INT; "$0" repl; echo "left with $?"; "$0" repl`, program)
	press("castellan>", "")
	press("castellan> /mcp reload s", "/m", "Tab", "rel", "Tab", "Tab")
	press("Reloaded s: 8 tools\ncastellan>", "Enter")
	press("mcp.json\ncastellan>", "/mcp env s FOO sesame", "Enter")
	press("castellan> deposit_signal zone=", "depo", "Tab", "z", "Tab")
	press("mcp.json\ncastellan>", "C-c")
	press("castellan> mcp__s__hang", "mcp__s__h", "Tab", "Enter")
	for end := time.Now().Add(patience); !strings.Contains(p.read("log"), "tools/call hang") && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
	press("taken effect.\ncastellan>", "C-c")
	press("Ctrl-D leaves.\ncastellan>", "C-d")
	contains(t, tmux("capture-pane", "-p"), "left with 0")
	press("castellan> /mcp reload s", "Up", "Up")
}
