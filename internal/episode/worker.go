package episode

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/board"
	"castellan/internal/host"
	"castellan/internal/mux"
	"castellan/internal/presence"
	"castellan/trace"
)

// runWorker runs a wake's worker in its folder, and serves its observation. It touches none of the loop's state.
func (e *Engine) runWorker(ctx context.Context, s *activeWake) (r report) {
	if timeout := s.worker.Timeout.Duration; timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errTimedOut)
		defer cancel()
	}
	b := e.brief(ctx, s)
	log := e.openLog(wakeLog(s.wake.N))
	r, observation := e.runOnce(ctx, s, b, s.resume, log)
	if s.resume != "" && r.code > 0 && r.stopped == nil && r.said.Conversation == "" {
		fmt.Fprintln(log, "[the conversation cannot be resumed, so a new one starts]")
		s.allowance.earlier = host.Usage{}
		r, observation = e.runOnce(ctx, s, b, "", log)
	}
	if r.log = log.close(); r.stopped == nil && r.unstarted == nil {
		r.calls, r.remarks = e.observe(ctx, s, observation)
	}
	return r
}

// runOnce runs the worker's command. It also returns the text that may end with an observation.
func (e *Engine) runOnce(ctx context.Context, s *activeWake, b Brief, resume string, log io.Writer) (r report, observation *tail) {
	cmd, scratch, err := e.command(s, b, resume)
	defer os.RemoveAll(scratch)
	if err != nil {
		return report{exit: exit{code: -1, unstarted: err}}, nil
	}
	started, err := e.expectStamps(s)
	defer started()
	if err != nil {
		return report{exit: exit{code: -1, unstarted: err}}, nil
	}
	observation = &tail{limit: observedOutput}
	raw := &ends{limit: 64 << 10}
	cmd.Stdout, cmd.Stderr = io.MultiWriter(log, raw, observation), io.MultiWriter(log, raw)
	words, screen := raw, (*mux.Screen)(nil)
	streams := s.cli != nil && s.cli.Stream != nil
	if streams {
		words, screen = &ends{limit: raw.limit}, new(mux.Screen)
		s.activity.read(s.cli.Stream, s.dir, s.allowance.earlier, io.MultiWriter(log, words, trace.NewMaskWriter(screen)), func() {
			started()
			e.host.Posted.Fire()
		})
		cmd.Stdout, cmd.Stderr = io.MultiWriter(raw, &s.activity), io.MultiWriter(log, raw, words)
	}
	start := startPlain
	if e.panes != nil {
		start = func(cmd *exec.Cmd) (_ process, err error) {
			var w *mux.Worker
			if w, err = e.startInPane(ctx, s, cmd, screen); err == nil {
				r.pane = w.Pane
			}
			return w, err
		}
	}
	r.exit = await(ctx, start, cmd)
	if streams {
		s.activity.flush()
		r.said, _ = s.activity.now()
		_, _ = observation.Write([]byte(r.said.Message))
	}
	r.output, r.lastLine = raw.String(), lastLine(words.String())
	return r, observation
}

func (e *Engine) startInPane(ctx context.Context, s *activeWake, cmd *exec.Cmd, screen *mux.Screen) (*mux.Worker, error) {
	w, err := e.panes.Start(ctx, s.wake.Agent+" "+s.wake.Zone, cmd, screen)
	if err != nil {
		return nil, err
	}
	_ = e.Tools.As(s.wake.Agent).Write(ctx, func(tx *board.Tx) error { // the loop reports a store that fails
		presence.SetPane(tx, w.Pane)
		return nil
	})
	e.Progress(Event{At: time.Now(), Kind: "pane", Text: fmt.Sprintf("wake %d is in pane %s", s.wake.N, w.Pane)})
	return w, nil
}

// command returns what to run for a wake. Goal, zone and notes go in as data: no shell ever reads them.
func (e *Engine) command(s *activeWake, b Brief, resume string) (cmd *exec.Cmd, scratch string, err error) {
	l := host.Launch{Argv: s.worker.Command}
	stdin, err := json.Marshal(b, jsontext.AllowInvalidUTF8(true))
	if err == nil && s.cli != nil {
		stdin = []byte(e.prompt(s, b))
		job := e.job(b.Agent, s.dir)
		job.Resume, job.MaxCost, job.ReadOnly = resume, s.allowance.share, s.reads()
		l, err = s.cli.Launch(job)
	}
	if err != nil {
		return nil, l.Scratch, err
	}
	cmd = exec.Command(l.Argv[0], l.Argv[1:]...)
	cmd.Dir, cmd.Stdin = s.dir, bytes.NewReader(append(stdin, '\n'))
	cmd.Env = append(e.workerEnvironment(s, b), l.Env...)
	return cmd, l.Scratch, nil
}

func (e *Engine) workerEnvironment(s *activeWake, b Brief) []string {
	env := []string{"CASTELLAN_ZONE=" + b.Zone, "CASTELLAN_SIGNAL=" + b.Signal, "CASTELLAN_AGENT=" + b.Agent,
		"CASTELLAN_GOAL=" + e.Goal, "CASTELLAN_ROOT=" + s.dir, "CASTELLAN_TASK=" + s.wake.Task}
	if s.slot != nil {
		env = append(env, s.slot.Env()...)
	}
	return e.environment(s.dir, env...)
}
