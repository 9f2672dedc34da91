package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"castellan/internal/ipc"
)

// postgres is a store in one schema of a database. Like sqlite it has one
// connection for transactions, so it also stands for the open transaction.
type postgres struct {
	config *pgconn.Config
	schema string // also the name of its channel and of its writers' lock
	open   context.Context
	shut   context.CancelFunc

	inUse       chan struct{}  // full from begin to rollback; guards the fields below
	conn        *pgconn.PgConn // nil until needed, and after an error
	countersID  int64          // the id of the counters table, as conn last saw it
	epoch       int64
	pending     batch           // not sent yet
	ctx         context.Context // of the open transaction
	failure     error           // is also the answer to all who ask for the connection before failedUntil
	failedUntil time.Time
	writer      int64 // names this process's row of receipts
	commits     int64

	ownSessions atomic.Bool // a pooler has been seen to give each connection a session to itself

	watchers
}

// postgresSchema is what this back end needs besides the migrations.
const postgresSchema = `
CREATE TABLE IF NOT EXISTS format AS SELECT 0 AS version;
CREATE TABLE IF NOT EXISTS receipts (writer INTEGER PRIMARY KEY, commits INTEGER NOT NULL, at timestamptz NOT NULL);
`

// OpenPostgres returns the store of the workspace with this name. It connects,
// and creates or migrates the schema, when first used and again after any outage.
func OpenPostgres(address, workspace string) (*DB, error) {
	config, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	p := &postgres{config: config, schema: schemaOf(workspace), inUse: make(chan struct{}, 1), writer: rand.Int64()}
	p.open, p.shut = context.WithCancel(context.Background())
	db := &DB{backend: p}
	p.changed = &db.changed
	config.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) { db.changed.Fire() }
	return db, nil
}

// schemaOf returns a name that a person can recognize, and that needs no quoting.
func schemaOf(workspace string) string {
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(workspace))
	return fmt.Sprintf("castellan_%.32s_%.8x", plain, sha256.Sum256([]byte(workspace)))
}

