package episode

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"castellan/internal/host"
	"castellan/internal/text"
	"castellan/trace"
)

const (
	maxEvent    = 16 << 20 // bytes in one line of an agent's stream
	maxMessage  = 8 << 10  // of a final message in the record
	shownOutput = 12       // lines of a tool's output in a log
)

// An activity reads an agent's stream, which is written to it, and keeps track of what the agent does.
// Its methods are safe for concurrent use. Those of a wake with no stream return nothing.
type activity struct {
	mu      sync.Mutex
	stream  *host.Stream
	dir     string    // where the agent works
	out     io.Writer // takes the steps, in words
	changed func()

	line     []byte // the unfinished one
	tooLong  bool
	account  host.Account
	earlier  host.Usage // what the stream's totals include from before this wake
	doing    string
	lastCall time.Time
	calls    []agentCall      // those that may have written files
	open     map[string][]int // the places there of those that have not returned, by id
}

// An agentCall is one use of a tool by an agent.
type agentCall struct {
	host.Step
	ended time.Time
}

// read starts on a new stream.
func (a *activity) read(stream *host.Stream, dir string, earlier host.Usage, out io.Writer, changed func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open = map[string][]int{}
	a.stream, a.dir, a.earlier, a.out, a.changed, a.account = stream, dir, earlier, out, changed, host.Account{}
}

func (a *activity) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if a.tooLong = a.tooLong || len(a.line)+len(piece) > maxEvent; !a.tooLong {
			a.line = append(a.line, piece...)
		}
		if piece[len(piece)-1] == '\n' {
			a.flush()
		}
	}
	return len(p), nil
}

// flush reads the line that has been written, whether or not it has ended.
func (a *activity) flush() {
	line, tooLong := a.line, a.tooLong
	a.line, a.tooLong = a.line[:0], false
	if tooLong {
		fmt.Fprintf(a.out, "[an event of over %d MiB is left out]\n", maxEvent>>20)
	} else if len(line) > 0 {
		_, _ = io.WriteString(a.out, a.takeIn(line)) // a log never fails
		a.changed()
	}
}

// takeIn returns a line of the stream in words. One that is no event is returned as it is.
func (a *activity) takeIn(line []byte) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	steps, ok := a.stream.Read(&a.account, line)
	if !ok {
		return string(line)
	}
	var words strings.Builder
	for _, s := range steps {
		switch s.Kind {
		case host.Said:
			a.doing = oneLine(s.Text, 120)
			words.WriteString(s.Text + "\n")
		case host.Erred:
			words.WriteString("error: " + s.Text + "\n")
		case host.Called:
			a.doing = oneLine(s.Tool+" "+strings.ReplaceAll(s.Text, a.dir+string(filepath.Separator), ""), 120)
			words.WriteString("> " + oneLine(s.Tool+" "+s.Text, 500) + "\n")
			if s.Text = ""; s.Began.IsZero() {
				s.Began = time.Now()
			}
			if a.lastCall = time.Now(); !s.OnlyReads() {
				a.open[s.ID] = append(a.open[s.ID], len(a.calls))
				a.calls = append(a.calls, agentCall{Step: s})
			}
		case host.Returned:
			words.WriteString(toolOutput(s.Text))
			for _, i := range a.open[s.ID] {
				a.calls[i].ended = time.Now()
			}
			delete(a.open, s.ID)
		}
	}
	return words.String()
}

func oneLine(s string, limit int) string { return text.Line(trace.Excerpt(s, limit)) }

// toolOutput returns the start of a tool's output, indented.
func toolOutput(output string) string {
	if output = strings.TrimSpace(output); output == "" {
		return ""
	}
	lines := strings.Split(trace.Excerpt(output, 2000), "\n")
	lines = lines[:min(len(lines), shownOutput)]
	if more := strings.Count(output, "\n") + 1 - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("[%d more lines]", more))
	}
	return "    " + strings.Join(lines, "\n    ") + "\n"
}

// now returns the agent's account of this wake so far, and its latest step.
func (a *activity) now() (said host.Account, doing string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	said = a.account
	said.Usage = said.Since(a.earlier)
	return said, a.doing
}
