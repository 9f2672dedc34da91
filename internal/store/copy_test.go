package store

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"castellan/internal/store/storetest"
)

// dump returns everything in a store, a row to a line.
func (s site) dump(db *DB) (lines []string) {
	tables, err := tables(s.Context())
	s.must(err)
	s.do(db, Read, func(tx *Tx) {
		lines = append(lines, fmt.Sprint("state ", tx.Seq, tx.Mutated, tx.Folded))
		for _, t := range tables {
			lines = append(lines, all(tx, func(r row) (string, error) {
				line, err := t.name, r.Scan(t.values...)
				for _, value := range t.values {
					line += fmt.Sprintf(" %#v", reflect.ValueOf(value).Elem().Interface())
				}
				return line, err
			}, `SELECT * FROM `+t.name)...)
		}
	})
	slices.Sort(lines)
	return lines
}

func TestACopyIsWhole(t *testing.T) {
	storetest.Each(t, func(t *testing.T, url string) {
		s := newSite(t, "")
		from := s.open()
		fill(s, from)
		s.do(from, Write, func(tx *Tx) {
			for range 1000 { // more than are held back at once
				s.must(deposit(tx))
			}
		})
		want := s.dump(from)
		for _, url := range []string{url, url, ""} {
			to := newSite(t, url).open()
			rows, err := Copy(s.Context(), from, to)
			s.must(err)
			s.equal(s.dump(to), want)
			for table, count := range rows {
				if count == 0 || !slices.ContainsFunc(want, func(line string) bool { return strings.HasPrefix(line, table+" ") }) {
					t.Errorf("no row of %s was copied: rowTests should leave one", table)
				}
			}
			from = to
		}
	})
}

func TestACopyOverwritesNothing(t *testing.T) {
	each(t, func(s site) {
		from, to := newSite(s.T, s.url).open(), s.open()
		s.must(from.Do(s.Context(), Write, deposit))
		s.do(to, Write, func(tx *Tx) { tx.PutNote(Note{Key: "kept"}, false, nil) })
		want := s.dump(to)
		for _, source := range []*DB{from, s.open()} {
			if _, err := Copy(s.Context(), source, to); !errors.Is(err, ErrNotEmpty) {
				s.Errorf("got %v, want a refusal", err)
			}
		}
		s.equal(s.dump(to), want)
	})
}
