package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

var errPooled = errors.New("a pooler in transaction mode shares its sessions out, so claims would be lost and waits would not wake")

// poolWait is what a busy pooler gets to answer in, on top of the network's time.
const poolWait = 150 * time.Millisecond

// setUp applies the session's settings, unless the session is shared: its schema could then become another workspace's.
func (p *postgres) setUp(ctx context.Context, conn *pgconn.PgConn) error {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	if !p.ownSessions.Load() {
		// A pooler greets with a process id of its own making, so a direct connection is known without a further round trip.
		direct := fmt.Sprintf("pg_backend_pid() = %d", conn.PID())
		results, err := conn.Exec(ctx, fmt.Sprintf(sessionSettings, p.schema, direct)).ReadAll()
		if err != nil || len(results[0].Rows) > 0 {
			return err
		}
		if err := p.checkSessions(ctx, conn); err != nil {
			return err
		}
		p.ownSessions.Store(true)
	}
	return conn.Exec(ctx, fmt.Sprintf(sessionSettings, p.schema, "true")).Close()
}

// checkSessions fails if connections are seen to share the server's sessions.
// In this order, a pool gives itself away whether it hands out its latest session or each in turn.
func (p *postgres) checkSessions(ctx context.Context, first *pgconn.PgConn) error {
	began := time.Now()
	var sessions [2]string
	for i := range sessions {
		var err error
		if sessions[i], err = sessionOf(ctx, first); err != nil {
			return err
		}
	}
	if sessions[0] != sessions[1] || sessions[1] == p.secondSession(ctx, 2*time.Since(began)+poolWait) {
		return errPooled
	}
	return nil
}

// secondSession returns the session of one more connection, or "" if the pool has none to give within wait.
// A pool that shared its sessions would have the first connection's, which is idle. Waiting for a full one
// in session mode would be a deadlock among processes that start together.
func (p *postgres) secondSession(ctx context.Context, wait time.Duration) string {
	ctx, cancel := context.WithTimeout(ctx, answerTime/2)
	defer cancel()
	second, err := p.connect(ctx)
	if err != nil {
		return ""
	}
	defer second.Close(ctx)
	ctx, cancel = context.WithTimeout(ctx, wait)
	defer cancel()
	session, _ := sessionOf(ctx, second)
	return session
}

func sessionOf(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	results, err := conn.Exec(ctx, `SELECT pg_backend_pid()`).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}
