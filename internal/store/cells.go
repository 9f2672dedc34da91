package store

import (
	"castellan/field"
)

// A cell's rank orders it among the cells of its signal for all time, so the
// strongest are read from an index however they have faded. Ranks hold only for
// the half-life that they were made with, which signals records.
const cellsSchema = `
CREATE TABLE signals (
	name      TEXT PRIMARY KEY,
	half_life INTEGER NOT NULL,
	cells     INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE cells (
	zone     TEXT NOT NULL,
	signal   TEXT NOT NULL,
	rank     REAL NOT NULL,
	seq      INTEGER NOT NULL,
	strength REAL NOT NULL,
	at       INTEGER NOT NULL,
	since    INTEGER NOT NULL,
	deposits INTEGER NOT NULL,
	shares   BLOB NOT NULL,
	note     TEXT NOT NULL,
	PRIMARY KEY (zone, signal)
) WITHOUT ROWID;
CREATE INDEX cells_by_rank ON cells (signal, rank DESC, seq);
`

const selectCells = `SELECT zone, signal, seq, strength, at, since, deposits, shares, note FROM cells `

// scanCell leaves HalfLife for the caller, who knows the settings.
func scanCell(r row) (c field.Cell, err error) {
	var at, since int64
	var shares []byte
	if err := r.Scan(&c.Zone, &c.Signal, &c.Seq, &c.Strength, &at, &since, &c.Deposits, &shares, &c.Note); err != nil {
		return c, err
	}
	c.At, c.Since = moment(at), moment(since)
	c.Shares, err = decodeShares(shares)
	return c, err
}

// A Signal is a name that has cells.
type Signal struct {
	Name     string
	HalfLife field.HalfLife // that its cells are ranked by
	Cells    int            // faded ones too, until they are pruned
}

func scanSignal(r row) (s Signal, err error) {
	err = r.Scan(&s.Name, (*int64)(&s.HalfLife), &s.Cells)
	return s, err
}

// Signals returns every signal that has cells.
func (tx *Tx) Signals() []Signal {
	return all(tx, scanSignal, `SELECT name, half_life, cells FROM signals ORDER BY name`)
}

// Signal returns one signal, if it has cells.
func (tx *Tx) Signal(name string) (Signal, bool) {
	return one(tx, scanSignal, `SELECT name, half_life, cells FROM signals WHERE name = ?1`, name)
}

// Rerank orders the cells of a signal by a new half-life.
func (tx *Tx) Rerank(s Signal, h field.HalfLife) {
	tx.exec(`UPDATE signals SET half_life = ?2 WHERE name = ?1`, s.Name, int64(h))
	for _, c := range all(tx, scanCell, selectCells+`WHERE signal = ?1`, s.Name) {
		tx.exec(`UPDATE cells SET rank = ?3 WHERE zone = ?1 AND signal = ?2`, c.Zone, c.Signal, c.Rank(h))
	}
}

// Fill reads the cells whose zones and signals are given, in one round trip. One that is not stored stays empty.
func (tx *Tx) Fill(cells ...*field.Cell) {
	for _, c := range cells {
		tx.ask(func(r row) (err error) {
			*c, err = scanCell(r)
			return err
		}, selectCells+`WHERE zone = ?1 AND signal = ?2`, c.Zone, c.Signal)
	}
	tx.flush()
}

// Level returns the level of one cell, or else zero.
func (tx *Tx) Level(zone, signal string) field.Level {
	level, _ := one(tx, func(r row) (l field.Level, err error) {
		var at int64
		err = r.Scan(&l.Strength, &at)
		l.At = moment(at)
		return l, err
	}, `SELECT strength, at FROM cells WHERE zone = ?1 AND signal = ?2`, zone, signal)
	return level
}

// CellsAt returns the cells of exactly this zone.
func (tx *Tx) CellsAt(zone string) []field.Cell {
	return all(tx, scanCell, selectCells+`WHERE zone = ?1`, zone)
}

// CellsUnder returns the cells of zone, and of the zones below it.
func (tx *Tx) CellsUnder(zone string) []field.Cell {
	if zone == field.Top {
		return all(tx, scanCell, selectCells)
	}
	after, before := below(zone)
	return append(tx.CellsAt(zone), all(tx, scanCell, selectCells+`WHERE zone > ?1 AND zone < ?2`, after, before)...)
}

