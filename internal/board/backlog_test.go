package board_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"castellan/field"
	"castellan/internal/board"
)

// Whatever has been folded, and by whom, every process sees the sum of all deposits, less what was drained.
func TestBacklogAgainstAModel(t *testing.T) {
	eachSite(t, func(s site) {
		random := rand.New(rand.NewPCG(3, 4))
		boards := []*board.Board{s.open(), s.open(), s.open()}
		sums, notes, changed := map[string]float64{}, map[string]string{}, map[string]int{}
		var cursor int64
		var cursorStep int
		for step := 1; step <= 250; step++ {
			if random.IntN(25) == 0 {
				boards[0] = s.open()
			}
			b := boards[random.IntN(len(boards))]
			marks := make([]board.Mark, []int{1, 1, 5, 40}[random.IntN(4)])
			var want []float64
			for i := range marks {
				zone := fmt.Sprintf("d%d/f%d", random.IntN(10), random.IntN(40))
				marks[i] = board.Mark{Agent: "a", Zone: zone, Signal: field.Task, Amount: float64(1 + random.IntN(9)), Note: strings.Repeat("n", 1+random.IntN(400))}
				sums[zone], notes[zone], changed[zone] = sums[zone]+marks[i].Amount, marks[i].Note, step
				want = append(want, sums[zone])
			}
			receipts, err := b.Deposit(s.Context(), board.Route{}, marks...)
			s.must(err)
			for i, r := range receipts {
				if r.Strength != want[i] {
					s.Fatalf("step %d: %+v, want %v", step, r, want[i])
				}
			}

			if b = boards[random.IntN(len(boards))]; random.IntN(15) == 0 {
				g, err := b.Claim(s.Context(), board.Bid{Agent: "w", Hottest: field.Task, Allowed: func(field.Scope) bool { return true }})
				s.must(err)
				_, err = b.Release(s.Context(), board.Leaving{Agent: "w", Outcome: field.Done})
				s.must(err)
				delete(sums, g.Zones[0])
			}

			f := []board.Filter{{}, {Signal: field.Task}, {Scope: field.Scope{Base: "d3"}}, {Scope: field.Scope{Base: ".", Glob: "*/f1*"}}, {Since: cursor}}[random.IntN(5)]
			want = nil
			for zone, sum := range sums {
				if f.Scope.Covers(zone) && (f.Since == 0 || changed[zone] > cursorStep) {
					want = append(want, -sum)
				}
			}
			slices.Sort(want)
			r, err := boards[random.IntN(len(boards))].Read(s.Context(), f, 10)
			s.must(err)
			if len(r.Cells) != min(10, len(want)) || len(r.Cells)+r.Omitted != len(want) {
				s.Fatalf("step %d, %+v: %d cells and %d omitted, want %d in all", step, f, len(r.Cells), r.Omitted, len(want))
			}
			for i, c := range r.Cells {
				if c.Strength != -want[i] || c.Strength != sums[c.Zone] || c.Note != notes[c.Zone] {
					s.Fatalf("step %d, %+v: cell %d is %+v, want the strength %v", step, f, i, c, -want[i])
				}
			}
			if random.IntN(10) == 0 {
				cursor, cursorStep = r.Cursor, step
			}
		}
		if _, err := boards[0].Read(s.Context(), board.Filter{Since: 1 << 40}, 0); err == nil {
			s.Error("a cursor from another store was taken")
		}
	})
}
