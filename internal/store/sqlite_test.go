package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestADamagedFileIsReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func([]byte) []byte{
		"emptied":   func([]byte) []byte { return []byte{} },
		"replaced":  func([]byte) []byte { return bytes.Repeat([]byte("not a database\n"), 500) },
		"cut short": func(data []byte) []byte { return data[:len(data)/2] },
		"overwritten": func(data []byte) []byte {
			return append(data[:len(data)/2], bytes.Repeat([]byte{0xAB}, len(data)/2)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "")
			db, path := s.open(), filepath.Join(s.name, "store.db")
			fill(s, db)
			s.must(db.Close())
			data, err := os.ReadFile(path)
			s.must(err)
			data = damage(data)
			s.must(os.WriteFile(path, data, 0o600))
			_, err = s.try()
			s.unavailable(err, "damaged")
			if after, _ := os.ReadFile(path); !bytes.Equal(after, data) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestARemovedFileTakesNoWrites(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	db := s.open()
	if err := os.Remove(filepath.Join(s.name, "store.db")); err != nil {
		t.Skip("this system does not remove open files")
	}
	if err := db.Do(s.Context(), Write, deposit); !errors.Is(err, ErrRemoved) {
		t.Errorf("got %v, want ErrRemoved", err)
	}
}

func TestANewStoreSharesNothingWithARemovedOneThatIsOpen(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	old := s.open()
	fill(s, old)
	if err := os.Remove(filepath.Join(s.name, "store.db")); err != nil {
		t.Skip("this system does not remove open files")
	}
	db := s.open()
	s.must(db.Do(s.Context(), Write, deposit))
	s.must(old.Close())
	s.must(db.Do(s.Context(), Durable, deposit))
	s.equal(s.deposits(s.open()), []int64{1, 2})
}

func TestARemovedLogTakesNothingDurable(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	db := s.open()
	s.must(db.Do(s.Context(), Durable, deposit))
	if err := os.Remove(filepath.Join(s.name, "store.db-wal")); err != nil {
		t.Skip("this system does not remove open files")
	}
	if err := db.Do(s.Context(), Durable, deposit); !errors.Is(err, ErrRemoved) {
		t.Errorf("got %v, want ErrRemoved", err)
	}
	s.must(db.Close())
	s.equal(s.deposits(s.open()), []int64{1})
}

func TestAHolderWhoseBeaconWasDeletedGetsAnother(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	db := s.open()
	first := s.hold(db)
	s.equal(s.hold(db), first)
	if err := os.RemoveAll(filepath.Join(s.name, "holders")); err != nil {
		t.Skip("this system does not remove open files")
	}
	s.do(s.open(), Read, func(tx *Tx) { s.equal(tx.Alive(s.hold(db)), true) })
}

func TestARemovedBellIsNotWaitedOn(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	db := s.open()
	changed, err := db.Changed(s.Context())
	s.must(err)
	if err := os.Remove(filepath.Join(s.name, "bell")); err != nil {
		t.Skip("this system does not remove open files")
	}
	s.fires(changed)
	if _, err := db.Changed(s.Context()); !errors.Is(err, ErrRemoved) {
		t.Errorf("got %v, want ErrRemoved", err)
	}
}

func TestAVacuumedCopyOpens(t *testing.T) {
	t.Parallel()
	s, copied := newSite(t, ""), newSite(t, "")
	db := s.open()
	s.must(db.Do(s.Context(), Write, deposit))
	s.must(db.backend.(*sqlite).exec(`VACUUM INTO ?1`, []any{filepath.Join(copied.name, "store.db")}, nil))
	db = copied.open()
	s.must(db.Do(s.Context(), Durable, deposit))
	s.equal(copied.deposits(db), []int64{1, 2})
}
