package episode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"castellan/internal/proc"
)

// grace is how long a worker has to exit once it is asked to.
const grace = 2 * time.Second

// environment returns that of a worker or a check, which runs in dir.
// The goal's id is how a castellan that either of them starts finds the run's store.
func (e *Engine) environment(dir string, more ...string) []string {
	// The run's own pane shows no worker, and one that gets a pane is told of that.
	env := slices.DeleteFunc((&exec.Cmd{Dir: dir}).Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TMUX_PANE=") })
	return append(env, append(more, "CASTELLAN_GOAL_ID="+e.ID)...)
}

// A process is a worker or a check, with all that it starts.
type process interface {
	Done() <-chan struct{}
	Wait() error
	Stop(grace time.Duration)
}

func startPlain(cmd *exec.Cmd) (process, error) { return proc.Start(cmd) }

// An exit is how a process ended.
type exit struct {
	code      int   // -1 if it has none
	failure   error // as its Wait put it
	unstarted error
	stopped   error // why it was stopped, if it was
}

func (x exit) String() string { return fmt.Sprint(cmp.Or(x.unstarted, x.stopped, x.failure)) }

// await runs a command until it exits, or ctx ends.
func await(ctx context.Context, start func(*exec.Cmd) (process, error), cmd *exec.Cmd) (x exit) {
	p, err := start(cmd)
	if err != nil && ctx.Err() != nil {
		return exit{code: -1, stopped: context.Cause(ctx)}
	} else if err != nil {
		return exit{code: -1, unstarted: err}
	}
	select {
	case <-p.Done():
	case <-ctx.Done():
		x.stopped = context.Cause(ctx)
		p.Stop(grace)
	}
	if x.failure = p.Wait(); x.failure != nil {
		x.code = -1
	}
	if coded, ok := errors.AsType[interface {
		error
		ExitCode() int
	}](x.failure); ok {
		x.code = coded.ExitCode()
	}
	return x
}
