//go:build unix

package ipc

import (
	"os"

	"golang.org/x/sys/unix"
)

// tryLock takes the lock that flock.Lock does, if it is free, without opening the file again.
func tryLock(file *os.File) (unlock func()) {
	fd := int(file.Fd())
	if unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) != nil {
		return nil
	}
	return func() { _ = unix.Flock(fd, unix.LOCK_UN) } // which cannot fail on an open file
}
