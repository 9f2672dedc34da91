package episode

import (
	"bytes"
	"compress/flate"
	"errors"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Series is a JSON array that no budget bounds, such as a run's deposits. Its
// entries are much alike, so they are kept compressed, at a few bytes each.
type Series[T any] struct {
	length int
	packed *bytes.Buffer
	packer *flate.Writer
}

// Len returns the number of entries.
func (s Series[T]) Len() int { return s.length }

func (s *Series[T]) add(entry T) {
	if s.packer == nil {
		s.packed = new(bytes.Buffer)
		s.packer, _ = flate.NewWriter(s.packed, flate.BestSpeed) // which is a valid level
	}
	// Entries come from JSON, and go to memory, so neither step can fail.
	_ = json.MarshalWrite(s.packer, &entry)
	s.length++
}

// All yields the entries in order.
func (s Series[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		if s.length == 0 {
			return
		}
		_ = s.packer.Flush()
		entries := jsontext.NewDecoder(flate.NewReader(bytes.NewReader(s.packed.Bytes())))
		for range s.length {
			var entry T
			if json.UnmarshalDecode(entries, &entry) != nil || !yield(entry) {
				return
			}
		}
	}
}

// MarshalJSONTo writes the array, an entry at a time.
func (s Series[T]) MarshalJSONTo(out *jsontext.Encoder) error {
	if err := out.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for entry := range s.All() {
		if err := json.MarshalEncode(out, &entry); err != nil {
			return err
		}
	}
	return out.WriteToken(jsontext.EndArray)
}

// UnmarshalJSONFrom reads the array, an entry at a time.
func (s *Series[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if open, err := in.ReadToken(); err != nil || open.Kind() != '[' {
		return errors.Join(errors.New("expected an array"), err)
	}
	for in.PeekKind() != ']' {
		var entry T
		if err := json.UnmarshalDecode(in, &entry); err != nil {
			return err
		}
		s.add(entry)
	}
	_, err := in.ReadToken()
	return err
}
