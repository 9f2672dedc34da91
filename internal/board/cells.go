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
	b := t.backlog()
	cells := b.current(stored)
	var behind []*tally
	for _, k := range b.behind {
		if (f.Signal == "" || k.Signal == f.Signal) && k.deposits[len(k.deposits)-1].Seq > f.Since && f.Scope.Covers(k.Zone) {
			behind = append(behind, k)
		}
	}
	return t.pick(append(cells, t.sums(behind)...), f, least)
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
	b := t.backlog()
	var entrants []entrant
	misranked := false // a cell that is dated ahead of the clock ranks above its strength
	for _, k := range b.behind {
		if signal == "" || k.Signal == signal {
			h, first := t.topology.HalfLife(k.Signal), k.deposits[0]
			stored := field.Level{Strength: first.Strength - first.Amount, At: first.At}
			if stored.Rank(h) <= t.floor(h) && k.level.Rank(h) > t.floor(h) { // so the store's count lacks it
				total++
			}
			entrants = append(entrants, entrant{k.Key, k.level.Rank(h) - t.unit(h), k.deposits[len(k.deposits)-1].Seq})
		}
	}
	for _, s := range signals {
		if limit == everything || s.HalfLife != t.topology.HalfLife(s.Name) { // or ranked by an old setting, until the next fold
			from := lowest
			if s.HalfLife == t.topology.HalfLife(s.Name) {
				from = max(t.floor(s.HalfLife), t.rankOf(least, s.HalfLife))
			}
			stored := t.pick(t.Ranked(s.Name, from), Filter{}, least)
			total += len(stored)
			cells = append(cells, b.current(stored)...)
			continue
		}
		total += s.Cells - t.CountBelow(s.Name, t.floor(s.HalfLife))
		// A deposit only strengthens a cell, so the backlog hides nothing that lies beyond the limit.
		for _, e := range t.Leaders(s.Name, max(t.floor(s.HalfLife), t.rankOf(least, s.HalfLife)), limit) {
			if !b.overtakes(e.Zone, s.Name) {
				entrants = append(entrants, entrant{field.Key{Zone: e.Zone, Signal: s.Name}, e.Rank - t.unit(s.HalfLife), e.Seq})
			} else if b.tallies[field.Key{Zone: e.Zone, Signal: s.Name}].level.Rank(s.HalfLife) < e.Rank {
				misranked = true
			}
		}
	}
	slices.SortFunc(entrants, func(a, b entrant) int { return cmp.Or(cmp.Compare(b.power, a.power), cmp.Compare(a.seq, b.seq)) })
	var winners []*tally
	for _, e := range entrants[:min(limit, len(entrants))] {
		winners = append(winners, b.tally(e.Key))
	}
	won := t.sums(winners)
	misranked = misranked || slices.ContainsFunc(won, func(c field.Cell) bool { return c.At.After(t.Now) })
	if misranked && limit != everything {
		return t.strongest(signal, least, everything)
	}
	return append(cells, t.pick(won, Filter{}, least)...), total
}

// An entrant is a cell that may be among the strongest. Only those that are get read whole.
type entrant struct {
	field.Key
	power float64 // the logarithm of its strength
	seq   int64
}

// unit returns the rank of a cell whose strength is now 1.
func (t *txn) unit(h field.HalfLife) float64 { return field.Level{Strength: 1, At: t.Now}.Rank(h) }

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
