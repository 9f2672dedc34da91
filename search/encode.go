package search

import (
	"encoding/binary"
	"hash/crc32"
	"strings"
)

// Encode returns the index as bytes, from which Decode restores it far sooner than New could.
// They are the statistics, the vocabulary, each term's blocks in its order, and a checksum.
func (ix *Index) Encode() []byte {
	data := ix.stats.appendTo(nil)
	number := func(n int) { data = binary.AppendUvarint(data, uint64(n)) }
	number(len(ix.vocabulary))
	data = append(data, ix.vocabulary...)
	for name := range strings.FieldsFuncSeq(string(ix.vocabulary), isLineBreak) {
		blocks := ix.postings(name)
		number(len(blocks))
		for _, b := range blocks {
			number(b.Number)
			number(len(b.Data))
			data = append(data, b.Data...)
		}
	}
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// Decode returns the index of docs that data encodes, or nil if data is missing or damaged.
func Decode(docs []Doc, data []byte) *Index {
	end := len(data) - crc32.Size
	if end < statsSize || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil
	}
	ix := &Index{stats: readStats(data), known: known(docs)}
	data = data[statsSize:]
	take := func(n int) (taken []byte) {
		taken, data = data[:n:n], data[n:]
		return taken
	}
	number := func() int {
		n, size := binary.Uvarint(data)
		take(size)
		return int(n)
	}
	ix.vocabulary = vocabulary(take(number()))
	terms := make([]term, ix.vocabulary.index(len(ix.vocabulary)-1))
	ix.terms = make(map[string]*term, len(terms))
	for name := range strings.FieldsFuncSeq(string(ix.vocabulary), isLineBreak) {
		t := &terms[len(ix.terms)]
		ix.terms[name], t.blocks = t, make([]Block, number())
		for i := range t.blocks {
			t.blocks[i] = Block{Number: number(), Data: take(number())}
		}
	}
	return ix
}

func isLineBreak(r rune) bool { return r == '\n' }
