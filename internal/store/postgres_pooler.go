package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

var errPooled = errors.New("a pooler in transaction mode shares its sessions out, so claims would be lost and waits would not wake")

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

// checkSessions fails unless each connection has a session of the server's to itself.
func (p *postgres) checkSessions(ctx context.Context, first *pgconn.PgConn) error {
	second, err := p.connect(ctx)
	if err != nil {
		return err
	}
	defer second.Close(ctx)
	// In this order, a pool gives itself away whether it hands out its latest session or each in turn.
	var sessions [3]string
	for i, conn := range []*pgconn.PgConn{first, first, second} {
		results, err := conn.Exec(ctx, `SELECT pg_backend_pid()`).ReadAll()
		if err != nil {
			return err
		}
		sessions[i] = string(results[0].Rows[0][0])
	}
	if sessions[0] != sessions[1] || sessions[1] == sessions[2] {
		return errPooled
	}
	return nil
}
