//go:build unix

package stdio

import (
	"io"
	"io/fs"
	"os"
	"runtime"
	"syscall"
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
	if syscall.SetNonblock(fd, true) != nil {
		return in, func() {}
	}
	runtime.GOMAXPROCS(1)
	return os.NewFile(uintptr(fd), file.Name()), func() { _ = syscall.SetNonblock(fd, false) } // for whoever else has the pipe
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
