package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"castellan/internal/ipc"
)

const (
	// A connection that is silent is pinged. So a process knows within pingEvery and answerTime
	// that it is cut off, well before the server frees its claims for others.
	pingEvery  = 5 * time.Second
	retryEvery = 100 * time.Millisecond
	closeTime  = time.Second
)

// watchers is the state of the two connections that only stay open: one listens for commits,
// and one has the advisory lock that keeps a holder alive. Each is made when first needed.
type watchers struct {
	changed *ipc.Pulse
	running sync.WaitGroup

	mu        sync.Mutex // held while either is first made
	listening bool
	holding   atomic.Pointer[holding] // the latest

	watchMu sync.Mutex
	watched map[string]chan struct{} // closed when that holder is dead
}

// dial connects, applies the session's settings, and runs one statement, if any.
func (p *postgres) dial(ctx context.Context, sql string) (*pgconn.PgConn, error) {
	conn, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	if err = p.setUp(ctx, conn); err == nil && sql != "" {
		err = runWithin(ctx, conn, answerTime, sql)
	}
	if err != nil {
		conn.Conn().Close()
		return nil, err
	}
	return conn, nil
}

func runWithin(ctx context.Context, conn *pgconn.PgConn, limit time.Duration, sql string) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return conn.Exec(ctx, sql).Close()
}

// keepOpen reads a connection until it is lost. If ctx ends first, it runs the last statement and closes it.
func keepOpen(ctx context.Context, conn *pgconn.PgConn, last string) {
	defer conn.Conn().Close()
	for ctx.Err() == nil {
		quiet, cancel := context.WithTimeout(ctx, pingEvery)
		err := conn.WaitForNotification(quiet)
		cancel()
		if err != nil && ctx.Err() == nil && runWithin(ctx, conn, answerTime, ";") != nil {
			return
		}
	}
	if ctx = context.WithoutCancel(ctx); runWithin(ctx, conn, closeTime, last) == nil {
		conn.Close(ctx)
	}
}

// listen also fires when its connection is lost, and when it is back, since commits may have been missed.
func (p *postgres) listen(ctx context.Context, _ *ipc.Pulse) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listening {
		return nil
	}
	conn, err := p.dial(ctx, "LISTEN "+p.schema)
	if err != nil {
		return err
	}
	p.listening = true
	p.running.Go(func() {
		for ; conn != nil; p.changed.Fire() {
			keepOpen(p.open, conn, "UNLISTEN *")
			p.changed.Fire()
			conn = nil
			for pause := retryEvery; conn == nil && p.sleep(pause); pause = min(2*pause, time.Second) {
				conn, _ = p.dial(p.open, "LISTEN "+p.schema) // calls meet the same error, and report it
			}
		}
	})
	return nil
}

// sleep reports whether the store is still open.
func (p *postgres) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-p.open.Done():
		return false
	}
}

// A holding is a holder's name, which is good until the connection that has its lock is lost.
type holding struct {
	name string
	life context.Context
	end  context.CancelFunc
}

func (p *postgres) hold(ctx context.Context) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if h := p.holding.Load(); h != nil && h.life.Err() == nil {
		// The server is asked, since a claim under a name that has just died would bind nobody.
		dead, err := p.dead(ctx, h.name)
		if err != nil || len(dead) == 0 {
			return h.name, err
		}
		h.end()
	}
	h := &holding{name: rand.Text()}
	conn, err := p.dial(ctx, fmt.Sprintf("SELECT pg_advisory_lock(%d)", p.lockKey(h.name)))
	if err != nil {
		return "", err
	}
	h.life, h.end = context.WithCancel(p.open)
	p.holding.Store(h)
	p.running.Go(func() {
		keepOpen(h.life, conn, "SELECT pg_advisory_unlock_all(); NOTIFY "+p.schema)
		h.end()
		p.changed.Fire()
	})
	return h.name, nil
}

func (p *postgres) lost(holder string) <-chan struct{} {
	if h := p.holding.Load(); h != nil && h.name == holder {
		return h.life.Done()
	}
	already := make(chan struct{})
	close(already)
	return already
}

// selectDead tries the holder's lock. It asks for it shared, so that two who ask at once do not take each other for the holder.
const selectDead = `SELECT pg_try_advisory_xact_lock_shared(?1)`

func (p *postgres) ended(holders []string) ([]bool, error) {
	dead := make([]bool, len(holders))
	for i, holder := range holders {
		p.pending.ask(into(&dead[i]), selectDead, p.lockKey(holder))
	}
	return dead, p.flush()
}

// dead returns the holders that have died, in one round trip outside any transaction.
func (p *postgres) dead(ctx context.Context, holders ...string) (dead []string, err error) {
	if err := p.take(ctx); err != nil {
		return nil, err
	}
	defer p.rollback()
	answers := make([]bool, len(holders))
	err = p.start(func(b *batch) {
		for i, holder := range holders {
			b.ask(into(&answers[i]), selectDead, p.lockKey(holder))
		}
	})
	for i, holder := range holders {
		if answers[i] {
			dead = append(dead, holder)
		}
	}
	return dead, err
}

// await polls. The server announces no session's end, and to wait on the lock would
// take a connection for each holder, with a snapshot that keeps the server from vacuuming.
func (p *postgres) await(holder string) error {
	died := make(chan struct{})
	p.watchMu.Lock()
	if p.watched == nil {
		p.watched = map[string]chan struct{}{}
		go p.watch()
	}
	p.watched[holder] = died
	p.watchMu.Unlock()
	select {
	case <-died:
		return nil
	case <-p.open.Done():
		return errClosed
	}
}

// watch ends once every awaited holder has died.
func (p *postgres) watch() {
	const watchEvery = 250 * time.Millisecond
	for more := true; more && p.sleep(watchEvery); {
		p.watchMu.Lock()
		holders := slices.Collect(maps.Keys(p.watched))
		p.watchMu.Unlock()
		dead, _ := p.dead(p.open, holders...) // in an outage, the next look may do better
		p.watchMu.Lock()
		for _, holder := range dead {
			close(p.watched[holder])
			delete(p.watched, holder)
		}
		if more = len(p.watched) > 0; !more {
			p.watched = nil
		}
		p.watchMu.Unlock()
	}
}