// lockKey returns the advisory lock of a holder, or with "" that of the writers.
func (p *postgres) lockKey(holder string) int64 {
	sum := sha256.Sum256([]byte(p.schema + "/" + holder))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// take waits until the connection is free. rollback frees it again.
func (p *postgres) take(ctx context.Context) (err error) {
	asked := time.Now()
	select {
	case p.inUse <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.ctx = ctx; p.open.Err() != nil {
		err = errClosed
	} else if asked.Before(p.failedUntil) {
		err = p.failure
	}
	if err != nil {
		<-p.inUse
	}
	return err
}

// start makes the first round trip after take. What fill adds must be safe to
// repeat, since a connection that has been idle may turn out to be lost.
func (p *postgres) start(fill func(*batch)) (err error) {
	idle := p.conn != nil
	if !idle {
		if p.conn, err = p.dial(p.ctx, ""); err != nil {
			return p.drop(err)
		}
	}
	fill(&p.pending)
	err = p.flush()
	if err != nil && idle && isOutage(err) && !timedOut(err) && p.ctx.Err() == nil {
		return p.start(fill)
	}
	return err
}

// drop closes the connection after an error. After a time-out, the calls that were queued
// behind this one or come straight after get the same error, and do not each wait as long.
func (p *postgres) drop(err error) error {
	if timedOut(err) && p.ctx.Err() == nil {
		p.failure, p.failedUntil = err, time.Now().Add(retryEvery)
	}
	if err != nil && p.conn != nil {
		p.conn.Conn().Close()
		p.conn, p.countersID = nil, 0
	}
	return err
}

// lock begins a write. Writers go one at a time, in the order that they asked, and
// each sees all that the last one wrote, so the counter's order is that of the commits.
// The server ends the transaction of a writer that is silent for 3 s, which is before the next one's lock_timeout.
func (p *postgres) lock(b *batch) {
	b.tell(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	b.tell(`SELECT set_config('idle_in_transaction_session_timeout', '3s', true), pg_advisory_xact_lock(?1)`, p.lockKey(""))
}

func (p *postgres) begin(ctx context.Context, mode Mode) (_ transaction, state State, err error) {
	if err := p.take(ctx); err != nil {
		return nil, state, err
	}
	var format int
	var now, table int64
	var queued bool // for the writers' lock, which it has not got
	fill := func(b *batch) {
		if queued = mode != Read; queued {
			p.lock(b)
			b.ask(into(&queued), `SELECT false`)
		} else {
			b.tell(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`)
		}
		b.ask(into(&format, &state.Seq, &state.Mutated, &state.Folded, &state.Logged, &now, &table),
			`SELECT version, `+stateColumns+`, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint, counters.tableoid::bigint FROM format, counters`)
	}
	// The server ends a writer that is silent, so one that outlasts the lock's time-out is still at work.
	began := time.Now()
	for err = p.start(fill); queued && sqlState(err) == lockTimedOut && time.Since(began) < longestWait; {
		err = p.start(fill)
	}
	// The format is read every time, since another machine may have a later release.
	if sqlState(err) == noTable || err == nil && format != len(migrations) {
		if err = p.drop(p.migrate()); err == nil {
			err = p.start(fill)
		}
	}
	if err != nil {
		p.rollback()
		return nil, state, err
	}
	// What was known may be of a schema that has been replaced, or a server that has gone back to a backup.
	if p.countersID != table {
		p.countersID = table
		p.epoch++
	}
	state.Now, state.Epoch = time.UnixMicro(now).UTC(), p.epoch
	return p, state, nil
}

func (p *postgres) migrate() error {
	var exists bool
	if err := p.start(func(b *batch) {
		p.abandon()
		p.lock(b)
		b.ask(into(&exists), `SELECT count(*) > 0 FROM pg_namespace WHERE nspname = ?1`, p.schema)
	}); err != nil {
		return err
	}
	if !exists { // IF NOT EXISTS would ask for the right to create one in any case
		p.pending.tell(`CREATE SCHEMA ` + p.schema)
	}
	p.define(postgresSchema + remotesSchema)
	var format int
	p.pending.ask(into(&format), `SELECT version FROM format`)
	if err := p.flush(); err != nil {
		return err
	}
	steps, err := upgrade(format)
	if err != nil {
		return err
	}
	p.define(strings.Join(steps, ""))
	p.pending.tell(`UPDATE format SET version = ?1`, len(migrations))
	p.pending.tell(`COMMIT`)
	return p.flush()
}

// define translates a script from SQLite's types. Ranges of zones need text in byte order.
func (p *postgres) define(script string) {
	types := strings.NewReplacer("INTEGER", "bigint", "REAL", "double precision", "BLOB", "bytea", "TEXT", `text COLLATE "C"`, "WITHOUT ROWID", "")
	for statement := range strings.SplitSeq(types.Replace(script), ";") {
		if strings.TrimSpace(statement) != "" {
			p.pending.tell(statement)
		}
	}
}

func (p *postgres) exec(sql string, args []any, changed *int64) error {
	return p.add(answer{changed: changed}, sql, args)
}

func (p *postgres) ask(sql string, args []any, each func(row) error) error {
	return p.add(answer{each: each}, sql, args)
}

func (p *postgres) add(a answer, sql string, args []any) error {
	const maxPending = 256
	if p.pending.ask(a, sql, args...); len(p.pending.answers) < maxPending {
		return nil
	}
	return p.flush()
}

func (p *postgres) flush() error {
	b := p.pending
	if p.pending = (batch{}); len(b.answers) == 0 {
		return nil
	}
	return p.drop(b.send(p.ctx, p.conn))
}

// abandon drops what has not been sent, and adds a ROLLBACK if a transaction is open.
func (p *postgres) abandon() (open bool) {
	const idle = 'I'
	p.pending = batch{}
	if open = p.conn != nil && p.conn.TxStatus() != idle; open {
		p.pending.tell(`ROLLBACK`)
	}
	return open
}

// commit leaves a receipt, so that if the answer is lost there is a way to learn what it was.
// Asking by the transaction's id would not do: after a crash, another may be given that id.
func (p *postgres) commit() error {
	p.ctx = context.WithoutCancel(p.ctx)
	p.commits++
	if rand.N(256) == 0 {
		p.pending.tell(`DELETE FROM receipts WHERE at < now() - interval '1 day'`)
	}
	p.pending.tell(`INSERT INTO receipts VALUES (?1, ?2, now()) ON CONFLICT (writer) DO UPDATE SET commits = ?2, at = now()`, p.writer, p.commits)
	p.pending.tell(`NOTIFY ` + p.schema)
	p.pending.tell(`COMMIT`)
	err := p.flush()
	if err == nil || !isOutage(err) {
		return err
	}
	ctx, cancel := context.WithTimeout(p.ctx, ipc.Patience)
	defer cancel()
	for p.ctx = ctx; ctx.Err() == nil && p.open.Err() == nil; time.Sleep(retryEvery) {
		var stored bool
		if p.start(func(b *batch) {
			p.lock(b) // so that the transaction in doubt has ended
			b.ask(into(&stored), `SELECT count(*) > 0 FROM receipts WHERE writer = ?1 AND commits = ?2`, p.writer, p.commits)
		}) != nil {
			continue
		}
		if stored {
			return nil
		}
		return err
	}
	return errInDoubt
}

// rollback returns at once, so that a read's caller does not wait a round trip for nothing.
func (p *postgres) rollback() {
	if !p.abandon() {
		<-p.inUse
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTime)
		defer cancel()
		p.ctx = ctx
		_ = p.flush() // a failure drops the connection, which ends the transaction as well
		<-p.inUse
	}()
}

func (p *postgres) check(ctx context.Context) (string, error) {
	if _, _, err := p.begin(ctx, Read); err != nil {
		return "", err
	}
	defer p.rollback()
	var version string
	began := time.Now()
	p.pending.ask(into(&version), `SELECT split_part(current_setting('server_version'), ' ', 1)`)
	err := p.flush()
	return fmt.Sprintf("PostgreSQL %s, format %d, %s, schema %s, %v a round trip",
		version, len(migrations), p.where(), p.schema, time.Since(began).Round(100*time.Microsecond)), err
}

func (p *postgres) close() error {
	p.shut()
	p.inUse <- struct{}{}
	if p.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), closeTime)
		defer cancel()
		p.conn.Close(ctx)
		p.conn = nil
	}
	<-p.inUse
	p.running.Wait()
	return nil
}
