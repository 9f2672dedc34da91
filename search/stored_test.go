package search

import (
	"errors"
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// shelf is a Merger in memory.
type shelf struct {
	edits  [][]byte
	blocks map[string]map[int][]byte
}

func (s *shelf) Edits() ([][]byte, error) { return s.edits, nil }
func (s *shelf) DropEdits() error         { s.edits = nil; return nil }

func (s *shelf) Block(term string, number int) ([]byte, error) {
	return slices.Clone(s.blocks[term][number]), nil
}

func (s *shelf) Blocks(term string) (blocks []Block, _ error) {
	for number, data := range s.blocks[term] {
		blocks = append(blocks, Block{number, slices.Clone(data)})
	}
	return blocks, nil
}

func (s *shelf) Terms(prefix string, _ int) ([]string, error) {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.blocks)), func(term string) bool {
		return !strings.HasPrefix(term, prefix) || len(s.blocks[term]) == 0
	}), nil
}

func (s *shelf) PutBlock(term string, b Block) error {
	if s.blocks[term] == nil {
		s.blocks[term] = map[int][]byte{}
	}
	if s.blocks[term][b.Number] = b.Data; len(b.Data) == 0 {
		delete(s.blocks[term], b.Number)
	}
	return nil
}

// After any writes, deletions and merges, a stored index ranks as one built from scratch does.
func TestStoredMatchesIndex(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	vocabulary := []string{"claim", "claims", "zone", "readField", "the", "天气", "气", "dep", "deposit", "!"}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(vocabulary), 0, 5), func(w []string) string { return strings.Join(w, " ") })
	number := rapid.SampledFrom([]int{0, 1, 2, blockDocs - 1, blockDocs, blockDocs + 1, 3 * blockDocs})
	rapid.Check(t, func(t *rapid.T) {
		s := &shelf{blocks: map[string]map[int][]byte{}}
		docs := map[int]*Doc{}
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				n, doc := number.Draw(t, "doc"), &Doc{text.Draw(t, "name"), text.Draw(t, "summary"), text.Draw(t, "body")}
				s.edits = append(s.edits, Edit(n, docs[n], doc))
				docs[n] = doc
			},
			"delete": func(t *rapid.T) {
				n := number.Draw(t, "doc")
				s.edits = append(s.edits, Edit(n, docs[n], nil))
				delete(docs, n)
			},
			"merge": func(t *rapid.T) {
				if err := Merge(s); err != nil {
					t.Fatal(err)
				}
			},
			"": func(t *rapid.T) {
				numbers := slices.Sorted(maps.Keys(docs))
				var list []Doc
				for _, n := range numbers {
					list = append(list, *docs[n])
				}
				query, limit := text.Draw(t, "query"), rapid.IntRange(0, 8).Draw(t, "limit")
				all := New(list).Search(query, len(list), nil)
				for i := range all {
					all[i].Doc = numbers[all[i].Doc]
				}
				got, total, err := Stored(s, query, limit, nil)
				if err != nil || total != len(all) || !slices.Equal(got, all[:min(limit, len(all))]) {
					t.Fatalf("got %v of %d, %v; want the start of %v", got, total, err, all)
				}
			},
		})
	})
}

func TestCutEditIsReported(t *testing.T) {
	whole := Edit(1, nil, &Doc{Name: "a_b", Summary: "c d"})
	for n := range len(whole) {
		if _, _, err := Stored(&shelf{edits: [][]byte{whole[:n]}}, "d", 1, nil); !errors.Is(err, errDamaged) {
			t.Errorf("an edit cut to %d bytes gives %v", n, err)
		}
	}
}
