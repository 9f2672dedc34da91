package signals

import (
	"cmp"
	"math"
	"slices"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/fault"
)

// A Filter picks cells. Its zero value picks all.
type Filter struct {
	Scope  field.Scope
	Signal string
	Since  int64   // a cursor; only cells with a deposit after it
	Least  float64 // only cells at least this strong
}

// Check refuses a cursor that this store never gave, which would otherwise hide every cell.
func (f Filter) Check(tx *board.Tx) error {
	if f.Since > tx.Seq {
		return fault.Invalid("since: expected a cursor of at most %d, got %d", tx.Seq, f.Since).WithHint("Read again without since, for a new cursor.")
	}
	return nil
}

// All is a limit that leaves nothing out.
const All = math.MaxInt32

// At returns one cell, or else an empty one.
func At(tx *board.Tx, zone, signal string) field.Cell { return open(tx).cell(zone, signal) }

// On returns the cells of exactly this zone that are at least this strong.
func On(tx *board.Tx, zone string, least float64) []field.Cell {
	cells := open(tx).among(tx.CellsAt(zone), Filter{Scope: field.Scope{Base: zone}, Least: least})
	return slices.DeleteFunc(cells, func(c field.Cell) bool { return c.Zone != zone })
}

// Where returns the cells of a signal whose zones keep picks. Only those are read whole.
func Where(tx *board.Tx, signal string, keep func(zone string) bool) []field.Cell {
	v := open(tx)
	var kept []*tally
	for _, zone := range Leading(tx, signal, All) {
		if keep(zone) {
			kept = append(kept, v.tally(field.Key{Zone: zone, Signal: signal}))
		}
	}
	return v.pick(v.sums(kept), Filter{})
}

// Read returns, strongest first, up to limit of the cells that f picks. If f has no Least, total counts them all.
func Read(tx *board.Tx, f Filter, limit int) (cells []field.Cell, total int) {
	v := open(tx)
	base := field.Unaccented(cmp.Or(f.Scope.Base, field.Top))
	switch {
	case f.Since > 0 && (base == field.Top || v.Seq-f.Since < pruneEvery):
		cells = v.among(v.CellsAfter(f.Since), f)
		total = len(cells)
	case base != field.Top:
		cells = v.among(v.CellsUnder(base), f)
		total = len(cells)
	case f.Scope.Glob != "" || !f.Scope.Covers(field.Top):
		cells, _ = v.strongest(f.Signal, f.Least, All)
		cells = v.pick(cells, f)
		total = len(cells)
	default:
		cells, total = v.strongest(f.Signal, f.Least, limit)
	}
	field.SortStrongest(cells, v.Now)
	return cells[:min(limit, len(cells))], total
}

// among returns the wanted cells, from the stored ones that could be and from the unfolded deposits.
func (v *view) among(stored []field.Cell, f Filter) []field.Cell {
	u := v.unfolded
	cells := u.current(stored)
	var behind []*tally
	for _, k := range u.behind {
		if (f.Signal == "" || k.Signal == f.Signal) && k.deposits[len(k.deposits)-1].Seq > f.Since && f.Scope.Covers(k.Zone) {
			behind = append(behind, k)
		}
	}
	return v.pick(append(cells, v.sums(behind)...), f)
}

// pick gives stored cells their half-lives, and drops those that are not wanted.
func (v *view) pick(cells []field.Cell, f Filter) []field.Cell {
	for i := range cells {
		cells[i].HalfLife = v.halfLife(cells[i].Signal)
	}
	return slices.DeleteFunc(cells, func(c field.Cell) bool {
		return f.Signal != "" && c.Signal != f.Signal || c.Seq <= f.Since || c.Faded(v.Now) ||
			c.StrengthAt(v.Now) < f.Least || !f.Scope.Covers(c.Zone)
	})
}
