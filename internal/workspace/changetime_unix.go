//go:build unix

package workspace

import (
	"time"

	"golang.org/x/sys/unix"
)

// ChangeTime returns when a file's inode last changed. Unlike its modification time, that tells of a move, and cannot be set back.
func ChangeTime(file string) (time.Time, error) {
	var stat unix.Stat_t
	err := unix.Lstat(file, &stat)
	return time.Unix(stat.Ctim.Unix()), err
}
