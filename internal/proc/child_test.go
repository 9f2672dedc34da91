//go:build unix

package proc

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The test binary also plays the processes that the tests need.
func TestMain(m *testing.M) {
	switch os.Getenv("PROC_TEST_ROLE") {
	case "parent": // starts its argument as a child, and lives until it is killed
		cmd := script(os.Args[1])
		cmd.Stdout = os.Stdout
		child, err := Start(cmd)
		if err != nil {
			panic(err)
		}
		fmt.Println("ready")
		_ = child.Wait()
	case "agent": // starts a command in a new session, and does not pass signals on
		cmd := script("trap '' TERM; echo ready; exec sleep 60")
		cmd.Stdout = os.Stdout
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		_ = cmd.Run()
	case "host":
		fmt.Print(Host())
	default:
		os.Exit(m.Run())
	}
}

const agent = `PROC_TEST_ROLE=agent "$SELF"`

func script(text string) *exec.Cmd {
	self, _ := os.Executable()
	cmd := exec.Command("/bin/sh", "-c", text)
	cmd.Env = append(os.Environ(), "SELF="+self)
	return cmd
}

// watched starts cmd and waits for its first lines. The function that it
// returns gives the rest, which ends only when every descendant has gone.
func watched(t *testing.T, cmd *exec.Cmd, lines int, start func() error) (rest func() string) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	_ = r.SetReadDeadline(time.Now().Add(20 * time.Second))
	cmd.Stdout = w
	if err := start(); err != nil {
		t.Fatal(err)
	}
	w.Close()
	out := bufio.NewReader(r)
	for range lines {
		if _, err := out.ReadString('\n'); err != nil {
			t.Fatal(err)
		}
	}
	return func() string {
		t.Helper()
		text, err := io.ReadAll(out)
		if err != nil {
			t.Fatalf("a descendant still holds the pipe: %v", err)
		}
		return string(text)
	}
}

func started(t *testing.T, text string) (child *Child, rest func() string) {
	t.Helper()
	cmd := script(text)
	rest = watched(t, cmd, 1, func() (err error) { child, err = Start(cmd); return err })
	return child, rest
}

func TestStartErrorIsExecs(t *testing.T) {
	if _, err := Start(exec.Command("no-such-program")); !errors.Is(err, exec.ErrNotFound) {
		t.Fatalf("got %v", err)
	}
}

func TestWaitGivesStatusAndOutputDespiteAGrandchild(t *testing.T) {
	var out bytes.Buffer
	cmd := script("sleep 60 & cat; exit 3")
	cmd.Stdin, cmd.Stdout, cmd.WaitDelay = strings.NewReader("hello"), &out, time.Hour
	child, err := Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = child.Wait() }()
	select {
	case <-child.Done():
	case <-time.After(20 * time.Second):
		t.Fatal("the grandchild held up Wait")
	}
	if exit, ok := errors.AsType[*exec.ExitError](child.Wait()); !ok || exit.ExitCode() != 3 || out.String() != "hello" {
		t.Fatalf("got %v and %q", child.Wait(), &out)
	}
	child.Stop(time.Hour) // nothing is left to wait for
}

func TestStop(t *testing.T) {
	for name, c := range map[string]struct {
		script, want string
		grace        time.Duration
	}{
		"grace outlasts the leader": {`(trap 'sleep 1.2; echo saved; exit' TERM; echo ready; while :; do sleep 0.05; done) & wait`, "saved\n", time.Minute},
		"TERM is ignored":           {`trap '' TERM; echo ready; sleep 60`, "", 10 * time.Millisecond},
		"stopped":                   {`echo ready; kill -STOP $$`, "", time.Minute},
		"another session":           {agent, "", 10 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			child, rest := started(t, c.script)
			child.Stop(c.grace)
			if got := rest(); got != c.want || child.Wait() == nil {
				t.Fatalf("got %q and %v", got, child.Wait())
			}
		})
	}
}

func TestSecondStopHurriesTheFirst(t *testing.T) {
	child, rest := started(t, `trap '' TERM; echo ready; sleep 60`)
	go child.Stop(time.Hour)
	child.Stop(10 * time.Millisecond)
	rest()
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	for name, text := range map[string]string{
		"grandchild":      `sleep 60 & echo ready; wait`,
		"TERM is ignored": `trap '' TERM; sleep 60 & echo ready; wait`,
		"another session": agent,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath("ps"); err != nil && text == agent {
				t.Skip("ps is not installed")
			}
			parent := script(`PROC_TEST_ROLE=parent exec "$SELF" "$0"`)
			parent.Args = append(parent.Args, text)
			parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			rest := watched(t, parent, 2, parent.Start)
			if err := syscall.Kill(-parent.Process.Pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			_ = parent.Wait()
			rest()
		})
	}
}

func TestAdopt(t *testing.T) {
	cmd := script("sleep 60 & echo ready; wait")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	rest := watched(t, cmd, 1, cmd.Start)
	released, err := Adopt(cmd.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	released.Release()
	released.Stop(0)
	if p, ok := ancestor(cmd.Process.Pid); !ok || p.zombie {
		t.Fatal("a released group was stopped")
	}
	group, err := Adopt(cmd.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	group.Stop(time.Minute)
	rest()
	_ = cmd.Wait()

	if g, err := Adopt(os.Getpid()); err == nil {
		g.Release()
		t.Error("adopted the caller's own group")
	}
}

func TestHostSkipsShellsAndLaunchers(t *testing.T) {
	self, _ := ancestor(os.Getpid())
	got, err := script(`env PROC_TEST_ROLE=host sh -c '"$SELF"; true'; true`).Output()
	if want := fmt.Sprintf("%d@%d", self.pid, self.started); err != nil || string(got) != want || self.started == 0 {
		t.Fatalf("got %q and %v, want %q", got, err, want)
	}
}

func TestHostFrom(t *testing.T) {
	table := map[int]process{
		1: {name: "systemd"},
		2: {name: "Cursor", parent: 1, started: 77},
		3: {name: "npm exec castel", parent: 2},
		4: {name: "hook.sh", program: "dash", parent: 3},
		5: {name: "-zsh", parent: 1},
		6: {name: "CMD.EXE", parent: 6},
	}
	for pid, want := range map[int]string{4: "2@77", 5: "", 6: "", 7: ""} {
		if got := hostFrom(pid, func(pid int) (process, bool) { p, ok := table[pid]; return p, ok }); got != want {
			t.Errorf("from %d: got %q, want %q", pid, got, want)
		}
	}
}

func BenchmarkHost(b *testing.B) {
	for b.Loop() {
		hostFrom(os.Getppid(), ancestor)
	}
}

func BenchmarkRun(b *testing.B) {
	b.Run("exec", func(b *testing.B) {
		for b.Loop() {
			_ = exec.Command("true").Run()
		}
	})
	b.Run("proc", func(b *testing.B) {
		for b.Loop() {
			child, _ := Start(exec.Command("true"))
			_ = child.Wait()
		}
	})
}