// CellsAfter returns the cells that have had a deposit since the cursor.
func (tx *Tx) CellsAfter(cursor int64) []field.Cell {
	if tx.Seq-cursor > keptDeposits/10 { // a scan is then as quick, and the history may not reach
		return all(tx, scanCell, selectCells+`WHERE seq > ?1`, cursor)
	}
	return all(tx, scanCell, selectCells+`WHERE (zone, signal) IN (SELECT zone, signal FROM deposits WHERE seq > ?1)`, cursor)
}

// Ranked returns the cells of a signal from the highest rank down to this one, and equals oldest first.
func (tx *Tx) Ranked(signal string, lowest float64) []field.Cell {
	return all(tx, scanCell, selectCells+`WHERE signal = ?1 AND rank >= ?2 ORDER BY rank DESC, seq`, signal, lowest)
}

// A Leader is a cell's place in its signal's ranking.
type Leader struct {
	Zone string
	Rank float64
	Seq  int64
}

// Leaders is Ranked from the index alone, up to a limit.
func (tx *Tx) Leaders(signal string, lowest float64, limit int) []Leader {
	return all(tx, scanLeader, selectLeaders, signal, lowest, limit)
}

const selectLeaders = `SELECT zone, rank, seq FROM cells WHERE signal = ?1 AND rank >= ?2 ORDER BY rank DESC, seq LIMIT ?3`

func scanLeader(r row) (l Leader, err error) {
	err = r.Scan(&l.Zone, &l.Rank, &l.Seq)
	return l, err
}

// A Ranking is both ends of a signal's order.
type Ranking struct {
	Signal
	Lowest, Floor float64

	Leaders []Leader // down to Lowest
	Faded   int      // how many cells rank below Floor
}

// Rank fills in each ranking's Faded, and up to limit Leaders, in one round trip.
func (tx *Tx) Rank(rankings []Ranking, limit int) {
	for i := range rankings {
		k := &rankings[i]
		tx.ask(func(r row) error { return r.Scan(&k.Faded) }, `SELECT count(*) FROM cells WHERE signal = ?1 AND rank < ?2`, k.Name, k.Floor)
		tx.ask(collect(&k.Leaders, scanLeader), selectLeaders, k.Name, k.Lowest, limit)
	}
	tx.flush()
}

// PutCells stores cells: new ones, and then those that replace stored ones.
// Each one's signal must be new, or ranked by the cell's half-life.
func (tx *Tx) PutCells(added, changed []field.Cell) {
	values := func(c field.Cell) []any {
		return []any{c.Zone, c.Signal, c.Rank(c.HalfLife), c.Seq, c.Strength, nanos(c.At), nanos(c.Since), c.Deposits, encodeShares(c.Shares), c.Note}
	}
	// A signal is counted once for all its cells, as PostgreSQL slows with each update of one row in a transaction.
	counts := map[Signal]int{}
	for _, c := range added {
		tx.exec(`INSERT INTO cells VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)`, values(c)...)
		counts[Signal{Name: c.Signal, HalfLife: c.HalfLife}]++
	}
	for s, n := range counts {
		tx.exec(`INSERT INTO signals VALUES (?1, ?2, ?3) ON CONFLICT (name) DO UPDATE SET cells = signals.cells + ?3`, s.Name, int64(s.HalfLife), n)
	}
	for _, c := range changed {
		tx.exec(`UPDATE cells SET rank = ?3, seq = ?4, strength = ?5, at = ?6, since = ?7, deposits = ?8, shares = ?9, note = ?10
		WHERE zone = ?1 AND signal = ?2`, values(c)...)
	}
}

// DeleteCell removes a cell, if it is there.
func (tx *Tx) DeleteCell(zone, signal string) {
	tx.uncount(signal, tx.count(`DELETE FROM cells WHERE zone = ?1 AND signal = ?2`, zone, signal))
}

// DeleteBelow removes up to limit cells of a signal that rank lower than this, and reports whether there were any.
func (tx *Tx) DeleteBelow(signal string, rank float64, limit int) bool {
	deleted := tx.count(`DELETE FROM cells WHERE signal = ?1 AND zone IN
		(SELECT zone FROM cells WHERE signal = ?1 AND rank < ?2 LIMIT ?3)`, signal, rank, limit)
	tx.uncount(signal, deleted)
	return deleted > 0
}

func (tx *Tx) uncount(signal string, cells int64) {
	if cells > 0 {
		tx.exec(`UPDATE signals SET cells = cells - ?2 WHERE name = ?1`, signal, cells)
		tx.exec(`DELETE FROM signals WHERE name = ?1 AND cells = 0`, signal)
	}
}
