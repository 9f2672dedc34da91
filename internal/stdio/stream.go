package stdio

import (
	"bufio"
	"bytes"
	stdjson "encoding/json"
	"errors"
	"io"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/sourcegraph/jsonrpc2"
)

// A stream is jsonrpc2's ObjectStream for MCP. It frames by line, answers bad
// lines itself, gathers the replies to a batch, and flushes only before it waits.
//
// jsonrpc2 would decode each message three times over and encode each reply
// twice, which costs as much as a deposit. So Conn is given only a stub, and its
// hooks swap in what the stream has already parsed, and hand over what to write.
type stream struct {
	in       lines
	queue    []message
	current  jsonrpc2.Request
	blank    reflect.Value
	sending  *jsonrpc2.Response // guarded by Conn, from OnSend to WriteObject
	settle   func()             // answers what the server has held back
	finish   func()             // waits, at the end of input, for calls in flight
	omitNull atomic.Bool        // whether the revision in use has no null id

	mu        sync.Mutex
	out       *bufio.Writer
	waiting   bool // for input, so nothing else will flush
	batches   map[uint64]*batch
	lastBatch uint64
	failed    func(error)
}

type batch struct {
	unanswered int
	replies    [][]byte
}

func (s *stream) hooks() []jsonrpc2.ConnOpt {
	return []jsonrpc2.ConnOpt{
		jsonrpc2.OnRecv(func(req *jsonrpc2.Request, resp *jsonrpc2.Response) {
			if resp == nil {
				*req = s.current
			}
		}),
		jsonrpc2.OnSend(func(_ *jsonrpc2.Request, resp *jsonrpc2.Response) { s.sending = resp }),
	}
}

func (s *stream) ReadObject(v any) error {
	for {
		for len(s.queue) == 0 {
			if err := s.fill(); err != nil {
				if s.finish(); !errors.Is(err, io.EOF) {
					s.failed(err)
				}
				return err
			}
		}
		m := s.queue[0]
		s.queue = s.queue[1:]
		switch {
		case m.refusal != nil:
			s.settle() // so that replies keep their order
			s.respond(&jsonrpc2.Response{ID: m.request.ID, Error: m.refusal})
		case m.response == nil:
			s.current = m.request
			return s.stub(v)
		case stdjson.Unmarshal(m.response, new(jsonrpc2.Response)) == nil && stdjson.Unmarshal(m.response, v) == nil:
			return nil
		}
	}
}

// stub makes Conn's message a request. Its fields are private, so one is decoded once, and copied after that.
func (s *stream) stub(v any) error {
	message := reflect.ValueOf(v).Elem()
	if !s.blank.IsValid() {
		blank := reflect.New(message.Type())
		if err := stdjson.Unmarshal([]byte(`{"method":""}`), blank.Interface()); err != nil {
			return err
		}
		s.blank = blank.Elem()
	}
	message.Set(s.blank)
	return nil
}

// fill reads one line into the queue.
func (s *stream) fill() error {
	if !s.in.ready() {
		s.settle()
		s.setWaiting(true)
	}
	line, err := s.in.next()
	if errors.Is(err, errTooLong) {
		s.queue = []message{refuse(sniffID(line), jsonrpc2.CodeInvalidRequest, "%v", err)}
	} else if err != nil {
		return err
	} else if messages, isBatch := parseLine(line); isBatch {
		s.queue = s.openBatch(messages)
	} else {
		s.queue = messages
	}
	s.setWaiting(false)
	return nil
}

func (s *stream) setWaiting(waiting bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = waiting
	s.flush()
}

func (s *stream) flush() {
	if s.waiting {
		if err := s.out.Flush(); err != nil {
			s.failed(err)
		}
	}
}

func (s *stream) openBatch(messages []message) []message {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastBatch++
	b := &batch{}
	for i, m := range messages {
		if m.response == nil && !m.request.Notif {
			messages[i].request.ID.Num = s.lastBatch
			b.unanswered++
			s.batches[s.lastBatch] = b
		}
	}
	return messages
}

func (s *stream) WriteObject(v any) error {
	if s.sending != nil {
		s.respond(s.sending)
		return nil
	}
	line, err := stdjson.Marshal(v)
	if err == nil {
		s.write(jsonrpc2.ID{}, line)
	}
	return err
}

func (s *stream) respond(r *jsonrpc2.Response) {
	member, body := `,"result":`, []byte(nil)
	if r.Error == nil {
		body = *r.Result
	} else {
		member = `,"error":`
		body, _ = json.Marshal(r.Error, lenient) // a code, a string and valid JSON always marshal
	}
	line := append(make([]byte, 0, len(body)+len(r.ID.Str)+48), `{"jsonrpc":"2.0"`...)
	if r.ID.Str != "" {
		line = append(append(line, `,"id":`...), r.ID.Str...)
	} else if !s.omitNull.Load() {
		line = append(line, `,"id":null`...)
	}
	s.write(r.ID, append(append(append(line, member...), body...), '}'))
}

// write sends the reply to a request, or with nil notes that it gets none.
func (s *stream) write(id jsonrpc2.ID, line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.batches[id.Num]; b != nil {
		if line != nil {
			b.replies = append(b.replies, line)
		}
		if b.unanswered--; b.unanswered > 0 {
			return
		}
		if delete(s.batches, id.Num); len(b.replies) > 0 {
			line = append(append([]byte("["), bytes.Join(b.replies, []byte(","))...), ']')
		}
	}
	if line != nil {
		_, _ = s.out.Write(append(line, '\n')) // the writer keeps an error for the flush
		s.flush()
	}
}

// Close leaves the files open: they are the process's own.
func (*stream) Close() error { return nil }

func newStream(in io.Reader, out io.Writer) *stream {
	const buffer = 64 << 10
	return &stream{in: lines{bufio.NewReaderSize(in, buffer)}, out: bufio.NewWriterSize(out, buffer), batches: map[uint64]*batch{}}
}
