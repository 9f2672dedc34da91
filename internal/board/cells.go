package board

import (
	"cmp"
	"math"
	"slices"

	"castellan/field"
	"castellan/internal/fault"
	"castellan/internal/store"
)

// A Filter picks cells. Its zero value picks all.
type Filter struct {
	Scope  field.Scope
	Signal string
	Since  int64 // a cursor; only cells with a deposit after it
}

// check refuses a cursor that this store never gave, which would otherwise hide every cell.
func (f Filter) check(t *txn) error {
	if f.Since > t.Seq {
		return fault.Invalid("since: expected a cursor of at most %d, got %d", t.Seq, f.Since).WithHint("Read again without since, for a new cursor.")
	}
	return nil
}

// everything is a limit that leaves nothing out.
const everything = math.MaxInt32

// cells returns, strongest first, up to limit of the cells that f picks and
// that have at least this strength. With no such bound, total counts all that f picks.
func (t *txn) cells(f Filter, least float64, limit int) (cells []field.Cell, total int) {
	base := cmp.Or(f.Scope.Base, field.Top)
	switch {
	case f.Since > 0 && (base == field.Top || t.Seq-f.Since < pruneEvery):
		cells = t.among(t.CellsAfter(f.Since), f, least)
		total = len(cells)
	case base != field.Top:
		cells = t.among(t.CellsUnder(base), f, least)
		total = len(cells)
	case f.Scope.Glob != "":
		cells, _ = t.strongest(f.Signal, least, everything)
		cells = t.pick(cells, f, least)
		total = len(cells)
	default:
		cells, total = t.strongest(f.Signal, least, limit)
	}
	field.SortStrongest(cells, t.Now)
	return cells[:min(limit, len(cells))], total
}

// among returns the wanted cells, from the stored ones that could be and from the backlog.
func (t *txn) among(stored []field.Cell, f Filter, least float64) []field.Cell {
	recent, _ := t.overtaken(f)
	return t.pick(append(t.current(stored), recent...), f, least)
}

// pick gives stored cells their half-lives, and drops those that are not wanted.
func (t *txn) pick(cells []field.Cell, f Filter, least float64) []field.Cell {
	for i := range cells {
		cells[i].HalfLife = t.topology.HalfLife(cells[i].Signal)
	}
	return slices.DeleteFunc(cells, func(c field.Cell) bool {
		return f.Signal != "" && c.Signal != f.Signal || c.Seq <= f.Since || c.Faded(t.Now) ||
			c.StrengthAt(t.Now) < least || !f.Scope.Covers(c.Zone)
	})
}

// strongest reads from the top of each signal's ranking, so that its cost
// follows the limit and not the size of the field. An empty signal means all.
func (t *txn) strongest(signal string, least float64, limit int) (cells []field.Cell, total int) {
	var signals []store.Signal
	if signal == "" {
		signals = t.Signals()
	} else if s, ok := t.Signal(signal); ok {
		signals = append(signals, s)
	}
	// A deposit only strengthens a cell, so the backlog hides nothing that lies beyond the limit.
	cells, total = t.overtaken(Filter{Signal: signal})
	cells = t.pick(cells, Filter{}, least)
	for _, s := range signals {
		if s.HalfLife != t.topology.HalfLife(s.Name) { // ranked by an old setting, until the next fold
			unranked := t.pick(t.Ranked(s.Name, lowest, everything), Filter{}, least)
			total += len(unranked)
			cells = append(cells, t.current(unranked)...)
			continue
		}
		floor := t.floor(s.HalfLife)
		total += s.Cells - t.CountBelow(s.Name, floor)
		cells = append(cells, t.pick(t.current(t.Ranked(s.Name, max(floor, t.rankOf(least, s.HalfLife)), limit)), Filter{}, least)...)
		if len(cells) >= limit { // later signals need only supply what beats these
			field.SortStrongest(cells, t.Now)
			cells = cells[:limit]
			least = cells[limit-1].StrengthAt(t.Now)
		}
	}
	return cells, total
}

// lowest is below every rank.
const lowest = -math.MaxFloat64

// rankOf returns a rank that every cell with this strength now is above.
func (t *txn) rankOf(strength float64, h field.HalfLife) float64 {
	const rounding = 1e-3 // ranks are large numbers when a half-life is short
	return field.Level{Strength: strength, At: t.Now}.Rank(h) - rounding
}

// floor returns the rank below which cells have faded.
func (t *txn) floor(h field.HalfLife) float64 {
	if h == field.Never {
		return lowest
	}
	return t.rankOf(field.Floor, h)
}
