package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"castellan/internal/ipc"
)

// postgres is a store in one schema of a database. Like sqlite it has one
// connection for transactions, and is the session of whoever has the turn.
type postgres struct {
	config *pgconn.Config
	schema string // also the name of its channel and of its writers' lock
	open   context.Context
	shut   context.CancelFunc

	turn        chan struct{}   // held from begin to rollback
	link        *link           // nil until needed, and after an error
	ctx         context.Context // of the open transaction
	failure     error           // is also the answer to all who ask for the turn before failedUntil
	failedUntil time.Time
	writer      int64 // names this process's row of receipts
	commits     int64
	memo        *any // the DB's

	lines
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
	p := &postgres{config: config, schema: schemaOf(workspace), turn: make(chan struct{}, 1), writer: rand.Int64()}
	p.open, p.shut = context.WithCancel(context.Background())
	db := &DB{backend: p}
	p.changed, p.memo = &db.changed, &db.memo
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

// take waits for the turn.
func (p *postgres) take(ctx context.Context) (err error) {
	asked := time.Now()
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.ctx = ctx; p.open.Err() != nil {
		err = errClosed
	} else if asked.Before(p.failedUntil) {
		err = p.failure
	}
	if err != nil {
		<-p.turn
	}
	return err
}

// start makes the first round trip of a turn, which must be safe to repeat:
// a connection that has lain idle may turn out to have been lost.
func (p *postgres) start(ask func(*link)) error {
	idle := p.link != nil
	if !idle {
		conn, err := p.connect(p.ctx)
		if err != nil {
			return p.drop(err)
		}
		p.link = newLink(conn)
		p.link.tell(sessionSettings)
		p.link.tell(`SET search_path = ` + p.schema)
		if err := p.drop(p.link.send()); err != nil { // apart, so that no rollback undoes them
			return err
		}
	}
	ask(p.link)
	err := p.drop(p.link.flush(p.ctx))
	if err != nil && idle && isOutage(err) && !timedOut(err) && p.ctx.Err() == nil {
		return p.start(ask)
	}
	return err
}

// drop gives up the connection after an error. A time-out also stands for the calls
// that have queued behind it or come straight after, so that each does not wait as long.
func (p *postgres) drop(err error) error {
	if timedOut(err) && p.ctx.Err() == nil {
		p.failure, p.failedUntil = err, time.Now().Add(retryEvery)
	}
	if err != nil && p.link != nil {
		p.link.cut()
		p.link = nil
	}
	return err
}

// lock begins a write. Writers go one at a time, in the order that they asked, and
// each sees all that the last one wrote, so the counter's order is that of the commits.
// The server ends the transaction of one that falls silent, before the next gives up.
func (p *postgres) lock(l *link) {
	l.tell(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	l.tell(`SELECT set_config('idle_in_transaction_session_timeout', '3s', true), pg_advisory_xact_lock(?1)`, p.lockKey(""))
}

func (p *postgres) begin(ctx context.Context, mode Mode) (_ session, state State, err error) {
	if err := p.take(ctx); err != nil {
		return nil, state, err
	}
	var format int
	var now, table int64
	ask := func(l *link) {
		if mode == Read {
			l.tell(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`)
		} else {
			p.lock(l)
		}
		l.ask(into(&format, &state.Seq, &state.Mutated, &state.Folded, &state.Logged, &now, &table),
			`SELECT version, `+stateColumns+`, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint, state.tableoid::bigint FROM format, state`)
	}
	// The format is read every time, since another machine may have a later release.
	if err = p.start(ask); sqlState(err) == noTable || err == nil && format != len(migrations) {
		if err = p.drop(p.migrate()); err == nil {
			err = p.start(ask)
		}
	}
	if err != nil {
		p.rollback()
		return nil, state, err
	}
	// What was known may be of a schema that has been replaced, or a server that has gone back to a backup.
	if p.link.table != table {
		p.link.table, *p.memo = table, nil
	}
	state.Now = time.UnixMicro(now).UTC()
	return p, state, nil
}

func (p *postgres) migrate() error {
	var exists bool
	if err := p.start(func(l *link) {
		l.abandon()
		p.lock(l)
		l.ask(into(&exists), `SELECT count(*) > 0 FROM pg_namespace WHERE nspname = ?1`, p.schema)
	}); err != nil {
		return err
	}
	if !exists { // IF NOT EXISTS would ask for the right to create one in any case
		p.link.tell(`CREATE SCHEMA ` + p.schema)
	}
	p.define(postgresSchema)
	var format int
	p.link.ask(into(&format), `SELECT version FROM format`)
	if err := p.link.flush(p.ctx); err != nil {
		return err
	}
	steps, err := upgrade(format)
	if err != nil {
		return err
	}
	p.define(strings.Join(steps, ""))
	p.link.tell(`UPDATE format SET version = ?1`, len(migrations))
	p.link.tell(`COMMIT`)
	return p.link.flush(p.ctx)
}

// define translates a script from SQLite's types. Ranges of zones need text in byte order.
func (p *postgres) define(script string) {
	types := strings.NewReplacer("INTEGER", "bigint", "REAL", "double precision", "BLOB", "bytea", "TEXT", `text COLLATE "C"`, "WITHOUT ROWID", "")
	for statement := range strings.SplitSeq(types.Replace(script), ";") {
		if strings.TrimSpace(statement) != "" {
			p.link.tell(statement)
		}
	}
}

func (p *postgres) exec(sql string, args []any, changed *int64) error {
	return p.holdBack(request{changed: changed}, sql, args)
}

func (p *postgres) ask(sql string, args []any, each func(row) error) error {
	return p.holdBack(request{each: each}, sql, args)
}

func (p *postgres) holdBack(r request, sql string, args []any) error {
	const maxHeldBack = 256
	if p.link.ask(r, sql, args...); len(p.link.asked) < maxHeldBack {
		return nil
	}
	return p.flush()
}

func (p *postgres) flush() error {
	if len(p.link.asked) == 0 {
		return nil
	}
	return p.drop(p.link.flush(p.ctx))
}

// commit leaves a receipt, so that if the answer is lost there is a way to learn what it was.
// Asking by the transaction's id would not do: after a crash, another may be given that id.
func (p *postgres) commit() error {
	p.ctx = context.WithoutCancel(p.ctx)
	p.commits++
	if rand.N(256) == 0 {
		p.link.tell(`DELETE FROM receipts WHERE at < now() - interval '1 day'`)
	}
	p.link.tell(`INSERT INTO receipts VALUES (?1, ?2, now()) ON CONFLICT (writer) DO UPDATE SET commits = ?2, at = now()`, p.writer, p.commits)
	p.link.tell(`NOTIFY ` + p.schema)
	p.link.tell(`COMMIT`)
	err := p.flush()
	if err == nil || !isOutage(err) {
		return err
	}
	for began := time.Now(); time.Since(began) < ipc.Patience && p.open.Err() == nil; time.Sleep(retryEvery) {
		var stored bool
		if p.start(func(l *link) {
			p.lock(l) // so that the transaction in doubt has ended
			l.ask(into(&stored), `SELECT count(*) > 0 FROM receipts WHERE writer = ?1 AND commits = ?2`, p.writer, p.commits)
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

// rollback does not wait for its answer.
func (p *postgres) rollback() {
	if p.link != nil && p.link.abandon() {
		_ = p.drop(p.link.send()) // which ends the transaction as well
	}
	<-p.turn
}

func (p *postgres) check(ctx context.Context) (string, error) {
	if _, _, err := p.begin(ctx, Write); err != nil {
		return "", err
	}
	defer p.rollback()
	var version string
	began := time.Now()
	p.link.tell(`UPDATE state SET seq = seq WHERE false`) // refused to a user or a replica that cannot write
	p.link.ask(into(&version), `SELECT split_part(current_setting('server_version'), ' ', 1)`)
	err := p.flush()
	return fmt.Sprintf("PostgreSQL %s, format %d, %s, schema %s, %v a round trip",
		version, len(migrations), p.where(), p.schema, time.Since(began).Round(100*time.Microsecond)), err
}

func (p *postgres) close() error {
	p.shut()
	p.turn <- struct{}{}
	if l := p.link; l != nil {
		// A server logs an error for each connection that ends with answers unread.
		ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
		defer cancel()
		if l.syncs == 0 || l.flush(ctx) == nil {
			l.conn.Close(ctx)
		}
		_ = p.drop(errClosed)
	}
	<-p.turn
	p.running.Wait()
	return nil
}
