package board_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/store/storetest"
)

// A hook has little time, and a writer keeps all others waiting, so no call may take a round trip for each cell.
func TestRoundTripsDoNotGrowWithTheBacklog(t *testing.T) {
	t.Parallel()
	s := newSite(t, storetest.URL(t))
	network := storetest.NewNetwork(t, s.url)
	near, far := s.open(), site{t, s.dir, network.URL}
	var trips atomic.Int64
	answered := true
	network.Judge(func(toServer bool, _ []byte) storetest.Fate {
		if toServer && answered {
			trips.Add(1)
		}
		answered = !toServer
		return storetest.Pass
	})
	within := func(most int64, what string, call func(*board.Board)) {
		b := far.open()
		_, err := b.Mutations(s.Context(), 1) // connects
		s.must(err)
		trips.Store(0)
		if call(b); trips.Load() > most {
			t.Errorf("%s took %d round trips", what, trips.Load())
		}
	}
	for range 2 { // on new cells, and then on stored ones
		for i := range 127 {
			s.deposit(near, board.Mark{Agent: "a", Zone: fmt.Sprint("src/", i), Signal: field.Task, Amount: 1})
		}
		for _, f := range []board.Filter{{}, {Scope: field.Scope{Base: "src"}}} {
			within(20, fmt.Sprintf("a read of %q", f.Scope.Base), func(b *board.Board) {
				_, err := b.Read(s.Context(), f, 0)
				s.must(err)
			})
		}
		within(20, "the deposit that folds", func(b *board.Board) {
			s.deposit(b, board.Mark{Agent: "a", Zone: "last", Signal: field.Task, Amount: 1})
		})
	}
}

func TestAServerOutlivesTheReplacementOfItsSchema(t *testing.T) {
	t.Parallel()
	s := newSite(t, storetest.URL(t))
	old := s.open()
	mark := board.Mark{Agent: "a", Zone: "a", Signal: field.Task, Amount: 1}
	s.deposit(old, mark)
	settings, err := old.Workspace().Settings()
	s.must(err)
	schema := storetest.Query(t, s.url, `SELECT nspname FROM pg_namespace WHERE nspname LIKE 'castellan_`+settings.Workspace+`%'`)
	storetest.Query(t, s.url, `DROP SCHEMA `+schema[0]+` CASCADE`)
	for range 2 { // so that the counter has passed its old value
		s.deposit(s.open(), board.Mark{Agent: "a", Zone: "b", Signal: field.Task, Amount: 1})
	}
	if r := s.deposit(old, mark); r.Strength != 1 {
		t.Errorf("the old store's deposits came back: %+v", r)
	}
}
