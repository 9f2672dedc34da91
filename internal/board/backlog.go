package board

import (
	"slices"
	"strings"

	"castellan/field"
	"castellan/internal/store"
	"castellan/internal/text"
)

// A deposit only appends a row to the history, which costs the same in a field of
// any size. Every so often one transaction folds the backlog into the cells.
// Until then each process lays the backlog over what it reads.
const (
	foldCells    = 128
	foldDeposits = 512
	cachedCells  = 4096
)

// A backlog is what a process knows of the deposits since the last fold. The store
// hands it from one transaction to the next, and drops it when one fails.
type backlog struct {
	folded, seq int64 // the store's, when this was last brought up to date
	tallies     map[field.Key]*tally
	behind      []*tally // those that have deposits in the backlog
	deposits    int
}

// A tally is what is known of one cell. A deposit needs only its level, and most
// reads need only that to pass it over, so the whole cell is read when it is asked for.
type tally struct {
	field.Key
	level    *field.Level
	deposits []store.Logged // that the stored cell lacks
	cell     *field.Cell    // its shares are never changed in place, so copies may share them
	summed   int            // how many of the deposits are in cell
	stored   bool           // whether the store had cell
}

func (b *backlog) tally(key field.Key) *tally {
	if len(b.tallies) >= len(b.behind)+cachedCells {
		clear(b.tallies)
		for _, k := range b.behind {
			b.tallies[k.Key] = k
		}
	}
	if b.tallies[key] == nil {
		b.tallies[key] = &tally{Key: key}
	}
	return b.tallies[key]
}

func (b *backlog) add(d store.Logged) {
	k := b.tally(d.Key())
	if len(k.deposits) == 0 {
		b.behind = append(b.behind, k)
	}
	k.level, k.deposits = &field.Level{Strength: d.Strength, At: d.At}, append(k.deposits, d)
	b.deposits++
}

func (b *backlog) long() bool { return len(b.behind) >= foldCells || b.deposits >= foldDeposits }

// overtakes reports whether the stored cell is out of date.
func (b *backlog) overtakes(zone, signal string) bool {
	k := b.tallies[field.Key{Zone: zone, Signal: signal}]
	return k != nil && len(k.deposits) > 0
}

// current drops the stored cells that are out of date.
func (b *backlog) current(stored []field.Cell) []field.Cell {
	return slices.DeleteFunc(stored, func(c field.Cell) bool { return b.overtakes(c.Zone, c.Signal) })
}

// backlog returns the backlog as of this transaction.
func (t *txn) backlog() *backlog {
	b, _ := t.Memo.(*backlog)
	if b == nil || b.folded != t.Folded { // someone else has changed the cells
		b = &backlog{folded: t.Folded, seq: t.Folded, tallies: map[field.Key]*tally{}}
		t.Memo = b
	}
	if b.seq < t.Logged {
		for _, d := range t.LoggedAfter(b.seq) {
			b.add(d)
		}
	}
	b.seq = t.Seq
	return b
}

// strength returns that of one cell now.
func (t *txn) strength(zone, signal string) float64 {
	k := t.backlog().tally(field.Key{Zone: zone, Signal: signal})
	if k.level == nil {
		k.level = new(t.Level(zone, signal))
	}
	return k.level.Value(t.Now, t.topology.HalfLife(signal))
}

// log appends a deposit to the history, and to the backlog.
func (t *txn) log(d field.Deposit) {
	logged := store.Logged{Deposit: d, HalfLife: t.topology.HalfLife(d.Signal), Strength: t.strength(d.Zone, d.Signal) + d.Amount}
	b := t.backlog()
	t.Log(logged)
	b.add(logged)
}

// cell returns one cell, or else an empty one.
func (t *txn) cell(zone, signal string) field.Cell {
	return t.sum(t.backlog().tally(field.Key{Zone: zone, Signal: signal}))
}

// load reads the cells that the tallies lack, all at once, as the store may be far away.
func (t *txn) load(tallies ...*tally) {
	var cells []*field.Cell
	for _, k := range tallies {
		if k.cell == nil {
			k.cell = &field.Cell{Zone: k.Zone, Signal: k.Signal}
			cells = append(cells, k.cell)
		}
	}
	if len(cells) > 0 {
		t.Fill(cells...)
	}
}

// sums returns the whole cells of some tallies.
func (t *txn) sums(tallies []*tally) (cells []field.Cell) {
	t.load(tallies...)
	for _, k := range tallies {
		cells = append(cells, t.sum(k))
	}
	return cells
}

func (t *txn) sum(k *tally) field.Cell {
	if t.load(k); k.summed == 0 {
		k.stored = k.cell.Deposits > 0
	}
	for _, d := range k.deposits[k.summed:] {
		k.cell.HalfLife = d.HalfLife // as it was then, so that all processes get the same sum
		k.cell.Add(d.Deposit)
		k.cell.Strength = d.Strength
	}
	k.summed, k.cell.HalfLife = len(k.deposits), t.topology.HalfLife(k.Signal)
	return *k.cell
}

// fold brings the stored cells up to date. It comes before every other change to them.
func (t *txn) fold() {
	b := t.backlog()
	// In the store's own order, neighbours share their pages.
	slices.SortFunc(b.behind, func(j, k *tally) int { return strings.Compare(j.Zone, k.Zone) })
	t.load(b.behind...)
	for _, k := range b.behind {
		t.rank(k.Signal)
		c := t.sum(k)
		t.PutCell(c, k.stored)
		for _, d := range k.deposits {
			if len(d.Note) > historyNote {
				t.ShortenNote(d.Seq, text.Clip(d.Note, historyNote))
			}
		}
		*k = tally{Key: k.Key, level: k.level}
	}
	t.Folded = t.Next()
	*b = backlog{folded: t.Folded, seq: t.Seq, tallies: b.tallies}
}

// put replaces a cell that exists.
func (t *txn) put(c field.Cell) {
	t.fold()
	t.rank(c.Signal)
	t.PutCell(c, true)
	delete(t.backlog().tallies, c.Key())
}

// remove deletes a cell.
func (t *txn) remove(c field.Cell) {
	if c.Deposits > 0 {
		t.fold()
		t.DeleteCell(c.Zone, c.Signal)
		delete(t.backlog().tallies, c.Key())
	}
}

// rank brings a signal's order in the store up to date with its half-life.
func (t *txn) rank(signal string) {
	if slices.Contains(t.ranked, signal) {
		return
	}
	t.ranked = append(t.ranked, signal)
	if s, ok := t.Signal(signal); ok && s.HalfLife != t.topology.HalfLife(signal) {
		t.Rerank(s, t.topology.HalfLife(signal))
	}
}
