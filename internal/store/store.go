// Package store holds all of the SQL. It keeps rows and knows no rules.
//
// Statements are written once, in what SQLite and PostgreSQL share, with ?1, ?2
// for parameters. What the two do differently lies behind the backend interface.
package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"castellan/internal/fault"
	"castellan/internal/ipc"
)

// Mode says what a transaction needs.
type Mode int

// The modes.
const (
	Read    Mode = iota // a consistent view
	Write               // survives the death of any process
	Durable             // is also on disk before the commit returns
)

// ErrRemoved means that the store was deleted while open. Opening it again makes a new one.
var ErrRemoved = errors.New("the store was removed while in use")

// ErrOutage means that the database cannot be reached just now. Changed fires when it can.
var ErrOutage = errors.New("cannot be reached")

// longestWait bounds the wait behind a writer that is still at work, as a large import or copy is.
const longestWait = 2 * time.Minute

var errClosed = errors.New("it is closed")

type backend interface {
	// begin starts a transaction, and for a write waits for all other writers.
	begin(ctx context.Context, mode Mode) (transaction, State, error)
	// listen makes every later commit, by any process, fire changed.
	listen(ctx context.Context, changed *ipc.Pulse) error
	// hold returns a name that is alive for as long as this process is.
	hold(ctx context.Context) (string, error)
	// lost returns a channel that closes when this process knows that a name from hold has died.
	lost(holder string) <-chan struct{}
	// await returns when the holder is no longer alive.
	await(holder string) error
	// explain turns an error of the database into a failure with a remedy.
	explain(err error) *fault.Error
	check(ctx context.Context) (string, error)
	// scrub rewrites the notes' files without what was deleted from them.
	scrub(ctx context.Context) error
	close() error
}

// A transaction is a back end's side of a Tx.
type transaction interface {
	// exec runs a statement, now or with the next one whose answer is needed,
	// and then adds to changed the number of rows that it changed.
	exec(sql string, args []any, changed *int64) error
	// ask runs a query, now or as late as the next flush.
	ask(sql string, args []any, each func(row) error) error
	// flush runs what exec and ask have held back.
	flush() error
	// ended reports of each holder whether it has died.
	ended(holders []string) ([]bool, error)
	commit() error
	rollback()
}

// A row scans into *string, *[]byte, *int, *int64, *float64 and *bool.
// Parameters have the same types, and a []byte is never nil.
type row interface {
	Scan(dest ...any) error
}

// A DB is the store of one workspace. It is safe for concurrent use.
type DB struct {
	backend backend
	changed ipc.Pulse
	awaited sync.Map // holders whose end will fire changed
}

// State is what a transaction learns as it begins.
type State struct {
	Now     time.Time // by the store's clock
	Seq     int64     // the workspace's counter: the cursor of the latest write
	Mutated int64     // the counter when the approved mutations last changed
	Folded  int64     // the counter when the cells last changed; they lack every later deposit
	Logged  int64     // the counter at the latest deposit
	// Epoch changes when the store may have been replaced, so that what earlier transactions read is of no more use.
	Epoch int64
}

// A Tx is a transaction. It keeps its first error: later calls do nothing and
// return zero values, and the transaction fails with that error.
type Tx struct {
	State

	open    transaction
	err     error
	alive   map[string]bool
	tasks   byKey[Task]
	keys    byKey[int64] // when each deposit's key was last used
	changes int64        // rows, and advances of the counter
	counted int64        // where count has its answer put
}

// Do runs f in a transaction, which commits if f and every statement succeed.
// An error of f's own is returned as it is; one of the database's is store_unavailable.
func (db *DB) Do(ctx context.Context, mode Mode, f func(*Tx) error) error {
	s, state, err := db.backend.begin(ctx, mode)
	if err != nil {
		return db.fail(err)
	}
	defer s.rollback()
	state.Seq = max(state.Seq, state.Logged)
	tx := &Tx{State: state, open: s, alive: map[string]bool{}}
	if err := f(tx); err != nil && tx.err == nil {
		return err
	}
	if tx.Seq != max(state.Seq, tx.Logged) || tx.Mutated != state.Mutated || tx.Folded != state.Folded {
		tx.exec(`UPDATE counters SET seq = ?1, mutated = ?2, folded = ?3`, tx.Seq, tx.Mutated, tx.Folded)
	}
	if tx.changes == 0 {
		tx.flush()
	}
	if tx.err == nil && tx.changes > 0 {
		tx.err = s.commit()
	}
	return db.fail(tx.err)
}

func (db *DB) fail(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return err
	}
	return db.backend.explain(err)
}

// Err returns the error that the transaction will fail with, if it has met one.
func (tx *Tx) Err() error { return tx.err }

