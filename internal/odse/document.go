package odse

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxPayload = 10 << 20
	maxValues  = 1_000_000
	maxRecords = 200_000
	maxText    = 1 << 10 // of a value that a record uses
)

var errTooLarge = errors.New("it is over a limit of size")

// A node is a JSON value. CSV becomes an array of objects, so that one engine reads both.
type node struct {
	name     string // folded
	text     string // of a scalar; empty for null and for an empty cell
	kind     jsontext.Kind
	children []node
}

// A document is a parsed payload.
type document struct {
	root      node
	separator rune // 0 for JSON
	values    int
}

func parse(payload string) (*document, error) {
	if len(payload) > maxPayload {
		return nil, errTooLarge
	}
	payload = strings.TrimLeft(strings.TrimPrefix(payload, "\ufeff"), " \r\n")
	d := new(document)
	if start := strings.TrimSpace(payload); !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
		return d, d.readCSV(payload)
	}
	dec := jsontext.NewDecoder(strings.NewReader(payload))
	if err := d.readJSON(dec, &d.root); err != nil {
		return nil, err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the JSON value")
	}
	return d, nil
}

func (d *document) readJSON(dec *jsontext.Decoder, n *node) error {
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	if d.values++; d.values > maxValues {
		return errTooLarge
	}
	if n.kind = token.Kind(); n.kind != '{' && n.kind != '[' {
		if n.kind != 'n' {
			n.text = strings.TrimSpace(token.String())
		}
		return nil
	}
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		var child node
		if n.kind == '{' {
			if token, err = dec.ReadToken(); err != nil {
				return err
			}
			child.name = fold(token.String())
		}
		if err := d.readJSON(dec, &child); err != nil {
			return err
		}
		n.children = append(n.children, child)
	}
	_, err = dec.ReadToken()
	return err
}

func (d *document) readCSV(payload string) error {
	first, _, _ := strings.Cut(payload, "\n")
	d.separator = slices.MaxFunc([]rune{',', ';', '\t'}, func(a, b rune) int {
		return strings.Count(first, string(a)) - strings.Count(first, string(b))
	})
	d.root.kind = '['
	r := csv.NewReader(strings.NewReader(payload))
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = d.separator, -1, true
	var header []node
	for {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch d.values += len(cells); {
		case d.values > maxValues:
			return errTooLarge
		case !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" }):
		case header == nil:
			for _, cell := range cells {
				header = append(header, node{name: fold(cell), kind: '"'})
			}
		case len(cells) != len(header):
			line, _ := r.FieldPos(0)
			return fmt.Errorf("line %d has %d cells, and the header has %d", line, len(cells), len(header))
		default:
			row := node{kind: '{', children: slices.Clone(header)}
			for i, cell := range cells {
				row.children[i].text = strings.TrimSpace(cell)
			}
			d.root.children = append(d.root.children, row)
		}
	}
}

// fold makes "Active Power (kW)" and "active_power_kw" the same name. Dots stay, since
// they divide paths and tags, and so does "%", which is a unit.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if separates(r) && r != '.' && r != '%' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// find returns the value at a folded, dotted path, or nil; "." is n itself. Where several
// members share a name, it returns the first that has a value, and whether another has one.
func (n *node) find(path string) (found *node, repeated bool) {
	if path == "." {
		return n, false
	}
	if n.kind != '{' {
		return nil, false
	}
	name, rest, nested := strings.Cut(path, ".")
	for i := range n.children {
		switch child := &n.children[i]; {
		case child.name != name:
		case found == nil || found.empty():
			found = child
		case !child.empty():
			repeated = true
		}
	}
	if found == nil || !nested {
		return found, repeated
	}
	found, below := found.find(rest)
	return found, repeated || below
}

func (n *node) scalar() bool { return n.kind != '{' && n.kind != '[' }
func (n *node) empty() bool  { return n.scalar() && n.text == "" }
