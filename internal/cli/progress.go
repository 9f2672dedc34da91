package cli

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// A progress prints lines without ever holding up whoever gives them, so that a
// run keeps its budget and stops its workers though nobody reads its stderr.
type progress struct {
	lines   chan string
	dropped atomic.Int64
	done    chan struct{}
}

func newProgress(out io.Writer) *progress {
	const unread = 4096
	p := &progress{lines: make(chan string, unread), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		for line := range p.lines {
			fmt.Fprintln(out, line)
			if len(p.lines) == 0 && p.dropped.Load() > 0 {
				fmt.Fprintf(out, "[%s left out]\n", count(int(p.dropped.Swap(0)), "line"))
			}
		}
	}()
	return p
}

func (p *progress) print(line string) {
	select {
	case p.lines <- line:
	default:
		p.dropped.Add(1)
	}
}

// close gives the reader a moment to take the last lines.
func (p *progress) close() {
	close(p.lines)
	select {
	case <-p.done:
	case <-time.After(2 * time.Second):
	}
}