// Next advances the workspace's counter, which orders writes and supplies cursors and tokens.
func (tx *Tx) Next() int64 {
	tx.changes++
	tx.Seq++
	return tx.Seq
}

// Changed returns a channel that closes at the next commit by any process.
// Take it before reading, and no write can fall between the read and the wait.
func (db *DB) Changed(ctx context.Context) (<-chan struct{}, error) {
	if err := db.backend.listen(ctx, &db.changed); err != nil {
		return nil, db.fail(err)
	}
	return db.changed.Next(), nil
}

// Hold returns the name under which this process holds claims. A process that
// was cut off from the store has lost that name for good, and is given another.
func (db *DB) Hold(ctx context.Context) (string, error) {
	holder, err := db.backend.hold(ctx)
	return holder, db.fail(err)
}

// Lost returns a channel that closes when this process is cut off, and so loses a name
// that Hold gave it. It needs no answer from the store, which others may still reach.
func (db *DB) Lost(holder string) <-chan struct{} { return db.backend.lost(holder) }

// Await makes the death of a holder count as a change.
func (db *DB) Await(holder string) {
	if _, already := db.awaited.LoadOrStore(holder, true); already {
		return
	}
	go func() {
		err := db.backend.await(holder)
		db.awaited.Delete(holder)
		if err == nil {
			db.changed.Fire()
		}
	}()
}

// Alive reports whether the process that Hold gave this name to still lives.
func (tx *Tx) Alive(holder string) bool {
	tx.ExpectHolders(holder)
	return tx.alive[holder]
}

// ExpectHolders asks after these holders together, so that Alive needs no round trip for them. It passes over empty names.
func (tx *Tx) ExpectHolders(holders ...string) {
	var unknown []string
	for _, holder := range holders {
		if _, known := tx.alive[holder]; !known && holder != "" {
			tx.alive[holder], unknown = true, append(unknown, holder)
		}
	}
	if len(unknown) == 0 || tx.err != nil {
		return
	}
	var dead []bool
	if dead, tx.err = tx.open.ended(unknown); tx.err == nil {
		for i, holder := range unknown {
			tx.alive[holder] = !dead[i]
		}
	}
}

// Check examines the whole store, tries a write, and describes it.
func (db *DB) Check(ctx context.Context) (string, error) {
	detail, err := db.backend.check(ctx)
	if err != nil {
		return detail, db.fail(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second) // a writer that takes longer is as good as stopped
	defer cancel()
	return detail, db.Do(ctx, Write, func(tx *Tx) error {
		tx.exec(`UPDATE counters SET seq = seq`)
		return nil
	})
}

// Close releases the store, and with it the claims that live as long as this process.
func (db *DB) Close() error { return db.backend.close() }

// exec runs a statement. It costs no round trip, so its error may come with a later one.
func (tx *Tx) exec(sql string, args ...any) {
	if tx.err == nil {
		tx.err = tx.open.exec(sql, args, &tx.changes)
	}
}

// count runs a statement, and returns how many rows it changed.
func (tx *Tx) count(sql string, args ...any) int64 {
	tx.counted = 0
	if tx.err == nil {
		tx.err = tx.open.exec(sql, args, &tx.counted)
	}
	tx.flush()
	tx.changes += tx.counted
	return tx.counted
}

// ask runs a query, and calls each with its rows, now or as late as the next flush.
func (tx *Tx) ask(each func(row) error, sql string, args ...any) {
	if tx.err == nil {
		tx.err = tx.open.ask(sql, args, each)
	}
}

// collect returns an each for ask that appends to rows.
func collect[T any](rows *[]T, scan func(row) (T, error)) func(row) error {
	return func(r row) error {
		v, err := scan(r)
		*rows = append(*rows, v)
		return err
	}
}

func (tx *Tx) flush() {
	if tx.err == nil {
		tx.err = tx.open.flush()
	}
}

// all returns the rows of a query. PostgreSQL can run nothing else on a
// connection until a query has been read to its end, so there are no cursors.
func all[T any](tx *Tx, scan func(row) (T, error), sql string, args ...any) (rows []T) {
	tx.ask(collect(&rows, scan), sql, args...)
	if tx.flush(); tx.err != nil {
		return nil
	}
	return rows
}

// one returns the only row of a query, if it has one.
func one[T any](tx *Tx, scan func(row) (T, error), sql string, args ...any) (v T, found bool) {
	if rows := all(tx, scan, sql, args...); len(rows) > 0 {
		return rows[0], true
	}
	return v, false
}

// scalar scans a row of one column.
func scalar[T any](r row) (v T, err error) {
	err = r.Scan(&v)
	return v, err
}

// Times are stored as Unix nanoseconds, and the zero time as 0.

func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

func moment(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}

// below returns the bounds, both exclusive, of the zones under zone, in byte order.
func below(zone string) (after, before string) { return zone + "/", zone + "0" }
