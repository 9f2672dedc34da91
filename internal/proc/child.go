// Package proc starts children that never outlive Castellan, however it dies,
// and names the program on whose behalf Castellan runs.
package proc

import (
	"errors"
	"os/exec"
	"time"
)

const (
	// leftoverGrace is how long the processes that a child leaves behind get to exit.
	leftoverGrace = time.Second
	// pipeGrace is how long a daemon that has left the group may hold the child's pipes.
	pipeGrace = 2 * time.Second
)

// Child is a running command, with everything that it starts.
type Child struct {
	group *Group
	done  chan struct{}
	err   error
}

// Start starts cmd in a process group of its own, with no controlling terminal.
//
// It calls cmd.Wait as soon as the command exits. That closes cmd.StdoutPipe
// with the last output unread, so a caller that reads should use os.Pipe.
func Start(cmd *exec.Cmd) (*Child, error) {
	if cmd.WaitDelay == 0 {
		cmd.WaitDelay = pipeGrace
	}
	group, err := startGroup(cmd)
	if err != nil {
		return nil, err
	}
	c := &Child{group: group, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		// Until cmd.Wait reaps the leader, no other process can take the group's id.
		awaitExit(cmd.Process.Pid)
		group.Finish()
		if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
			c.err = err
		}
	}()
	return c, nil
}

// Wait returns cmd.Wait's result once the whole group has gone.
// Any number of goroutines may call it.
func (c *Child) Wait() error {
	<-c.done
	return c.err
}

// Done is closed when Wait would no longer block.
func (c *Child) Done() <-chan struct{} { return c.done }

// Stop is Group.Stop, and then waits as Wait does.
func (c *Child) Stop(grace time.Duration) {
	c.group.Stop(grace)
	<-c.done
}
