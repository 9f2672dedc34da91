package main

import (
	"bufio"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"castellan/internal/store/storetest"
)

// Codex's sandbox mounts git's folder read-only for the commands that it runs, while its hooks and its server go on writing.
func TestReadsWorkWhereGitsFolderIsReadOnly(t *testing.T) {
	t.Parallel()
	_, enter := smallDisk(t)
	const sandbox = `unshare -m sh -c 'mount --bind .git .git && mount -o remount,bind,ro .git && %s'`
	says := func(line, want string) {
		t.Helper()
		if out, _ := enter(line).CombinedOutput(); !strings.Contains(string(out), want) {
			t.Errorf("%s: want %q in\n%s", line, want, out)
		}
	}
	sandboxed := func(claims, notes string) {
		t.Helper()
		says(fmt.Sprintf(sandbox, "castellan call read_field"), claims)
		says(fmt.Sprintf(sandbox, "castellan call memory_search query=sorted"), notes)
		for _, write := range []string{"claim_zone zones=b.go", "deposit_signal zone=a signal=b", "memory_write key=a text=b"} {
			says(fmt.Sprintf(sandbox, "castellan call "+write), "MCP tools")
		}
	}
	sandboxed(`"claims":[]`, `"hits":[]`) // with no store yet
	says(`castellan call claim_zone zones=a.go agent=ann && castellan call memory_write key=order text=sorted`, "order")
	sandboxed(`"agent":"ann"`, `"key":"order"`) // with no process in it
	c := project{T: t}.connect(enter("exec castellan mcp --agent bob"))
	call[struct{}](c, "claim_zone", `{"zones":["c.go"]}`)
	sandboxed(`"agent":"bob"`, `"key":"order"`) // with a server in it
	c.kill()
	sandboxed(`"agent":"ann"`, `"key":"order"`) // with the log of one that was killed
}

func TestDoctorTriesAWrite(t *testing.T) {
	t.Parallel()
	fails := func(t *testing.T, out, stage, why string) {
		t.Helper()
		for line := range strings.Lines(out) {
			if words := strings.Fields(line); len(words) > 1 && words[0] == "FAIL" && words[1] == stage && strings.Contains(line, why) {
				return
			}
		}
		t.Errorf("want %s to fail with %q:\n%s", stage, why, out)
	}
	t.Run("stopped writer, old git", func(t *testing.T) {
		t.Parallel()
		p := newProject(t)
		p.castellan("doctor")
		lock := flock.New(p.path(".git/castellan/write.lock"))
		p.must(lock.Lock())
		defer lock.Close()
		p.write("old/git", "#!/bin/sh\necho git version 2.37.1\n")
		p.env = []string{"PATH=" + p.path("old") + ":" + os.Getenv("PATH")}
		out := p.try("", "castellan", "doctor").stdout
		fails(t, out, "store", "another process holds")
		fails(t, out, "git", "2.37.1")
	})
	t.Run("unwritable index", func(t *testing.T) {
		t.Parallel()
		_, enter := smallDisk(t)
		c := project{T: t}.connect(enter("exec castellan mcp"))
		call[struct{}](c, "claim_zone", `{"zones":["a.go"]}`)
		out, _ := enter(`f=.git/castellan/store.db-shm; mount --bind $f $f && mount -o remount,bind,ro $f && castellan doctor`).Output()
		fails(t, string(out), "store", "readonly")
	})
	for mode, ok := range map[string]bool{"session": true, "transaction": false} {
		t.Run(mode+" pooler", func(t *testing.T) {
			t.Parallel()
			p := newTeam(t, storetest.Workspace(t, storetest.URL(t)), "")
			p.env = []string{"CASTELLAN_STORE=" + p.pooler(mode)}
			if end := p.try("", "castellan", "doctor"); !ok {
				fails(t, end.stdout, "store", "pooler in transaction mode")
				contains(t, p.try("", "castellan", "call", "claim_zone", "zones=a").stdout, "store_unavailable", "pooler in transaction mode")
			} else if end.status != 0 {
				t.Error(end.stdout)
			}
		})
	}
}

func TestAFullSessionPoolServesOneCallAtATime(t *testing.T) {
	t.Parallel()
	p := newTeam(t, storetest.Workspace(t, storetest.URL(t)), "")
	p.env = []string{"CASTELLAN_STORE=" + p.pooler("session\ndefault_pool_size = 1")}
	contains(t, p.castellan("call", "read_field"), `"cells":[]`)
}

// pooler starts PgBouncer in front of the tests' PostgreSQL, and returns its URL. Further settings may follow the mode.
func (p project) pooler(mode string) string {
	server, err := url.Parse(storetest.URL(p.T))
	p.must(err)
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		p.Skip(err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	p.must(err)
	free.Close()
	password, _ := server.User.Password()
	settings := fmt.Sprintf("[databases]\n* = host=%s port=%s user=%s password=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n"+
		"unix_socket_dir =\nauth_type = any\npool_mode = %s\n", server.Hostname(), server.Port(), server.User.Username(), password, free.Addr().(*net.TCPAddr).Port, mode)
	p.write("pooler.ini", settings)
	cmd := p.command(program, "pooler.ini")
	if os.Getuid() == 0 { // it will not run as root
		cmd.Args = append(cmd.Args, "--user", "nobody")
	}
	log, err := cmd.StderrPipe()
	p.must(err)
	p.must(cmd.Start())
	p.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "process up"); {
		if !lines.Scan() {
			p.Fatal("pgbouncer did not start")
		}
	}
	server.Host, server.RawQuery = free.Addr().String(), "sslmode=disable"
	return server.String()
}
