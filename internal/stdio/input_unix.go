//go:build unix

package stdio

import (
	"io"
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Polled returns a pipe or a socket as one that is waited for in Go's poller, and runs the
// process on one core, since a server does one thing at a time. A thread that blocks in read,
// and idle ones that look for work, would wake dozens of times for each call, and a machine may
// have dozens of servers. Other input is returned as it is.
func Polled(in io.Reader) (polled io.Reader, restore func()) {
	file, ok := in.(*os.File)
	if !ok {
		return in, func() {}
	}
	info, err := file.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 || isOutput(info) {
		return in, func() {}
	}
	fd := int(file.Fd())
	// One that came non-blocking is in the poller already, which would refuse it a second time.
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err != nil || flags&unix.O_NONBLOCK != 0 || syscall.SetNonblock(fd, true) != nil {
		return in, func() {}
	}
	runtime.GOMAXPROCS(1)
	return &eager{file: os.NewFile(uintptr(fd), file.Name()), fd: fd},
		func() { _ = syscall.SetNonblock(fd, false) } // for whoever else has the pipe
}

// watchFor is about what it costs to go to sleep and be woken.
const watchFor = 40 * time.Microsecond

// An eager reader stays awake for a moment for a client that sends each call as soon as
// the last is answered. For one that pauses, as a model does, it goes to sleep at once.
type eager struct {
	file  *os.File
	fd    int
	brisk bool
}

func (e *eager) Read(p []byte) (int, error) {
	began := time.Now()
	for e.brisk && time.Since(began) < watchFor {
		if n, _ := syscall.Read(e.fd, p); n > 0 {
			return n, nil
		}
		runtime.Gosched()
	}
	n, err := e.file.Read(p)
	e.brisk = time.Since(began) < 2*watchFor && runtime.NumCPU() > 1
	return n, err
}

// isOutput reports whether one socket serves both ways, so that writes would stop blocking too.
func isOutput(in fs.FileInfo) bool {
	for _, out := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := out.Stat(); err == nil && os.SameFile(in, info) {
			return true
		}
	}
	return false
}
