package live

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"

	"castellan/internal/ipc"
)

// What a queue's entry tells the run of.
const (
	OpDeposit  = "deposit"
	OpSnapshot = "snapshot"
	OpCall     = "call" // any other operational call
)

// An Entry is one line of a run's queue. Op must stay first: a torn line is mended by it.
type Entry struct {
	Op     string  `json:"op"`
	Agent  string  `json:"agent"`
	Source string  `json:"source"`
	Zone   string  `json:"zone,omitzero"`
	Signal string  `json:"signal,omitzero"`
	Amount float64 `json:"amount,omitzero"`
}

// Why Post can fail, other than by its work's own error.
var (
	ErrEnded     = errors.New("the run has ended")
	ErrUnreached = errors.New("the run's queue cannot be reached")
	ErrUntold    = errors.New("the run's queue cannot be written")
)

// Post does work and queues the entries that it returns. The run cannot end in
// between, so either it hears of the work or, with ErrEnded or ErrUnreached, none is done.
func (r *Run) Post(ctx context.Context, work func() ([]Entry, error)) error {
	unlock, err := ipc.Lock(ctx, r.gate())
	if errors.Is(err, fs.ErrNotExist) {
		return ErrEnded
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreached, err)
	}
	defer unlock()
	if !r.Alive() {
		return ErrEnded
	}
	entries, err := work()
	if err != nil {
		return err
	}
	if err := r.append(entries); err != nil {
		return fmt.Errorf("%w: %w", ErrUntold, err)
	}
	return nil
}

func (r *Run) append(entries []Entry) error {
	var lines []byte
	for _, e := range entries {
		line, err := json.Marshal(&e)
		if err != nil {
			return err
		}
		lines = append(append(lines, line...), '\n')
	}
	queue, err := os.OpenFile(r.queue(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = queue.Write(lines)
	if err := errors.Join(err, queue.Close()); err != nil {
		return err
	}
	bell, err := ipc.OpenBell(r.bell())
	if err != nil {
		return err
	}
	return errors.Join(bell.Ring(), bell.Close())
}

// open opens a file in the live folder for writing, even if the folder has been deleted.
func (r *Run) open(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if _, err := r.ws.MakeState("live"); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
}
