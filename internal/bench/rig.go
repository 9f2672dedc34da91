package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A bench is one run: its flags, the programs that it has built, and its score.
type bench struct {
	seed        uint64 // the one being measured
	seeds       int
	only        *regexp.Regexp
	scale, pace float64
	keep        bool

	ctx                     context.Context // ends with the section
	children                sync.WaitGroup
	dir                     string
	castellan, gosdk, mcpgo string
	inverter                string

	shared      map[filling]*workspace // filled once, for all sections
	met, missed int
	failures    []error
}

func (b *bench) build() {
	progress("building")
	compile := func(module, pkg string) string {
		binary := filepath.Join(b.dir, "bin", filepath.Base(pkg))
		cmd := exec.CommandContext(b.ctx, "go", "build", "-C", module, "-o", binary, pkg)
		cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off"), os.Stderr
		check(cmd.Run())
		return binary
	}
	b.gosdk, b.mcpgo = compile(".", "./peers/gosdk"), compile(".", "./peers/mcpgo")
	b.inverter = compile(".", "./peers/inverter")
	if b.castellan == "" {
		b.castellan = compile("../..", "./cmd/castellan")
	}
	b.castellan = must(filepath.Abs(b.castellan))
}

func (b *bench) tidy() {
	if b.keep {
		progress("the workspaces are in %s", b.dir)
	} else {
		check(os.RemoveAll(b.dir))
	}
}

// scaled applies -size to a count.
func (b *bench) scaled(n int) int { return int(float64(n)*b.scale + 0.999) }

// paced applies -time to a span.
func (b *bench) paced(d time.Duration) time.Duration { return time.Duration(float64(d) * b.pace) }

// command returns a command that runs in the workspace, and sees nothing of the user's settings.
func (w *workspace) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = w.repo, 5*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Env = append([]string{
		"PATH=" + filepath.Dir(w.castellan) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + w.home,
		"CASTELLAN_TMUX_SOCKET=" + filepath.Join(w.home, "tmux"),
		"GIT_AUTHOR_NAME=bench", "GIT_AUTHOR_EMAIL=bench@example.com",
		"GIT_COMMITTER_NAME=bench", "GIT_COMMITTER_EMAIL=bench@example.com",
	}, w.env...)
	return cmd
}

// exec runs a program that must succeed, and returns its output and how long the whole process took.
func (w *workspace) exec(stdin, program string, args ...string) ([]byte, time.Duration) {
	var stdout, stderr bytes.Buffer
	cmd := w.command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		fail("%s %q: %v\n%.1000s%.1000s", filepath.Base(program), args, err, &stdout, &stderr)
	}
	return stdout.Bytes(), time.Since(began)
}

func (w *workspace) git(args ...string) string {
	out, _ := w.exec("", "git", args...)
	return strings.TrimSpace(string(out))
}

// A process runs until it is stopped, or the section ends.
type process struct {
	*os.Process
	ended  chan struct{}
	stderr bytes.Buffer // to be read only once it has ended
}

func (b *bench) spawn(cmd *exec.Cmd) *process {
	p := &process{ended: make(chan struct{})}
	cmd.Stderr = &p.stderr
	check(cmd.Start())
	p.Process = cmd.Process
	b.children.Go(func() {
		_ = cmd.Wait() // whoever needed it will miss it, and show its stderr
		close(p.ended)
	})
	return p
}

func (p *process) gone() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// stop ends the process, and returns what it wrote to stderr.
func (p *process) stop() string {
	_ = p.Signal(syscall.SIGTERM) // it may have ended already
	<-p.ended
	return p.stderr.String()
}

func writeFile(path, content string) {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(content), 0o644))
}
