package episode

import (
	"fmt"
	"strings"
	"sync"

	"castellan/internal/text"
	"castellan/trace"
)

// markRoom is enough bytes for a mark that says how much output has been left out.
const markRoom = 100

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
// It is safe for concurrent use.
type ends struct {
	limit int

	mu   sync.Mutex
	head []byte
	rest tail
}

func (e *ends) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	start := p[:min(len(p), e.limit/2-len(e.head))]
	e.head = append(e.head, start...)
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

func lastLine(output string) string {
	output = strings.TrimSpace(output)
	return text.Clip(text.Line(trace.Mask(text.Clip(output[strings.LastIndexByte(output, '\n')+1:], 4096))), 200)
}
