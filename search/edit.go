package search

import (
	"encoding/binary"
	"errors"
	"strings"
)

// errDamaged reports stored bytes that this package did not write.
var errDamaged = errors.New("the search index is damaged")

// An edit is what one change of one document does to an index: a list of terms, and a posting for each.
// A posting with no frequency takes the document out of its term.
type edit struct {
	block    int
	delta    stats
	terms    vocabulary
	postings []byte
}

// Edit encodes the change of document number doc from before to after, for a Storage to keep.
// Either is nil where the document does not exist.
func Edit(doc int, before, after *Doc) []byte {
	var (
		a        analyser
		delta    stats
		terms    []string
		postings []byte
	)
	if before != nil {
		delta.add(a.analyse(*before), -1)
		for _, t := range a.found {
			terms = append(terms, t.name)
			postings = newPosting(doc, 0, 0, 0).appendTo(postings)
		}
	}
	if after != nil {
		length := a.analyse(*after)
		delta.add(length, 1)
		for _, t := range a.found {
			postings = t.appendPostings(postings, doc, length)
			for len(terms) < len(postings)/postingSize {
				terms = append(terms, t.name)
			}
		}
	}
	data := binary.LittleEndian.AppendUint32(nil, uint32(doc/blockDocs))
	data = binary.LittleEndian.AppendUint32(data, uint32(len(postings)))
	data = append(delta.appendTo(data), postings...)
	return append(data, newVocabulary(terms)...)
}

func readEdit(data []byte) (edit, error) {
	const header = 8 + statsSize
	if len(data) < header {
		return edit{}, errDamaged
	}
	end := header + int(binary.LittleEndian.Uint32(data[4:]))
	if end >= len(data) || data[end] != '\n' || data[len(data)-1] != '\n' {
		return edit{}, errDamaged
	}
	e := edit{
		block:    int(binary.LittleEndian.Uint32(data)),
		delta:    readStats(data[8:]),
		postings: data[header:end],
		terms:    vocabulary(data[end:]),
	}
	if e.terms.index(len(e.terms)-1)*postingSize != len(e.postings) {
		return edit{}, errDamaged
	}
	return e, nil
}

// posting returns the posting of the edit's i-th term.
func (e *edit) posting(i int) posting { return readPosting(e.postings[i*postingSize:]) }

// apply adds p to a block's data or, if p has no frequency, drops its document.
func apply(data []byte, p posting) []byte {
	if p.freq() > 0 {
		return p.appendTo(data)
	}
	kept := data[:0]
	for ; len(data) >= postingSize; data = data[postingSize:] {
		if old := readPosting(data); old.place() != p.place() {
			kept = old.appendTo(kept)
		}
	}
	return kept
}

// A vocabulary is a list of terms, each between line breaks, so that one scan finds a term or a part of one.
type vocabulary string

func newVocabulary(terms []string) vocabulary {
	if len(terms) == 0 {
		return "\n"
	}
	return vocabulary("\n" + strings.Join(terms, "\n") + "\n")
}

// index returns the position in the list of the term that follows the line break at offset.
func (v vocabulary) index(offset int) int { return strings.Count(string(v[:offset]), "\n") }

// containing returns the terms that contain part.
func (v vocabulary) containing(part string) (terms []string) {
	for rest := string(v); ; {
		i := strings.Index(rest, part)
		if i < 0 {
			return terms
		}
		rest = rest[strings.LastIndexByte(rest[:i], '\n')+1:]
		end := strings.IndexByte(rest, '\n')
		terms, rest = append(terms, rest[:end]), rest[end:]
	}
}
