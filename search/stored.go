package search

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Storage keeps an index that changes and outlives the process, so that neither a start nor a write has
// to build one. A write only appends an Edit. Now and then, Merge folds the edits into the terms' blocks.
//
// It is a transaction: it gives one consistent view, and keeps its own failures for whoever commits it.
// The bytes that it returns belong to this package.
type Storage interface {
	// Edits returns the edits that are not yet merged, oldest first.
	Edits() [][]byte
	// DropEdits deletes every edit.
	DropEdits()
	// Terms returns up to limit terms that start with prefix, in order.
	Terms(prefix string, limit int) []string
	// Blocks returns all of a term's blocks.
	Blocks(term string) []Block
	// Block returns the data of one block, or nil.
	Block(term string, number int) []byte
	// PutBlock replaces a block. One with no data is deleted.
	PutBlock(term string, b Block)
}

// statsTerm is no word's term. Its one block holds the stats of what has been merged.
const statsTerm = ""

// Stored is the index in a Storage: the blocks, with the edits applied.
type Stored struct {
	storage Storage
	edits   []edit
	stats   stats
}

// Open reads the edits in storage. The result is good until storage changes.
func Open(storage Storage) (*Stored, error) {
	s := &Stored{storage: storage}
	if merged := storage.Block(statsTerm, 0); len(merged) == statsSize {
		s.stats = readStats(merged)
	} else if merged != nil {
		return nil, errDamaged
	}
	edits := storage.Edits()
	s.edits = make([]edit, len(edits))
	for i, data := range edits {
		var err error
		if s.edits[i], err = readEdit(data); err != nil {
			return nil, err
		}
		s.stats.merge(s.edits[i].delta)
	}
	return s, nil
}

// Len returns the number of documents.
func (s *Stored) Len() int { return s.stats.docs }

// Search yields the documents that match query and that keep accepts, best first, until yield returns
// false. It returns how many there are in all. keep may be nil. Of equal scores the later document
// comes first, and a partial word finds only the words that start with it.
func (s *Stored) Search(query string, keep func(doc int) bool, yield func(Hit) bool) int {
	// In prose, "the" would make a hit of nearly every document, and cost more than all the other words.
	r := rank(parse(query, s, false), s.stats)
	defer r.release()
	for done, limit := 0, 16; ; done, limit = limit, 16*limit {
		hits, total := r.best(limit, keep, latestFirst)
		for _, hit := range hits[done:] {
			if !yield(hit) {
				return total
			}
		}
		if total <= limit {
			return total
		}
	}
}

func (s *Stored) postings(term string) []Block {
	blocks := s.storage.Blocks(term)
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

func (s *Stored) complete(partial string) []string {
	terms := s.storage.Terms(partial, 4*maxCompletions)
	for _, e := range s.edits {
		terms = append(terms, e.terms.containing(partial)...)
	}
	slices.Sort(terms)
	return slices.DeleteFunc(slices.Compact(terms), func(term string) bool { return !strings.HasPrefix(term, partial) })
}

// Merge folds the edits into the blocks, writing each block that they touch once.
func (s *Stored) Merge() {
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
		data := s.storage.Block(at.term, at.block)
		for _, p := range changes[at] {
			data = apply(data, p)
		}
		s.storage.PutBlock(at.term, Block{at.block, data})
	}
	s.storage.PutBlock(statsTerm, Block{Data: s.stats.appendTo(nil)})
	s.storage.DropEdits()
	s.edits = nil
}
