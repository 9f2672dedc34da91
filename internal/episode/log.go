package episode

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"castellan/internal/ipc"
	"castellan/internal/workspace"
	"castellan/trace"
)

const (
	// maxLog is the size of a finished log: half for the start of the output, and half for its end.
	maxLog = 1 << 20
	// maxOpenLog is how far a log grows before its middle is cut, while its process runs.
	maxOpenLog = 4 * maxLog
	// flushEvery is how often output is written once the first half is full. Masking all of a flood would slow its process.
	flushEvery = 250 * time.Millisecond
	// cutMark follows the first half of a log whose middle has been cut. Its number lets a LogReader find its place again.
	cutMark = "\n[at least %d bytes left out]\n"
)

// A logFile takes a process's output, and masks it. It is safe for concurrent use, and never fails, so no worker is hurt by its log.
type logFile struct {
	path string // "" if it could not be made

	mu      sync.Mutex
	file    *os.File
	masked  *trace.MaskWriter
	size    int         // of the output that was written as it came
	pending tail        // what has come since the last flush
	timer   *time.Timer // set while a flush is due
}

// LogDir returns the folder of a run's logs.
func LogDir(ws *workspace.Workspace, id string) string {
	return filepath.Join(recordsDir(ws), id+".logs")
}

func wakeLog(n int) string { return fmt.Sprintf("wake-%d.log", n) }

// openLog returns a log. If it cannot be written, close says so in place of its path.
func (e *Engine) openLog(name string) *logFile {
	log := &logFile{pending: tail{limit: maxLog / 2}}
	if dir, err := e.ws.MakeState(filepath.Join("episodes", e.ID+".logs")); err == nil {
		if log.file, err = openToAppend(filepath.Join(dir, name)); err == nil {
			log.path = filepath.Join(dir, name)
		}
	}
	log.masked = trace.NewMaskWriter(logWriter{log})
	return log
}

func openToAppend(path string) (*os.File, error) {
	return ipc.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND)
}

// A logWriter writes to a log's file, which each cut replaces. Writing to a nil file only fails.
type logWriter struct{ log *logFile }

func (w logWriter) Write(p []byte) (int, error) { return w.log.file.Write(p) }

func (l *logFile) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	start := p[:min(len(p), maxLog/2-l.size)]
	l.size += len(start)
	_, _ = l.masked.Write(start)
	if _, _ = l.pending.Write(p[len(start):]); l.pending.total > 0 && l.timer == nil {
		l.timer = time.AfterFunc(flushEvery, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.flush()
			l.cut(maxOpenLog)
		})
	}
	return len(p), nil
}

// flush writes what is pending, or the end of it.
func (l *logFile) flush() {
	end := l.pending.bytes()
	if l.pending.dropped() > 0 {
		// The lines at both edges of the gap go too, since part of a secret would not be recognised.
		edge := bytes.IndexByte(end, '\n')
		if edge < 0 || edge == len(end)-1 {
			edge = bytes.IndexAny(end, ", ")
		}
		end, l.masked = end[edge+1:], trace.NewMaskWriter(logWriter{l})
		mark := fmt.Sprintf("[about %d bytes left out]\n", l.pending.total-int64(len(end)))
		if info, err := l.file.Stat(); err == nil && info.Size() < maxLog/2 && info.Size()+int64(len(mark)) > maxLog/2 {
			mark = strings.Repeat(" ", int(maxLog/2-info.Size())) + mark // or a cut would leave half of its number
		}
		fmt.Fprint(l.file, mark)
	}
	_, _ = l.masked.Write(end)
	l.pending, l.timer = tail{limit: l.pending.limit}, nil
}

// cut replaces a log that is over a size with its first half and its last lines. If that fails, the log stays as it is.
func (l *logFile) cut(over int64) {
	info, err := l.file.Stat()
	if err != nil || info.Size() <= over {
		return
	}
	start, end := make([]byte, maxLog/2), make([]byte, maxLog/2)
	_, startErr := l.file.ReadAt(start, 0)
	_, endErr := l.file.ReadAt(end, info.Size()-maxLog/2)
	end = end[bytes.IndexByte(end[:len(end)-1], '\n')+1:]
	cutBefore, mark := readCutMark(l.file)
	cutNow := info.Size() - mark - int64(len(start)+len(end))
	draft := l.path + ".new"
	defer os.Remove(draft)
	if cmp.Or(startErr, endErr, os.WriteFile(draft, slices.Concat(start, fmt.Appendf(nil, cutMark, cutBefore+cutNow), end), 0o600)) == nil && ipc.Rename(draft, l.path) == nil {
		l.file.Close()
		l.file, _ = openToAppend(l.path)
	}
}

// readCutMark returns how many bytes have been cut from a log, and the length of the mark that stands for them.
func readCutMark(log io.ReaderAt) (cut, mark int64) {
	words := make([]byte, 2*len(cutMark))
	n, _ := log.ReadAt(words, maxLog/2)
	if _, err := fmt.Sscanf(string(words[:n]), cutMark, &cut); err != nil {
		return 0, 0
	}
	return cut, int64(len(fmt.Sprintf(cutMark, cut)))
}

// close finishes a log, and returns its path.
func (l *logFile) close() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush() // after which a timer finds nothing to do
	_ = l.masked.Close()
	l.cut(maxLog + markRoom)
	l.file.Close()
	return cmp.Or(l.path, "no log could be written")
}
