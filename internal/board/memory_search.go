package board

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"castellan/field"
	"castellan/internal/fault"
	"castellan/internal/store"
	"castellan/internal/text"
	"castellan/search"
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

// A Question picks notes. The zero Question asks for the newest.
type Question struct {
	Query string      // words to rank by; with none, the newest come first
	Key   string      // that one note, whole, whatever else is asked
	Scope field.Scope // only notes whose zone overlaps this, or that cite a file in it
	Limit int         // with none, the reply is kept small
}

// A NoteHit is a note as replies show it.
type NoteHit struct {
	Key     string    `json:"key"`
	Text    string    `json:"text"`
	Cut     bool      `json:"cut,omitzero" jsonschema:"there is more text: ask by key"`
	Version int       `json:"version"`
	Stale   bool      `json:"stale" jsonschema:"a cited file has changed since the note was written"`
	Zone    string    `json:"zone,omitzero"`
	Tags    []string  `json:"tags,omitempty"`
	Files   []string  `json:"files,omitempty" jsonschema:"only when asked by key"`
	Changed []string  `json:"changed,omitempty" jsonschema:"the files that make it stale; only when asked by key"`
	Agent   string    `json:"agent"`
	At      time.Time `json:"at"`

	score float64
}

// Recalled is the answer to a Question.
type Recalled struct {
	Hits    []NoteHit `json:"hits" jsonschema:"best first"`
	Omitted int       `json:"omitted" jsonschema:"notes left out; a larger limit returns more"`
}

// Recall returns the notes that q picks.
func (b *Board) Recall(ctx context.Context, q Question) (r Recalled, err error) {
	if q.Key != "" {
		return b.recallKey(ctx, q.Key)
	}
	limit, total := cmp.Or(q.Limit, defaultHits), 0
	err = b.do(ctx, store.Read, func(t *txn) (err error) {
		// Candidates come best first, so none that follows the last of limit fresh ones can displace it.
		fresh := 0
		total, err = t.candidates(q, limit, func(c search.Hit) bool {
			n, _ := t.NoteByID(c.Doc)
			hit := b.showNote(n)
			hit.Files, hit.Changed, hit.score = nil, nil, c.Score
			if hit.Stale {
				hit.score *= staleWeight
			} else {
				fresh++
			}
			r.Hits = append(r.Hits, hit)
			return fresh < limit && len(r.Hits)-limit < maxStale
		})
		return err
	})
	slices.SortStableFunc(r.Hits, func(x, y NoteHit) int { return cmp.Or(cmp.Compare(y.score, x.score), y.At.Compare(x.At)) })
	r.Hits = r.Hits[:min(limit, len(r.Hits))]
	for i := range r.Hits {
		r.Hits[i].clip(max(shortText, replyBytes/2/len(r.Hits)))
	}
	if q.Limit == 0 {
		r.Hits = fitHits(r.Hits)
	}
	r.Omitted = total - len(r.Hits)
	return r, err
}

func (b *Board) recallKey(ctx context.Context, key string) (r Recalled, err error) {
	if key, err = field.CleanName(key); err != nil {
		return r, fault.Invalid("key: %v", err)
	}
	var n store.Note
	err = b.do(ctx, store.Read, func(t *txn) error {
		n, _ = t.Note(key)
		return nil
	})
	if exists(n) {
		r.Hits = []NoteHit{b.showNote(n)}
	}
	return r, err
}

// candidates yields the notes that q picks, best first, and returns how many there are.
func (t *txn) candidates(q Question, limit int, yield func(search.Hit) bool) (int, error) {
	filtered := q.Scope.Base != "" && q.Scope.String() != field.Top
	var ids []int
	if filtered {
		ids = t.notesIn(q.Scope)
	}
	total, ranked := len(ids), strings.TrimSpace(q.Query) != ""
	if ranked || !filtered {
		index, err := t.noteIndex()
		if err != nil {
			return 0, err
		}
		if ranked {
			var keep func(int) bool
			if filtered {
				slices.Sort(ids)
				keep = func(id int) bool { _, found := slices.BinarySearch(ids, id); return found }
			}
			return index.Search(q.Query, keep, yield), nil
		}
		total = index.Len()
		ids = t.NewestNotes(min(limit, total) + maxStale)
	}
	for _, id := range ids {
		if !yield(search.Hit{Doc: id, Score: 1}) {
			break
		}
	}
	return total, nil
}

// notesIn returns the ids of the notes that concern scope, newest first.
func (t *txn) notesIn(scope field.Scope) []int {
	zones := slices.DeleteFunc(t.NotesNear(scope.Base), func(z store.NoteZone) bool { return !scope.Overlaps(z.Scope) })
	slices.SortFunc(zones, func(x, y store.NoteZone) int { return cmp.Or(cmp.Compare(y.At, x.At), y.ID-x.ID) })
	ids := make([]int, len(zones))
	for i, z := range zones {
		ids[i] = z.ID
	}
	return slices.Compact(ids)
}

func (b *Board) showNote(n store.Note) NoteHit {
	hit := NoteHit{Key: n.Key, Text: n.Text, Version: n.Version, Zone: n.Zone, Tags: n.Tags,
		Agent: n.Agent, At: n.At, Changed: b.changed(n.Files)}
	hit.Stale = len(hit.Changed) > 0
	for _, c := range n.Files {
		hit.Files = append(hit.Files, c.Path)
	}
	return hit
}

func (h *NoteHit) clip(limit int) {
	if len(h.Text) > limit {
		h.Text, h.Cut = text.Clip(h.Text, limit), true
	}
}

// fitHits keeps the hits that a default reply has room for. The best one always
// stays, so it gives up text until it fits, however much JSON has to escape.
func fitHits(hits []NoteHit) []NoteHit {
	for {
		kept, left := fit(hits, replyBytes)
		if left >= 0 || len(hits[0].Text) < 16 {
			return kept
		}
		hits[0].clip(len(hits[0].Text) / 2)
	}
}
