package claims

import (
	"cmp"
	"slices"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/reply"
	"castellan/internal/signals"
	"castellan/internal/store"
	"castellan/trace"
)

// A Handoff is what a holder left for the next.
type Handoff struct {
	Zone  string `json:"zone"`
	Agent string `json:"agent"`
	Note  string `json:"note"`
}

// handoffCells returns those that overlap a claim.
func handoffCells(tx *board.Tx, rows []store.Claim) []field.Cell {
	within := field.AnyOverlaps(scopesOf(rows))
	return signals.Where(tx, field.Handoff, func(zone string) bool { return within(field.Scope{Base: zone, File: true}) })
}

// handoffNotes returns all the notes in some cells, latest first.
func handoffNotes(tx *board.Tx, cells []field.Cell) (notes []field.Deposit) {
	for _, cell := range cells {
		notes = append(notes, signals.HandoffNotes(tx, cell)...)
	}
	slices.SortFunc(notes, func(a, b field.Deposit) int { return cmp.Compare(b.Seq, a.Seq) })
	return notes
}

// showHandoffs returns as many of the notes as a grant has room for.
func showHandoffs(notes []field.Deposit) (shown []Handoff) {
	const room = reply.Room * 2 / 3
	for _, d := range notes {
		shown = append(shown, Handoff{d.Zone, d.Agent, trace.Excerpt(d.Note, max(room*3/4/len(notes), reply.Short))})
	}
	shown, _ = reply.Fit(shown, room)
	return shown
}

// spendHandoffs removes the notes that a finished claim was granted with. Those that the grant had no room for go to the next holder.
func spendHandoffs(tx *board.Tx, rows []store.Claim) {
	cells, token := handoffCells(tx, rows), rows[0].Token
	notes := slices.DeleteFunc(handoffNotes(tx, cells), func(d field.Deposit) bool { return d.Seq > token })
	unseen := notes[len(showHandoffs(notes)):]
	removed := map[string]bool{}
	for _, cell := range cells {
		if cell.Seq < token && slices.ContainsFunc(rows, func(c store.Claim) bool { return field.Covers(c.Scope.Base, cell.Zone) }) {
			signals.Remove(tx, cell)
			removed[cell.Zone] = true
		}
	}
	for _, d := range slices.Backward(unseen) {
		if removed[d.Zone] {
			signals.Deposit(tx, signals.DepositParams{Agent: d.Agent, Zone: d.Zone, Signal: field.Handoff, Amount: 1, Note: d.Note})
		}
	}
}
