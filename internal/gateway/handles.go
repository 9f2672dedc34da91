package gateway

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"castellan/internal/fault"
)

const (
	scheme = "castellan://"
	// A handle names a range of bytes in a kept text.
	handleFormat = scheme + "result/%26s/%d-%d"
)

var resultQuota = quota{files: 500, bytes: 256 << 20, age: 24 * time.Hour}

// handles keeps the text that was left out of results: on disk, where a later
// process can read it, or in memory where there is no disk to write.
type handles struct {
	dir string

	mu     sync.Mutex
	memory []keptText // oldest first
	size   int64
}

type keptText struct{ id, text string }

// keep stores s under an id that cannot be guessed. Text with a secret of the servers that it is from stays off the disk.
func (h *handles) keep(s string, from ...*server) (id string) {
	text := h.spool(slices.ContainsFunc(from, func(from *server) bool { return from.Launch.LeaksText(s) }))
	text.add(s)
	id, _ = text.finish()
	return id
}

// A spool takes a text in pieces, so that a long one need never be in memory whole.
type spool struct {
	handles *handles
	id      string
	size    int
	file    *os.File // holds the first onDisk bytes
	onDisk  int
	noDisk  bool
	memory  []byte // the rest
}

func (h *handles) spool(secret bool) *spool {
	return &spool{handles: h, id: rand.Text()[:26], noDisk: secret || h.dir == ""}
}

func (s *spool) add(piece string) {
	s.size += len(piece)
	if !s.noDisk && s.file == nil && os.MkdirAll(s.handles.dir, 0o700) == nil {
		s.file, _ = os.OpenFile(filepath.Join(s.handles.dir, s.id), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if !s.noDisk {
		_, err := s.file.WriteString(piece) // which fails for a file that did not open
		if s.noDisk = err != nil; !s.noDisk {
			s.onDisk = s.size
			return
		}
	}
	s.memory = append(s.memory, piece...)
}

func (s *spool) discard() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
	}
}

// finish makes the text readable under the id. If the disk failed on the way, all of it moves to memory.
func (s *spool) finish() (id string, size int) {
	if !s.noDisk {
		s.file.Close()
		resultQuota.trim(s.file.Name())
		return s.id, s.size
	}
	defer s.discard()
	start := make([]byte, s.onDisk)
	if _, err := s.file.ReadAt(start, 0); err == nil || s.onDisk == 0 { // otherwise the handle reads as expired
		s.handles.remember(s.id, string(start)+string(s.memory))
	}
	return s.id, s.size
}

func (h *handles) remember(id, s string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.memory, h.size = append(h.memory, keptText{id, s}), h.size+int64(len(s))
	for len(h.memory) > 1 && (len(h.memory) > resultQuota.files || h.size > resultQuota.bytes) {
		h.size -= int64(len(h.memory[0].text))
		h.memory = slices.Delete(h.memory, 0, 1)
	}
}

func handle(id string, from, to int) string { return fmt.Sprintf(handleFormat, id, from, to) }

// read returns up to limit bytes of a handle's text.
func (h *handles) read(uri string, limit int) (Contents, error) {
	var (
		id       string
		from, to int
	)
	gone := fault.New(fault.NotFound, "this handle has expired, or was never given").WithHint("Repeat the call that gave it, if that is safe.")
	if _, err := fmt.Sscanf(uri, handleFormat, &id, &from, &to); err != nil || id != Plain(id) || from < 0 || to < from {
		return Contents{}, gone
	}
	page := make([]byte, min(to-from, limit+utf8.UTFMax))
	if h.readAt(id, page, int64(from)) != nil {
		return Contents{}, gone
	}
	text := string(page)
	text = text[:boundary(text, limit)]
	// A page ends with a whole line where it can, so that each page of records is valid JSON.
	if end := strings.LastIndexByte(text, '\n') + 1; from+len(text) < to && end > limit/2 {
		text = text[:end]
	}
	c := Contents{URI: uri, MIMEType: "text/plain", Text: &text}
	if from+len(text) < to {
		c.Next = handle(id, from+len(text), to)
	}
	return c, nil
}

func (h *handles) readAt(id string, page []byte, offset int64) error {
	h.mu.Lock()
	var source io.ReaderAt
	if i := slices.IndexFunc(h.memory, func(k keptText) bool { return k.id == id }); i >= 0 {
		source = strings.NewReader(h.memory[i].text)
	}
	h.mu.Unlock()
	if source == nil {
		if h.dir == "" {
			return os.ErrNotExist
		}
		file, err := os.Open(filepath.Join(h.dir, id))
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	_, err := source.ReadAt(page, offset)
	return err
}

// A keeper keeps text, and tells the model how to read it from an offset.
type keeper func(what, text string, from int) (note string)

func (s *server) keep(what, text string, from int) string {
	return s.pointTo(what, handle(s.gateway.handles.keep(text, s), from, len(text)))
}

func (s *server) pointTo(what, uri string) string {
	return fmt.Sprintf("[%s can be read with ReadMcpResource: server %q, uri %s ]", what, s.Name, uri)
}
