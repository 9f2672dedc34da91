package episode

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"castellan/internal/text"
	"castellan/trace"
)

// maxLog is the size of a log: half for the start of the output, and half for its end.
const maxLog = 1 << 20

// A tail keeps the last limit bytes written to it.
type tail struct {
	limit int
	data  []byte
	total int64
}

func (t *tail) Write(p []byte) (int, error) {
	t.total += int64(len(p))
	if len(t.data) >= 2*t.limit { // so that each byte is moved once at most
		t.data = t.data[:copy(t.data, t.bytes())]
	}
	t.data = append(t.data, p...)
	return len(p), nil
}

func (t *tail) bytes() []byte { return t.data[max(len(t.data)-t.limit, 0):] }

// dropped returns how many bytes came before those that are kept.
func (t *tail) dropped() int64 { return t.total - int64(len(t.bytes())) }

// ends keeps the start and the end of what is written to it, limit bytes in all.
// It is safe for concurrent use, and never fails, so no worker is hurt by its log.
type ends struct {
	limit int
	file  *os.File // if set, the start goes here, as it comes

	mu   sync.Mutex
	head []byte
	size int
	rest tail
}

func (e *ends) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	start := p[:min(len(p), e.limit/2-e.size)]
	if e.size += len(start); e.file == nil {
		e.head = append(e.head, start...)
	} else if len(start) > 0 {
		_, _ = e.file.Write(start)
	}
	e.rest.limit = e.limit / 2
	_, _ = e.rest.Write(p[len(start):])
	return len(p), nil
}

func (e *ends) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	gap := ""
	if n := e.rest.dropped(); n > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", n)
	}
	return string(e.head) + gap + string(e.rest.bytes())
}

func (e *Engine) logDir() string { return filepath.Join(e.ws.StateDir, "episodes", e.ID+".logs") }

// openLog returns a log. If it cannot be written, close says so in place of its path.
func (e *Engine) openLog(name string) *ends {
	log := &ends{limit: maxLog}
	if dir, err := e.ws.MakeState(filepath.Join("episodes", filepath.Base(e.logDir()))); err == nil {
		log.file, _ = os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	}
	return log
}

// close finishes a log, and returns its path.
func (e *ends) close() string {
	if e.file == nil {
		return "no log could be written"
	}
	defer e.file.Close()
	_, _ = e.file.WriteString(e.String())
	return e.file.Name()
}

func lastLine(output string) string {
	output = strings.TrimSpace(output)
	return text.Clip(text.Line(trace.Mask(text.Clip(output[strings.LastIndexByte(output, '\n')+1:], 4096))), 200)
}
