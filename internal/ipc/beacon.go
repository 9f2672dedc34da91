package ipc

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// A Beacon is a file that stays locked for as long as its process lives. The
// kernel frees the lock however the process dies, and a name is never used
// twice, so no heartbeat is needed and a reused process id revives nothing.
type Beacon string

// Light locks the beacon until out is called, or the process ends.
func (b Beacon) Light() (out func(), err error) {
	if err := os.MkdirAll(filepath.Dir(string(b)), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(string(b))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	return func() {
		lock.Close()
		os.Remove(string(b))
	}, nil
}

func (b Beacon) probe() *flock.Flock { return flock.New(string(b), flock.SetFlag(os.O_RDONLY)) }

// Lit reports whether the beacon's process lives. One that cannot be read is taken to.
func (b Beacon) Lit() bool {
	lock := b.probe()
	defer lock.Close()
	got, err := lock.TryRLock()
	return !got && !errors.Is(err, fs.ErrNotExist)
}

// Wait returns when the beacon goes out.
func (b Beacon) Wait() error {
	lock := b.probe()
	defer lock.Close()
	if err := lock.RLock(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Sweep removes the file of a beacon whose process was killed, and reports whether it did.
// A new file may not be locked yet, so it is left alone.
func (b Beacon) Sweep() bool {
	info, err := os.Stat(string(b))
	return err == nil && time.Since(info.ModTime()) > time.Minute && !b.Lit() && os.Remove(string(b)) == nil
}
