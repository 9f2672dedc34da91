package board

import (
	"context"
	"sync"
	"time"

	"castellan/field"
	"castellan/internal/store"
)

// The store stays bounded because every so many writes, one of them also prunes.
const (
	pruneEvery = 1024
	keyLife    = 24 * time.Hour
)

// A flood is deposits that come many to a transaction, as they do from a pipe.
const (
	floodMarks    = 16
	floodDeposits = 8192
	calm          = 20 * time.Millisecond
)

// tidy ends a transaction that wrote. It keeps the backlog short enough for a new process to
// read, but lets it grow during a flood, so that a busy cell is written once for many deposits.
func (t *txn) tidy(began store.State) {
	switch {
	case t.bulk && t.backlog().deposits < floodDeposits:
	case began.Folded/pruneEvery != t.Seq/pruneEvery:
		t.prune()
	case t.Logged != began.Logged && t.backlog().long():
		t.fold()
	}
}

// tidyWhenCalm tidies once a flood has stopped, or as the board closes.
func (b *Board) tidyWhenCalm() {
	b.calm.after(calm, func() {
		// Nothing is lost if this fails: the next writer does it.
		_ = b.do(context.Background(), store.Write, func(t *txn) error {
			if t.backlog().long() {
				t.fold()
			}
			return nil
		})
	})
}

// A debounce runs the last function that it was given, once it has been given none for a while.
type debounce struct {
	mu    sync.Mutex
	timer *time.Timer
	due   func()
}

func (d *debounce) after(wait time.Duration, f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.due = f; d.timer == nil {
		d.timer = time.AfterFunc(wait, d.flush)
	}
	d.timer.Reset(wait)
}

func (d *debounce) pending() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.due != nil
}

// flush runs what is due now.
func (d *debounce) flush() {
	d.mu.Lock()
	due := d.due
	d.due = nil
	d.mu.Unlock()
	if due != nil {
		due()
	}
}

func (t *txn) prune() {
	t.fold()
	for _, s := range t.Signals() {
		if h := t.topology.HalfLife(s.Name); h != field.Never {
			t.rank(s.Name)
			if t.DeleteBelow(s.Name, t.floor(h), 2*floodDeposits) {
				clear(t.backlog().tallies)
			}
		}
	}
	t.PruneHistory(t.Now.Add(-keyLife))
	t.PruneDebts()
	t.PruneAgents(t.Now.Add(-keyLife))
	t.reap(t.ClaimsNear(field.Top))
	t.PruneConversations(t.Now.Add(-conversationLife))
	t.PruneInbox(t.Now.Add(-conversationLife))
}
