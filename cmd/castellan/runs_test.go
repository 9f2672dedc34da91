package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"castellan/internal/episode"
)

// A liveRun is a `castellan run --json` in progress.
type liveRun struct {
	project
	cmd      *exec.Cmd
	stdout   bytes.Buffer
	progress chan string
}

// startRun starts a run, and returns once it is live.
func (p project) startRun(args ...string) *liveRun {
	p.Helper()
	r := &liveRun{project: p, progress: make(chan string, 1<<16),
		cmd: p.command("castellan", append([]string{"run", "--json", "--goal", "test"}, args...)...)}
	in, out, err := os.Pipe()
	p.must(err)
	defer out.Close()
	r.cmd.Stdout, r.cmd.Stderr = &r.stdout, out
	p.must(r.cmd.Start())
	p.Cleanup(func() { _, _ = r.cmd.Process.Kill(), r.cmd.Wait() })
	go func() {
		defer in.Close()
		defer close(r.progress)
		for lines := bufio.NewScanner(in); lines.Scan(); {
			r.progress <- lines.Text()
		}
	}()
	r.await("is live")
	return r
}

// await returns when the run's progress has said this.
func (r *liveRun) await(words string) {
	r.Helper()
	var said []string
	for line := range r.progress {
		if said = append(said, line); strings.Contains(line, words) {
			return
		}
	}
	r.Fatalf("the run never said %q:\n%s", words, strings.Join(said, "\n"))
}

// finish waits for the run to end with this status, and returns its record.
func (r *liveRun) finish(want episode.Status) episode.Record {
	r.Helper()
	_ = r.cmd.Wait()
	record := decode[episode.Record](r.T, r.stdout.String())
	if status := r.cmd.ProcessState.ExitCode(); record.Status != want || (status == 0) != (want == episode.Met) || status > 1 {
		r.Fatalf("exit status %d, want %s: %s", status, want, &r.stdout)
	}
	if saved := r.read(".castellan/episodes/" + record.GoalID + ".json"); decode[episode.Record](r.T, saved).Ticks != record.Ticks {
		r.Fatalf("the saved record differs from the printed one: %s", saved)
	}
	return record
}

func (r *liveRun) interrupt() episode.Record {
	r.Helper()
	r.must(r.cmd.Process.Signal(os.Interrupt))
	return r.finish(episode.Interrupted)
}

// zonesWoken lists a run's wakes in order, as node:zone.
func zonesWoken(r episode.Record) string {
	var wakes []string
	for _, w := range r.Wakes {
		wakes = append(wakes, w.Node+":"+w.Zone)
	}
	return strings.Join(wakes, " ")
}

// gate is a line of shell that blocks a worker until the test deposits on the zone "gate".
const gate = `castellan call wait_signal zone=gate timeout_seconds=80 >/dev/null`

func (p project) deposit(zone, signal string, more ...string) {
	p.Helper()
	p.castellan(append([]string{"call", "deposit_signal", "zone=" + zone, "signal=" + signal}, more...)...)
}

// lifeline makes a named pipe for a worker and its children to hold open.
// held returns once one has opened it, and that result once all have gone.
func (p project) lifeline(name string) (held func() (gone func())) {
	p.exec("", "mkfifo", name)
	return func() func() {
		pipe, err := os.Open(p.path(name))
		p.must(err)
		return func() {
			defer pipe.Close()
			_ = pipe.SetReadDeadline(time.Now().Add(patience)) // where named pipes have deadlines
			_, err := io.ReadAll(pipe)
			p.must(err)
		}
	}
}
