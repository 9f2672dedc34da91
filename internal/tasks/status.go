package tasks

import (
	"slices"

	"castellan/internal/board"
	"castellan/internal/claims"
	"castellan/internal/signals"
	"castellan/internal/store"
)

// save stores a task, and keeps the field in step: was is the task as it is stored, or the zero Task for a new one.
func save(tx *board.Tx, was, t store.Task) {
	if t.Status != Taken {
		t.Token, t.Stage = 0, ""
	}
	if t.Status == Ready || t.Status == Waiting {
		t.Agent = ""
	}
	t.Digest = digestOf(t)
	moved := !slices.Equal(was.Zones, t.Zones) || noteOf(was) != noteOf(t)
	if was.Status == Ready && (t.Status != Ready || moved) {
		withdraw(tx, was)
	}
	tx.PutTask(t)
	if !slices.Equal(was.After, t.After) {
		tx.PutTaskEdges(t.Seq, was.After, t.After)
	}
	if t.Status == Ready && (was.Status != Ready || moved) {
		offer(tx, t)
	}
}

// together is how many tasks are read from the store at once.
const together = 256

// saveAll is save for many tasks, with few round trips to the store.
func saveAll(tx *board.Tx, edits []*edit) {
	for some := range slices.Chunk(edits, together) {
		var deposits []signals.DepositParams
		for _, e := range some {
			if e.now.Status == Ready {
				deposits = append(deposits, depositsOf(tx, e.now)...)
			}
		}
		signals.Expect(tx, deposits)
		for _, e := range some {
			save(tx, e.was, e.now)
		}
	}
}

// unheld returns the status of an open task that nobody holds. Find returns its prerequisites.
func unheld(t store.Task, find func(id string) (store.Task, bool)) string {
	for _, id := range slices.Backward(t.After) { // the last is the likeliest to be unfinished
		if p, _ := find(id); p.Status != Done {
			return Waiting
		}
	}
	return Ready
}

// reviewDependents follows a change in whether a task is done. Those after it become ready or waiting, unless someone holds them.
func reviewDependents(tx *board.Tx, id string) {
	var edits []*edit
	for _, was := range tx.TasksAfter(id) {
		if t := was; t.Status == Ready || t.Status == Waiting {
			if t.Status = unheld(t, tx.Task); t.Status != was.Status {
				edits = append(edits, &edit{was, t})
			}
		}
	}
	saveAll(tx, edits)
}

// taken returns the tasks that are stored as taken: those whose claims stand, with those claims, and those whose claims have lapsed.
func taken(tx *board.Tx) (held []store.Task, by []store.Claim, abandoned []store.Task) {
	all := tx.TasksIn(Taken, maxListed, 0)
	tokens := make([]int64, len(all))
	for i, t := range all {
		tokens[i] = t.Token
	}
	by = claims.ByToken(tx, tokens...)
	stands := make(map[int64]bool, len(all))
	for _, c := range by {
		stands[c.Token] = true
	}
	for _, t := range all {
		if stands[t.Token] {
			held = append(held, t)
		} else {
			abandoned = append(abandoned, t)
		}
	}
	return held, by, abandoned
}
