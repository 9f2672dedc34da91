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
