package board

import (
	"context"
	"encoding/hex"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/fault"
	"castellan/internal/store"
)

// notePage is how many notes are held in memory at once while all are read.
const notePage = 256

// NoteHistory returns every version of one note, oldest first.
func (b *Board) NoteHistory(ctx context.Context, key string) (versions []store.Note, err error) {
	if key, err = field.CleanName(key); err != nil {
		return nil, fault.Invalid("key: %v", err)
	}
	err = b.readNotes(ctx, func(t *txn) error {
		latest, ok := t.Note(key)
		if !ok {
			return fault.New(fault.NotFound, "there has never been a note %q", key).WithHint("Search memory for its key.")
		}
		versions = append(t.EarlierNotes(latest.ID, 0, latest.Version), latest)
		return nil
	})
	return versions, err
}

// ExportNotes yields every version of every note as of one moment, by key and then oldest first.
func (b *Board) ExportNotes(ctx context.Context, yield func(store.Note) error) error {
	return b.readNotes(ctx, func(t *txn) error {
		for page := t.NotesAfter("", notePage); len(page) > 0; page = t.NotesAfter(page[len(page)-1].Key, notePage) {
			for _, latest := range page {
				if err := t.versions(latest, yield); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// readNotes is a read that fails where there is no workspace: an empty export would pass for a backup.
func (b *Board) readNotes(ctx context.Context, f func(*txn) error) error {
	if _, err := b.shared(ctx); err != nil {
		return err
	}
	return b.do(ctx, store.Read, f)
}

func (t *txn) versions(latest store.Note, yield func(store.Note) error) error {
	for after := 0; after < latest.Version; {
		var page []store.Note
		if after < latest.Version-1 {
			page = t.EarlierNotes(latest.ID, after, notePage)
		}
		if len(page) < notePage {
			page = append(page, latest)
		}
		for _, n := range page {
			if err := yield(n); err != nil {
				return err
			}
			after = n.Version
		}
	}
	return nil
}

// Imported counts what became of the versions in an import.
type Imported struct {
	Added     int      `json:"added"`
	Present   int      `json:"present"`
	Conflicts []string `json:"conflicts"` // keys that were left as they are
}

// ImportNotes adds versions, as ExportNotes gives them, in one transaction. One that is already
// there is passed over. A key whose history here differs fails the whole import, unless it is to be skipped.
func (b *Board) ImportNotes(ctx context.Context, notes []store.Note, skipConflicts bool) (r Imported, err error) {
	if _, err := b.shared(ctx); err != nil {
		return r, err
	}
	err = b.do(ctx, store.Durable, func(t *txn) error {
		skipped := map[string]bool{}
		for i, n := range notes {
			old, _ := t.Note(n.Key)
			switch {
			case skipped[n.Key]:
			case n.Version == old.Version+1 || old.Version == 0:
				if n.At.IsZero() {
					n.At = t.Now
				}
				b.putNote(t, old, n)
				r.Added++
			case t.hasVersion(old, n):
				r.Present++
			case skipConflicts:
				skipped[n.Key] = true
				r.Conflicts = append(r.Conflicts, n.Key)
			default:
				return fault.New(fault.VersionConflict, "version %d of the note %q does not fit its history here", n.Version, n.Key).
					WithHint("Nothing was imported. With --skip-conflicts such notes stay as they are.")
			}
			if i%4096 == 4095 { // large merges are cheaper, but are made in memory
				if err := t.mergeNotes(mergeBytes); err != nil {
					return err
				}
			}
		}
		return t.mergeNotes(mergeBytes)
	})
	return r, err
}

// CleanImport makes a note that was read from a file fit for ImportNotes.
// One that a person wrote needs only a key and a text.
func (b *Board) CleanImport(n *store.Note) (err error) {
	if err := b.cleanNote(n); err != nil {
		return err
	}
	if n.Agent != "" {
		if n.Agent, err = field.CleanName(n.Agent); err != nil {
			return fault.Invalid("agent: %v", err)
		}
	}
	for _, c := range n.Files {
		if sum, err := hex.DecodeString(c.SHA256); err != nil || len(sum) != 0 && len(sum) != 32 {
			return fault.Invalid("files: %s: expected a sha256 of 64 hex digits", c.Path)
		}
	}
	switch {
	case n.Version < 0 || n.Version > 1<<30:
		return fault.Invalid("version: expected 1 to %d, got %d", 1<<30, n.Version)
	case !n.At.IsZero() && !n.At.Equal(time.Unix(0, n.At.UnixNano())):
		return fault.Invalid("at: %s is out of range", n.At.Format(time.RFC3339))
	case n.Deleted && (n.Text != "" || n.Zone != "" || len(n.Tags)+len(n.Files) > 0):
		return fault.Invalid("a deletion has no text, zone, tags or files")
	case n.Version == 0:
		n.Version = 1
		_, err = b.cite(n.Files)
	}
	return err
}

// hasVersion reports whether the history that ends with latest has a version that says what n does.
func (t *txn) hasVersion(latest, n store.Note) bool {
	have := latest
	if n.Version < latest.Version {
		for _, earlier := range t.EarlierNotes(latest.ID, n.Version-1, 1) {
			have = earlier
		}
	}
	return have.Version == n.Version && have.Text == n.Text && have.Zone == n.Zone && slices.Equal(have.Tags, n.Tags) &&
		slices.EqualFunc(have.Files, n.Files, func(x, y store.Citation) bool { return x.Path == y.Path })
}
