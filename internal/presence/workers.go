package presence

import "castellan/internal/board"

// KilledWorkers returns the workers that are still listed, though their run has been killed.
func KilledWorkers(tx *board.Tx) (names []string) {
	for _, a := range heardLately(tx) {
		if a.Holder != "" && a.State != Unknown && !tx.Alive(a.Holder) { // only Start gives a state and a holder together
			names = append(names, a.Name)
		}
	}
	return names
}
