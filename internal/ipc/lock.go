package ipc

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// Patience is how long a process waits for a lock. Locks are held for
// moments, so a longer wait means that the holder is suspended.
const Patience = 10 * time.Second

// Lock takes the file's exclusive lock, waiting in the kernel's queue and not by polling.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	lock := flock.New(path)
	unlock = func() { lock.Close() }
	if got, err := lock.TryLock(); got || err != nil {
		return unlock, err
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	got := make(chan error)
	go func() {
		select {
		case got <- lock.Lock():
		case <-ctx.Done():
			lock.Close()
		}
	}()
	select {
	case err := <-got:
		return unlock, err
	case <-ctx.Done():
		return nil, fmt.Errorf("another process holds %s: %w", path, ctx.Err())
	}
}

// A Turn is Lock for a file that is locked at every call, and so is kept open.
// One goroutine may use it at a time.
type Turn struct{ file *os.File }

// OpenTurn opens the lock at path, and creates it if need be.
func OpenTurn(path string) (Turn, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	return Turn{file}, err
}

// Take is Lock.
func (t Turn) Take(ctx context.Context) (unlock func(), err error) {
	if unlock := tryLock(t.file); unlock != nil {
		return unlock, nil
	}
	return Lock(ctx, t.file.Name())
}

// Close releases the file.
func (t Turn) Close() error { return t.file.Close() }
