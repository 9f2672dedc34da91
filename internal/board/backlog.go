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
// Until then each process adds it up for itself, and lays that over what it reads.
const (
	foldCells    = 128
	foldDeposits = 512
	cachedCells  = 1024
)

type cellKey struct{ zone, signal string }

// A backlog is what a process knows of the deposits since the last fold. The store
// hands it from one transaction to the next, and drops it when one fails.
type backlog struct {
	folded, seq int64 // the store's, when this was last brought up to date
	tallies     map[cellKey]*tally
	behind      []*tally        // those that the stored cells lack deposits of
	deposits    int             // how many they lack
	wordy       []field.Deposit // those whose notes the history will not keep whole
}

// A tally is one cell. It is read from the store only when it is asked for.
type tally struct {
	cellKey
	loaded, behind bool
	stored, cell   field.Cell // their shares are never changed in place, so copies may share them
	unread         []store.Logged
}

func (b *backlog) tally(key cellKey) *tally {
	if b.tallies[key] == nil {
		b.tallies[key] = &tally{cellKey: key}
	}
	return b.tallies[key]
}

func (b *backlog) add(d store.Logged) {
	k := b.tally(cellKey{d.Zone, d.Signal})
	if !k.behind {
		k.behind, b.behind = true, append(b.behind, k)
	}
	if len(d.Note) > historyNote {
		b.wordy = append(b.wordy, d.Deposit)
	}
	k.unread = append(k.unread, d)
	b.deposits++
}

func (b *backlog) long() bool { return len(b.behind) >= foldCells || b.deposits >= foldDeposits }

// backlog returns the backlog as of this transaction.
func (t *txn) backlog() *backlog {
	b, _ := t.Memo.(*backlog)
	if b == nil || b.folded != t.Folded { // someone else has changed the cells
		b = &backlog{folded: t.Folded, seq: t.Folded, tallies: map[cellKey]*tally{}}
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

// log appends a deposit to the history, and to the backlog.
func (t *txn) log(d field.Deposit) {
	b := t.backlog()
	logged := store.Logged{Deposit: d, HalfLife: t.topology.HalfLife(d.Signal)}
	t.Log(logged)
	b.add(logged)
}

func (t *txn) sum(k *tally) field.Cell {
	if !k.loaded {
		k.stored, k.loaded = t.Cell(k.zone, k.signal), true
		k.cell = k.stored
	}
	for _, d := range k.unread {
		k.cell.HalfLife = d.HalfLife // as it was then, so that all processes get the same sum
		k.cell.Add(d.Deposit)
	}
	k.unread = k.unread[:0]
	k.cell.HalfLife = t.topology.HalfLife(k.signal)
	k.stored.HalfLife = k.cell.HalfLife
	return k.cell
}

// cell returns one cell, or else an empty one.
func (t *txn) cell(zone, signal string) field.Cell {
	b := t.backlog()
	if len(b.tallies) >= len(b.behind)+cachedCells {
		clear(b.tallies)
		for _, k := range b.behind {
			b.tallies[k.cellKey] = k
		}
	}
	return t.sum(b.tally(cellKey{zone, signal}))
}

// current drops the stored cells that the backlog has overtaken.
func (t *txn) current(stored []field.Cell) []field.Cell {
	b := t.backlog()
	return slices.DeleteFunc(stored, func(c field.Cell) bool {
		k := b.tallies[cellKey{c.Zone, c.Signal}]
		return k != nil && k.behind
	})
}

// overtaken returns the backlog's cells in f's zone and signal, and how many more
// of them stand than stand in the store.
func (t *txn) overtaken(f Filter) (cells []field.Cell, more int) {
	for _, k := range t.backlog().behind {
		if (f.Signal == "" || k.signal == f.Signal) && f.Scope.Covers(k.zone) {
			if cells = append(cells, t.sum(k)); k.stored.Faded(t.Now) && !k.cell.Faded(t.Now) {
				more++
			}
		}
	}
	return cells, more
}

// fold brings the stored cells up to date. It comes before every other change to them.
func (t *txn) fold() {
	b := t.backlog()
	// In the store's own order, neighbours share their pages.
	slices.SortFunc(b.behind, func(j, k *tally) int { return strings.Compare(j.zone, k.zone) })
	for _, k := range b.behind {
		t.rank(k.signal)
		t.PutCell(t.sum(k))
		k.stored, k.behind = k.cell, false
	}
	for _, d := range b.wordy {
		t.ShortenNote(d.Seq, text.Clip(d.Note, historyNote))
	}
	t.Folded = t.Next()
	*b = backlog{folded: t.Folded, seq: t.Seq, tallies: b.tallies}
}

// put replaces a cell.
func (t *txn) put(c field.Cell) {
	t.fold()
	t.rank(c.Signal)
	t.PutCell(c)
	delete(t.backlog().tallies, cellKey{c.Zone, c.Signal})
}

// remove deletes a cell.
func (t *txn) remove(c field.Cell) {
	if c.Deposits > 0 {
		t.fold()
		t.DeleteCell(c.Zone, c.Signal)
		delete(t.backlog().tallies, cellKey{c.Zone, c.Signal})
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
