package memory

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/fault"
	"castellan/internal/reply"
	"castellan/internal/store"
	"castellan/search"
	"castellan/trace"
)

const (
	defaultHits = 8
	// shortText is how much of its text a hit keeps in a full list.
	shortText = 300
	// staleWeight scales the score of a note whose files have changed.
	staleWeight = 0.5
	// maxStale is how many stale notes a search passes over in looking for fresh ones.
	maxStale = 100
)

// SearchParams pick notes. The zero value asks for the newest.
type SearchParams struct {
	Query string      // words to rank by; with none, the newest come first
	Key   string      // that one note, whole, whatever else is asked
	Scope field.Scope // only notes whose zone overlaps this, or that cite a file in it
	Limit int         // with none, the reply is kept small
}

// A Hit is a note as replies show it.
type Hit struct {
	ID      int       `json:"-"`
	Key     string    `json:"key"`
	Text    string    `json:"text"`
	Cut     bool      `json:"cut,omitzero" jsonschema:"there is more text: ask by key"`
	Version int       `json:"version"`
	Stale   bool      `json:"stale" jsonschema:"a cited file has changed since the note was written"`
	Pinned  bool      `json:"pinned,omitzero"`
	Zone    string    `json:"zone,omitzero"`
	Tags    []string  `json:"tags,omitempty"`
	Files   []string  `json:"files,omitempty" jsonschema:"only when asked by key"`
	Changed []string  `json:"changed,omitempty" jsonschema:"the files that make it stale; only when asked by key"`
	Agent   string    `json:"agent"`
	At      time.Time `json:"at"`

	score float64
}

// SearchResult is the answer to a search.
type SearchResult struct {
	Hits    []Hit    `json:"hits" jsonschema:"best first"`
	Others  []string `json:"others,omitempty" jsonschema:"further notes as KEY: first words, matching or not; get one by key if its meaning fits"`
	Omitted int      `json:"omitted" jsonschema:"notes left out; a larger limit returns more"`
}

// Search returns the notes that p picks.
func Search(ctx context.Context, s board.Session, p SearchParams) (r SearchResult, err error) {
	if p.Key != "" {
		return searchKey(ctx, s, p.Key)
	}
	err = readIndexed(ctx, s, func(tx *board.Tx, index *search.Stored) error {
		from := selectNotes(tx, index, p.Scope)
		var further []int
		r, further = find(tx, index, from, p)
		matched := len(r.Hits) + r.Omitted
		r.fillOthers(tx, index, from, further, p.Limit == 0 && p.Query != "")
		r.Omitted = matched - len(r.Hits)
		return nil
	})
	return r, err
}

// find returns the hits, and the ids of some further notes that match.
func find(tx *board.Tx, index *search.Stored, from selection, p SearchParams) (r SearchResult, further []int) {
	limit := cmp.Or(p.Limit, defaultHits)
	found, total := candidates(tx, index, from, p.Query, limit)
	// Candidates come best first, so none that follows the last of limit fresh ones can displace it.
	for fresh := 0; fresh < limit && len(found) > 0; {
		page := found[:min(limit-fresh, len(found))]
		found = found[len(page):]
		scores := map[int]float64{}
		for _, c := range page {
			scores[c.Doc] = c.Score
		}
		for _, hit := range ByID(tx, ids(page)...) {
			if hit.Files, hit.Changed, hit.score = nil, nil, scores[hit.ID]; hit.Stale {
				hit.score *= staleWeight
			} else {
				fresh++
			}
			r.Hits = append(r.Hits, hit)
		}
	}
	slices.SortStableFunc(r.Hits, func(x, y Hit) int { return cmp.Or(cmp.Compare(y.score, x.score), y.At.Compare(x.At)) })
	for _, hit := range r.Hits {
		further = append(further, hit.ID)
	}
	r.Hits = r.Hits[:min(limit, len(r.Hits))]
	for i := range r.Hits {
		r.Hits[i].excerpt(max(shortText, reply.Room/2/len(r.Hits)))
	}
	if p.Limit == 0 {
		r.Hits = fitHits(r.Hits)
	}
	r.Omitted = total - len(r.Hits)
	return r, append(further[len(r.Hits):], ids(found)...)
}

func ids(found []search.Hit) []int {
	ids := make([]int, len(found))
	for i, c := range found {
		ids[i] = c.Doc
	}
	return ids
}

func searchKey(ctx context.Context, s board.Session, key string) (r SearchResult, err error) {
	if key, err = field.CleanName(key); err != nil {
		return r, fault.Invalid("key: %v", err)
	}
	var n store.Note
	err = s.Read(ctx, func(tx *board.Tx) error {
		n, _ = tx.Note(key)
		return nil
	})
	if exists(n) {
		r.Hits = []Hit{show(s, n)}
	}
	return r, err
}

// candidates returns enough of the best notes for limit hits, and how many there are in all.
func candidates(tx *board.Tx, index *search.Stored, from selection, query string, limit int) (best []search.Hit, total int) {
	if strings.TrimSpace(query) == "" {
		for _, id := range from.newest(tx, limit+maxStale) {
			best = append(best, search.Hit{Doc: id, Score: 1})
		}
		return best, from.size
	}
	return index.Search(query, limit+maxStale, from.keep())
}

// ByID returns notes whole, in the same order, but for those that have been deleted.
func ByID(tx *board.Tx, ids ...int) (hits []Hit) {
	for _, n := range tx.NotesByID(ids) {
		hits = append(hits, show(tx.Session, n))
	}
	return hits
}

func show(s board.Session, n store.Note) Hit {
	hit := Hit{ID: n.ID, Pinned: n.Pinned, Key: n.Key, Text: n.Text, Version: n.Version, Zone: n.Zone, Tags: n.Tags,
		Agent: n.Agent, At: n.At, Changed: changed(s, n)}
	hit.Stale = len(hit.Changed) > 0
	for _, c := range n.Files {
		hit.Files = append(hit.Files, c.Path)
	}
	return hit
}

// excerpt shortens a hit's text, and masks its secrets. Only a note that is asked for by key comes whole.
func (h *Hit) excerpt(limit int) {
	if shown := trace.Excerpt(h.Text, limit); shown != h.Text {
		h.Text, h.Cut = shown, true
	}
}

// fitHits keeps the hits that a default reply has room for. The best one always
// stays, so it gives up text until it fits, however much JSON has to escape.
func fitHits(hits []Hit) []Hit {
	for {
		kept, left := reply.Fit(hits, reply.Room)
		if left >= 0 || len(hits[0].Text) < 16 {
			return kept
		}
		hits[0].excerpt(len(hits[0].Text) / 2)
	}
}
