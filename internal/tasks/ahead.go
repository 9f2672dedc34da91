package tasks

import (
	"cmp"
	"slices"

	"castellan/internal/board"
	"castellan/internal/store"
)

// Ahead looks past the end of some taken tasks. It returns a count, for a ready task,
// of the tasks that their end would make ready and that would be handed out before it.
func Ahead(tx *board.Tx, ending []string) func(ready string) int {
	afterwards := func(id string) (store.Task, bool) {
		if slices.Contains(ending, id) {
			return store.Task{Status: Done}, true
		}
		return tx.Task(id)
	}
	freed := map[string]store.Task{}
	for _, id := range ending {
		for _, t := range tx.TasksAfter(id) {
			if t.Status == Waiting && unheld(t, afterwards) == Ready {
				freed[t.ID] = t
			}
		}
	}
	return func(ready string) (n int) {
		for _, t := range freed {
			r, _ := tx.Task(ready)
			if cmp.Or(cmp.Compare(t.Priority, r.Priority), cmp.Compare(r.Pressure, t.Pressure), cmp.Compare(r.Chain, t.Chain)) < 0 {
				n++
			}
		}
		return n
	}
}
