package search

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Storage keeps an index that changes and outlives the process, so that neither a start nor a write has
// to build one. A write only appends an Edit. Now and then, Merge folds the edits into the terms' blocks.
// The caller gives a consistent view, such as a transaction. Returned bytes belong to this package.
type Storage interface {
	// Edits returns the edits that are not yet merged, oldest first.
	Edits() ([][]byte, error)
	// Blocks returns all of a term's blocks.
	Blocks(term string) ([]Block, error)
	// Terms returns up to limit terms that start with prefix, in order.
	Terms(prefix string, limit int) ([]string, error)
}

// Merger is a Storage that can be written.
type Merger interface {
	Storage
	// Block returns the data of one block, or nil.
	Block(term string, number int) ([]byte, error)
	// PutBlock replaces a block. One with no data is deleted.
	PutBlock(term string, b Block) error
	// DropEdits deletes every edit.
	DropEdits() error
}

// statsTerm is no word's term. Its one block holds the stats of what has been merged.
const statsTerm = ""

// stored is a Storage as a query sees it: the blocks, with the edits applied.
type stored struct {
	storage Storage
	edits   []edit
	stats   stats
	err     error // the first, after which a search finds nothing more
}

func open(storage Storage) (*stored, error) {
	merged, err := storage.Blocks(statsTerm)
	if err != nil {
		return nil, err
	}
	edits, err := storage.Edits()
	if err != nil {
		return nil, err
	}
	s := &stored{storage: storage, edits: make([]edit, len(edits))}
	for _, b := range merged {
		if len(b.Data) != statsSize {
			return nil, errDamaged
		}
		s.stats = readStats(b.Data)
	}
	for i, data := range edits {
		if s.edits[i], err = readEdit(data); err != nil {
			return nil, err
		}
		s.stats.merge(s.edits[i].delta)
	}
	return s, nil
}

// Stored is Index.Search for a Storage. It also returns how many documents match in all.
// A partial word finds only the words that start with it.
func Stored(storage Storage, query string, limit int, keep func(doc int) bool) (hits []Hit, total int, err error) {
	s, err := open(storage)
	if err != nil {
		return nil, 0, err
	}
	r := rank(query, s, s.stats)
	defer r.release()
	if s.err != nil {
		return nil, 0, s.err
	}
	hits, total = r.best(limit, keep)
	return hits, total, nil
}

func (s *stored) postings(term string) (blocks []Block) {
	if s.err == nil {
		blocks, s.err = s.storage.Blocks(term)
	}
	line := "\n" + term + "\n"
	for i := range s.edits {
		e := &s.edits[i]
		for at := 0; ; at += len(line) - 1 {
			skip := strings.Index(string(e.terms[at:]), line)
			if skip < 0 {
				break
			}
			at += skip
			b := slices.IndexFunc(blocks, func(b Block) bool { return b.Number == e.block })
			if b < 0 {
				b, blocks = len(blocks), append(blocks, Block{Number: e.block})
			}
			blocks[b].Data = apply(blocks[b].Data, e.posting(e.terms.index(at)))
		}
	}
	return slices.DeleteFunc(blocks, func(b Block) bool { return len(b.Data) == 0 })
}

func (s *stored) complete(partial string) (terms []string) {
	if s.err == nil {
		terms, s.err = s.storage.Terms(partial, 4*maxCompletions)
	}
	for _, e := range s.edits {
		terms = append(terms, e.terms.containing(partial)...)
	}
	slices.Sort(terms)
	return slices.DeleteFunc(slices.Compact(terms), func(term string) bool { return !strings.HasPrefix(term, partial) })
}

// Merge folds the edits into the blocks, writing each block that they touch once.
func Merge(storage Merger) error {
	s, err := open(storage)
	if err != nil {
		return err
	}
	type address struct {
		term  string
		block int
	}
	changes := map[address][]posting{}
	for _, e := range s.edits {
		i := 0
		for line := range strings.Lines(string(e.terms[1:])) {
			at := address{line[:len(line)-1], e.block}
			changes[at] = append(changes[at], e.posting(i))
			i++
		}
	}
	// In order, so that a database visits each of its pages once.
	for _, at := range slices.SortedFunc(maps.Keys(changes), func(a, b address) int {
		return cmp.Or(strings.Compare(a.term, b.term), a.block-b.block)
	}) {
		data, err := storage.Block(at.term, at.block)
		if err != nil {
			return err
		}
		for _, p := range changes[at] {
			data = apply(data, p)
		}
		if err := storage.PutBlock(at.term, Block{at.block, data}); err != nil {
			return err
		}
	}
	if err := storage.PutBlock(statsTerm, Block{Data: s.stats.appendTo(nil)}); err != nil {
		return err
	}
	return storage.DropEdits()
}
