package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"strings"

	"castellan/field"
)

// A cell's shares lie in its own row, so that a deposit touches one page for
// both. Each is a strength, a time and a cursor of 8 bytes each, little-endian,
// then its agent and checkout, each ended by a zero byte. An empty checkout is
// that of the share before.
const shareNumbers = 3 * 8

func encodeShares(shares []field.Share) []byte {
	data := make([]byte, 0, 64*len(shares))
	checkout := ""
	for _, s := range shares {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(s.Strength))
		data = binary.LittleEndian.AppendUint64(data, uint64(nanos(s.At)))
		data = binary.LittleEndian.AppendUint64(data, uint64(s.Seq))
		data = append(append(data, s.Agent...), 0)
		if s.Checkout != checkout {
			checkout = s.Checkout
			data = append(data, checkout...)
		}
		data = append(data, 0)
	}
	return data
}

func decodeShares(data []byte) (shares []field.Share, _ error) {
	var s field.Share
	for rest := string(data); rest != ""; {
		numbers := data[len(data)-len(rest):]
		agent, names, _ := strings.Cut(rest[min(shareNumbers, len(rest)):], "\x00")
		checkout, next, whole := strings.Cut(names, "\x00")
		if !whole {
			return nil, errors.New("a cell's shares are damaged")
		}
		s.Strength = math.Float64frombits(binary.LittleEndian.Uint64(numbers))
		s.At = moment(int64(binary.LittleEndian.Uint64(numbers[8:])))
		s.Seq = int64(binary.LittleEndian.Uint64(numbers[16:]))
		s.Agent, s.Checkout, rest = agent, cmp.Or(checkout, s.Checkout), next
		shares = append(shares, s)
	}
	return shares, nil
}
