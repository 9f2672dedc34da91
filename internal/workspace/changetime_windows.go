package workspace

import (
	"os"
	"time"
)

// ChangeTime returns when a file was last written.
func ChangeTime(file string) (time.Time, error) {
	info, err := os.Lstat(file)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}
