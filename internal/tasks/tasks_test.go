package tasks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/board/boardtest"
	"castellan/internal/claims"
	"castellan/internal/signals"
	"castellan/internal/store/storetest"
	"castellan/internal/tasks"
)

// A rig is one agent in a workspace. Its operations end the test if they fail.
type rig struct {
	boardtest.Site
	session board.Session
}

func newRig(s boardtest.Site) rig { return rig{s, s.Open("a")} }

func (r rig) do(f func(*board.Tx) error) {
	r.Helper()
	r.Must(r.session.Write(r.Context(), f))
}

func (r rig) write(list ...tasks.WriteParams) {
	r.Helper()
	r.do(func(tx *board.Tx) error { _, err := tasks.Write(tx, list, nil); return err })
}

// load imports n tasks, named by their numbers, as shape makes them.
func (r rig) load(n int, shape func(i int, t *tasks.Task)) {
	r.Helper()
	entries := make([]tasks.Entry, n)
	for i := range entries {
		entries[i].Task = tasks.Task{ID: fmt.Sprint(i), Title: "t", Priority: tasks.DefaultPriority}
		shape(i, &entries[i].Task)
	}
	r.do(func(tx *board.Tx) error { _, err := tasks.Import(tx, tasks.ImportParams{Entries: entries}); return err })
}

// take takes one task or, with no id, the next.
func (r rig) take(id string) (taken tasks.TakeResult) {
	r.Helper()
	r.do(func(tx *board.Tx) (err error) {
		taken, err = tasks.Take(tx, tasks.TakeParams{ID: id, Terms: claims.Terms{TTL: time.Hour}})
		return err
	})
	return taken
}

func (r rig) release(outcome field.Outcome, note string) {
	r.Helper()
	r.do(func(tx *board.Tx) error {
		_, _, err := tasks.Release(tx, claims.ReleaseParams{Outcome: outcome, Note: note})
		return err
	})
}

func TestAHandoffOutlastsOtherWorkOnItsZone(t *testing.T) {
	r := newRig(boardtest.New(t, ""))
	r.write(tasks.WriteParams{ID: "a", Title: "a", Zones: []string{"src"}}, tasks.WriteParams{ID: "b", Title: "b", Zones: []string{"src"}})
	r.take("a")
	r.release(field.HandedOff, "the parser is half renamed")
	if got := r.take("a"); len(got.Handoffs) != 1 || got.Task.History != nil {
		t.Errorf("the note should come once, as a handoff: %+v, %+v", got.Handoffs, got.Task.History)
	}
	r.release(field.HandedOff, "")
	r.take("b")
	r.release(field.Done, "")
	if got := r.take("a").Task.History; len(got) != 1 || got[0].Note != "the parser is half renamed" {
		t.Errorf("the next holder was told %+v", got)
	}
}

func TestAGrantMasksWhatEarlierHoldersWrote(t *testing.T) {
	r := newRig(boardtest.New(t, ""))
	r.write(tasks.WriteParams{ID: "a", Title: "a"})
	r.take("a")
	r.release(field.Failed, "refused with password=hunter2hunter2")
	if got := fmt.Sprint(r.take("a").Task.History); !strings.Contains(got, "refused") || strings.Contains(got, "hunter2") {
		t.Errorf("got %s", got)
	}
}

func TestAnImportedChainGoesFirst(t *testing.T) {
	r := newRig(boardtest.New(t, ""))
	after := map[int][]string{2: {"1"}, 3: {"4"}, 4: {"5"}} // 0 has no chain, 1 a short one, and 5 a longer
	r.load(6, func(i int, t *tasks.Task) { t.After = after[i] })
	for _, want := range []string{"5", "1", "0"} {
		if got := r.take("").Task; got == nil || got.ID != want {
			t.Fatalf("got %+v, want %s", got, want)
		}
	}
}

func TestAheadCountsWhatAnEndWouldPutFirst(t *testing.T) {
	r := newRig(boardtest.New(t, ""))
	task := func(id string, after ...string) tasks.WriteParams {
		return tasks.WriteParams{ID: id, Title: id, After: after}
	}
	r.write(task("a"), task("b"), task("lone"), task("long"), task("long2", "long"),
		task("next", "a"), task("last", "next"), task("leaf", "a"), task("joint", "a", "b"), task("end", "joint"))
	r.take("a")
	r.take("b")
	r.do(func(tx *board.Tx) error {
		got := []int{tasks.Ahead(tx, nil)("lone"), tasks.Ahead(tx, []string{"a"})("lone"), tasks.Ahead(tx, []string{"a", "b"})("lone"), tasks.Ahead(tx, []string{"a", "b"})("long")}
		if want := []int{0, 1, 2, 0}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

func TestAnImportDropsNoMail(t *testing.T) {
	boardtest.Each(t, func(s boardtest.Site) {
		r := newRig(s)
		r.Deposit(r.session, signals.DepositParams{Zone: signals.MailZone + "b", Signal: "note", Amount: 1, Note: "hello"})
		r.do(func(tx *board.Tx) error {
			for range 200_000 { // as far as the largest import moves the cursor
				tx.Next()
			}
			return nil
		})
		r.load(1, func(int, *tasks.Task) {})
		r.do(func(tx *board.Tx) error {
			if mail := signals.TakeMail(tx, []string{"b"}, 100); len(mail) != 1 {
				s.Errorf("got %v", mail)
			}
			return nil
		})
	})
}

// A writer keeps all others waiting, so none may take a round trip for each task.
func TestRoundTripsDoNotGrowWithTheTasks(t *testing.T) {
	t.Parallel()
	s := boardtest.New(t, storetest.URL(t))
	network := storetest.NewNetwork(t, s.URL)
	r := newRig(boardtest.Site{TB: t, Dir: s.Dir, URL: network.URL})
	r.write(tasks.WriteParams{ID: "first", Title: "t"})
	within := func(most int, what string, call func()) {
		if trips := network.RoundTrips(call); trips > most {
			t.Errorf("%s took %d round trips", what, trips)
		}
	}
	const n = 600
	within(n/5, "an import", func() {
		r.load(n, func(i int, t *tasks.Task) {
			if t.Zones = []string{fmt.Sprint("src/", i)}; i%2 == 1 {
				t.After = []string{"first"}
			}
		})
	})
	within(n/5, "a task that many wait for", func() { r.write(tasks.WriteParams{ID: "first", Status: tasks.Done}) })
	s.Claim(s.Open("b"), "src", time.Hour)
	within(n/20, "passing over a claimed folder", func() {
		if got := r.take(""); got.Granted {
			t.Errorf("got %+v", got)
		}
	})
}
