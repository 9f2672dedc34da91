package signals

import (
	"cmp"
	"math"
	"slices"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/store"
)

// A candidate is a cell that may be among the strongest. Only those that are get read whole.
type candidate struct {
	field.Key
	power float64 // the logarithm of its strength
	seq   int64
}

// strongest reads from the top of each signal's ranking, so that its cost
// follows the limit and not the size of the field. An empty signal means all.
func (v *view) strongest(signal string, least float64, limit int) (cells []field.Cell, total int) {
	candidates, total := v.unfoldedCandidates(signal)
	var rankings []store.Ranking
	for _, s := range v.signals(signal) {
		from := max(v.floor(s.HalfLife), v.rankOf(least, s.HalfLife))
		reranked := s.HalfLife != v.halfLife(s.Name) // the store's order is by the old half-life until the next fold
		if reranked {
			from = lowest
		}
		if reranked || limit == All {
			stored := v.pick(v.Ranked(s.Name, from), Filter{Least: least})
			total += len(stored)
			cells = append(cells, v.current(stored)...)
			continue
		}
		rankings = append(rankings, store.Ranking{Signal: s, Lowest: from, Floor: v.floor(s.HalfLife)})
	}
	v.Rank(rankings, limit)
	// After the clock has been set back, a cell that is dated ahead of it ranks above its strength.
	misranked := false
	for _, s := range rankings {
		total += s.Cells - s.Faded
		// A deposit only strengthens a cell, so an unfolded one hides nothing that lies beyond the limit.
		for _, leader := range s.Leaders {
			if key := (field.Key{Zone: leader.Zone, Signal: s.Name}); !v.outdated(key.Zone, key.Signal) {
				candidates = append(candidates, candidate{key, leader.Rank - v.unit(s.HalfLife), leader.Seq})
			} else if v.tallies[key].level.Rank(s.HalfLife) < leader.Rank {
				misranked = true
			}
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.power, a.power), cmp.Compare(a.seq, b.seq)) })
	var best []*tally
	for _, c := range candidates[:min(limit, len(candidates))] {
		best = append(best, v.tally(c.Key))
	}
	whole := v.sums(best)
	misranked = misranked || slices.ContainsFunc(whole, func(c field.Cell) bool { return c.At.After(v.Now) })
	if misranked && limit != All {
		return v.strongest(signal, least, All)
	}
	return append(cells, v.pick(whole, Filter{Least: least})...), total
}

// Leading returns the zones of a signal's strongest stored cells, up to limit, and of its latest deposits.
// It reads no cell, so some may have faded.
func Leading(tx *board.Tx, signal string, limit int) (zones []string) {
	v := open(tx)
	for _, k := range v.behind {
		if k.Signal == signal {
			zones = append(zones, k.Zone)
		}
	}
	for _, leader := range v.Leaders(signal, lowest, limit) {
		if !v.outdated(leader.Zone, signal) {
			zones = append(zones, leader.Zone)
		}
	}
	return zones
}

// signals returns the one that is named, or with no name all that have cells.
func (v *view) signals(name string) []store.Signal {
	if name == "" {
		return v.Signals()
	} else if s, ok := v.Signal(name); ok {
		return []store.Signal{s}
	}
	return nil
}

// unfoldedCandidates returns the cells that have unfolded deposits, and how many of them the store does not count yet.
func (v *view) unfoldedCandidates(signal string) (candidates []candidate, uncounted int) {
	for _, k := range v.behind {
		if signal != "" && k.Signal != signal {
			continue
		}
		h, first := v.halfLife(k.Signal), k.deposits[0]
		if stored := (field.Level{Strength: first.Strength - first.Amount, At: first.At}); stored.Rank(h) <= v.floor(h) && k.level.Rank(h) > v.floor(h) {
			uncounted++
		}
		candidates = append(candidates, candidate{k.Key, k.level.Rank(h) - v.unit(h), k.deposits[len(k.deposits)-1].Seq})
	}
	return candidates, uncounted
}

// unit returns the rank of a cell whose strength is now 1.
func (v *view) unit(h field.HalfLife) float64 { return field.Level{Strength: 1, At: v.Now}.Rank(h) }

// lowest is below every rank.
const lowest = -math.MaxFloat64

// rankOf returns a rank that every cell with this strength now is above.
func (v *view) rankOf(strength float64, h field.HalfLife) float64 {
	const rounding = 1e-3 // ranks are large numbers when a half-life is short
	return field.Level{Strength: strength, At: v.Now}.Rank(h) - rounding
}

// floor returns the rank below which cells have faded.
func (v *view) floor(h field.HalfLife) float64 {
	if h == field.Never {
		return lowest
	}
	return v.rankOf(field.Floor, h)
}
