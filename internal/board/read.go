package board

import (
	"cmp"
	"context"
	"time"

	"castellan/field"
	"castellan/internal/store"
	"castellan/internal/text"
)

// What a read shows when it is given no limit.
const (
	defaultCells  = 20
	defaultClaims = 10
	shortNote     = 160
)

// A Cell is a cell as replies show it.
type Cell struct {
	Zone     string   `json:"zone"`
	Signal   string   `json:"signal"`
	Strength float64  `json:"strength"`
	Deposits int      `json:"deposits"`
	Agents   []string `json:"agents" jsonschema:"those who count toward a quorum, latest first"`
	Note     string   `json:"note,omitzero" jsonschema:"the latest one"`
}

func showCell(c field.Cell, now time.Time) Cell {
	return Cell{c.Zone, c.Signal, field.Round(c.StrengthAt(now)), c.Deposits, c.Agents(now), c.Note}
}

func showCells(cells []field.Cell, now time.Time) []Cell {
	shown := make([]Cell, len(cells))
	for i, c := range cells {
		shown[i] = showCell(c, now)
	}
	return shown
}

// shorten fits cells into room. The fewer they are, the more of each note is kept.
func shorten(cells []Cell, room int) []Cell {
	for i := range cells {
		cells[i].Agents, _ = fit(cells[i].Agents, room/4)
		cells[i].Note = clip(cells[i].Note, max(shortNote, room/2/len(cells)))
	}
	cells, _ = fit(cells, room)
	if len(cells) == 1 && size(&cells[0]) > room { // its names are long
		cells[0].Agents, cells[0].Note = cells[0].Agents[:min(len(cells[0].Agents), 1)], clip(cells[0].Note, shortNote)
	}
	return within(cells, replyBytes)
}

// clip cuts s to about this many bytes of a reply, where one character can take seven.
func clip(s string, room int) string {
	const quotes = 5
	s = text.Clip(s, room)
	for need := size(s) - quotes; need > room; need = size(s) - quotes {
		s = text.Clip(s, len(s)*room/need)
	}
	return s
}

// within drops the item that fit has kept, if even that is too large.
func within[T any](items []T, room int) []T {
	if len(items) == 1 && size(&items[0]) > room {
		return nil
	}
	return items
}

// A Reading is the field as one read finds it.
type Reading struct {
	Cells         []Cell  `json:"cells" jsonschema:"strongest first"`
	Claims        []Claim `json:"claims"`
	Omitted       int     `json:"omitted" jsonschema:"cells left out; a larger limit returns more"`
	ClaimsOmitted int     `json:"claims_omitted,omitzero"`
	Cursor        int64   `json:"cursor" jsonschema:"pass as since, to see only what changes after this read"`
}

// Read returns the cells that f picks, and the claims on its zone.
// With no limit the reply is kept small.
func (b *Board) Read(ctx context.Context, f Filter, limit int) (r Reading, err error) {
	err = b.do(ctx, store.Read, func(t *txn) error {
		if err := f.check(t); err != nil {
			return err
		}
		cells, total := t.cells(f, 0, cmp.Or(limit, defaultCells))
		claims, claimed := t.claimsIn(f.Scope, cmp.Or(limit, defaultClaims))
		r = Reading{Cells: showCells(cells, t.Now), Claims: t.showClaims(claims), Cursor: t.Seq}
		if limit == 0 {
			_, left := fit(r.Claims, replyBytes/3)
			r.Cells = shorten(r.Cells, replyBytes*2/3+max(left, 0))
			left = replyBytes - size(r.Cells)
			r.Claims, _ = fit(r.Claims, left)
			r.Claims = within(r.Claims, left)
		}
		r.Omitted, r.ClaimsOmitted = max(total-len(r.Cells), 0), claimed-len(r.Claims)
		return nil
	})
	return r, err
}
