package store

import (
	"maps"
	"slices"
	"time"

	"castellan/field"
)

// keptDeposits is how far back, in writes, the history reaches.
const keptDeposits = 50_000

const depositsSchema = `
CREATE TABLE deposits (
	seq       INTEGER PRIMARY KEY,
	at        INTEGER NOT NULL,
	zone      TEXT NOT NULL,
	signal    TEXT NOT NULL,
	amount    REAL NOT NULL,
	agent     TEXT NOT NULL,
	source    TEXT NOT NULL,
	note      TEXT NOT NULL,
	checkout  TEXT NOT NULL,
	half_life INTEGER NOT NULL,
	strength  REAL NOT NULL
);
CREATE TABLE deposit_keys (
	key TEXT PRIMARY KEY,
	at  INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX deposit_keys_by_age ON deposit_keys (at);
`

const selectDeposits = `SELECT seq, at, zone, signal, amount, agent, source, note FROM deposits `

func scanDeposit(r row) (d field.Deposit, err error) {
	var at int64
	err = r.Scan(&d.Seq, &at, &d.Zone, &d.Signal, &d.Amount, &d.Agent, &d.Source, &d.Note)
	d.At = moment(at)
	return d, err
}

// A Logged deposit has all that it takes to add it to its cell later.
type Logged struct {
	field.Deposit
	HalfLife field.HalfLife
	Strength float64 // of the cell, with this added
}

// Log appends to the history.
func (tx *Tx) Log(d Logged) {
	tx.Logged = d.Seq
	tx.exec(`INSERT INTO deposits VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)`,
		d.Seq, nanos(d.At), d.Zone, d.Signal, d.Amount, d.Agent, d.Source, d.Note, d.Checkout, int64(d.HalfLife), d.Strength)
}

// LoggedAfter returns every deposit since the cursor, oldest first.
func (tx *Tx) LoggedAfter(cursor int64) []Logged {
	return all(tx, func(r row) (d Logged, err error) {
		var at int64
		err = r.Scan(&d.Seq, &at, &d.Zone, &d.Signal, &d.Amount, &d.Agent, &d.Note, &d.Checkout, (*int64)(&d.HalfLife), &d.Strength)
		d.At = moment(at)
		return d, err
	}, `SELECT seq, at, zone, signal, amount, agent, note, checkout, half_life, strength FROM deposits WHERE seq > ?1 ORDER BY seq`, cursor)
}

// ShortenNote replaces the note of a deposit in the history.
func (tx *Tx) ShortenNote(seq int64, note string) {
	tx.exec(`UPDATE deposits SET note = ?2 WHERE seq = ?1`, seq, note)
}

// Deposits returns the latest deposits since the cursor, oldest first.
func (tx *Tx) Deposits(cursor int64, limit int) []field.Deposit {
	deposits := all(tx, scanDeposit, selectDeposits+`WHERE seq > ?1 ORDER BY seq DESC LIMIT ?2`, cursor, limit)
	slices.Reverse(deposits)
	return deposits
}

// DepositsInto returns the latest deposits behind a cell's present pressure, oldest first.
// It looks only a little way behind the newest, since no index leads from a cell to its history.
func (tx *Tx) DepositsInto(c field.Cell, limit int) []field.Deposit {
	deposits := all(tx, scanDeposit, selectDeposits+`WHERE seq <= ?1 AND seq > ?2 AND zone = ?3 AND signal = ?4 AND at >= ?5
		ORDER BY seq DESC LIMIT ?6`, c.Seq, c.Seq-keptDeposits/10, c.Zone, c.Signal, nanos(c.Since), min(limit, c.Deposits))
	slices.Reverse(deposits)
	return deposits
}

// UseKey records a key, and reports whether that is its first use after cutoff.
func (tx *Tx) UseKey(key string, cutoff time.Time) bool {
	if tx.ExpectKeys(key); tx.keys[key] != nil && *tx.keys[key] > nanos(cutoff) {
		return false
	}
	tx.keys.put(key, new(nanos(tx.Now)))
	tx.exec(`INSERT INTO deposit_keys VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET at = ?2`, key, nanos(tx.Now))
	return true
}

// ExpectKeys reads these keys together, so that UseKey needs no round trip for them.
func (tx *Tx) ExpectKeys(keys ...string) {
	tx.keys.fetch(tx, scalar[int64], `SELECT at FROM deposit_keys WHERE key = ?1`, keys)
}

// PruneHistory removes old deposits, and keys last used before cutoff.
func (tx *Tx) PruneHistory(cutoff time.Time) {
	tx.exec(`DELETE FROM deposits WHERE seq <= ?1`, tx.Seq-keptDeposits)
	tx.exec(`DELETE FROM deposit_keys WHERE at <= ?1`, nanos(cutoff))
	maps.DeleteFunc(tx.keys, func(_ string, at *int64) bool { return at != nil && *at <= nanos(cutoff) })
}

// DepositsOf returns all that the history has of one signal, oldest first.
func (tx *Tx) DepositsOf(signal string) []field.Deposit {
	return all(tx, scanDeposit, selectDeposits+`WHERE signal = ?1 ORDER BY seq`, signal)
}

// LatestDepositsOf returns when each agent last deposited a signal on each zone from each checkout, as far back as the history reaches.
func (tx *Tx) LatestDepositsOf(signal string) []field.Deposit {
	return all(tx, func(r row) (d field.Deposit, err error) {
		var at int64
		err = r.Scan(&d.Seq, &at, &d.Zone, &d.Agent, &d.Checkout)
		d.At = moment(at)
		return d, err
	}, `SELECT max(seq), max(at), zone, agent, checkout FROM deposits WHERE signal = ?1 GROUP BY zone, agent, checkout`, signal)
}
