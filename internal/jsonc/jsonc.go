// Package jsonc reads and edits the JSON files that people keep by hand, with
// comments and trailing commas. An edit leaves every other byte as it was.
//
// A value is named by a path of member names; an array's elements are named
// "0", "1" and so on. Of two members with one name the last counts, as it does
// in the editors that share these files.
package jsonc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2/maybe"
	"github.com/tailscale/hujson"

	"castellan/internal/text"
)

const bom = "\uFEFF"

// File is one document, whose top level is an object.
type File struct {
	Path   string
	Exists bool

	root    hujson.Value
	source  []byte // as read, for Place and Changed
	bom     bool
	newline string
}

// MaxFile is the size of the largest settings that are read. Some editors keep their history in them.
const MaxFile = 64 << 20

// Read parses the file at path. A missing or empty file is an empty object.
func Read(path string) (*File, error) {
	if err := text.CheckFile(path, MaxFile); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f, parseErr := Parse(path, data)
	if parseErr != nil {
		return nil, parseErr
	}
	f.Exists = err == nil
	return f, nil
}

// Parse is Read for data in hand. Its errors start with "path:line:column".
func Parse(path string, data []byte) (*File, error) {
	f := &File{Path: path, bom: bytes.HasPrefix(data, []byte(bom)), newline: "\n"}
	data, err := io.ReadAll(text.Reader(bytes.NewReader(data)))
	if err := cmp.Or(err, checkSize(data)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if bytes.Contains(data, []byte("\r\n")) {
		f.newline = "\r\n"
	}
	// hujson wants a last line comment to be ended.
	ended := data
	if len(data) > 0 && !bytes.HasSuffix(data, []byte("\n")) {
		ended = slices.Concat(data, []byte(f.newline))
	}
	if hujson.Extra(ended).IsValid() {
		data = slices.Concat(ended, []byte("{}"+f.newline))
	}
	if f.root, err = hujson.Parse(data); err != nil {
		root, again := hujson.Parse(ended)
		if again != nil {
			return nil, syntaxError(path, err)
		}
		f.root, data = root, ended
	}
	f.source = data
	if f.root.Value.Kind() != '{' {
		return nil, fmt.Errorf("%s: the top level must be an object", f.Place())
	}
	return f, nil
}

func syntaxError(path string, err error) error {
	var line, column int
	if _, scanErr := fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column); scanErr != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	cause := errors.Unwrap(err).Error()
	// hujson quotes a bad literal, which may be a secret with a quote missing.
	if strings.HasPrefix(cause, "invalid literal") {
		cause = `invalid value (strings need double quotes, and a backslash is written \\)`
	}
	return fmt.Errorf("%s:%d:%d: %s", path, line, column, cause)
}

// Get decodes the value at path into v, and reports whether there is one.
func (f *File) Get(v any, path ...string) (bool, error) {
	node := f.find(path)
	if node == nil {
		return false, nil
	}
	plain := node.Clone()
	plain.Minimize()
	err := json.Unmarshal(plain.Pack(), v, jsontext.AllowDuplicateNames(true))
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		path = slices.AppendSeq(slices.Clone(path), e.JSONPointer.Tokens())
		return true, fmt.Errorf("%s: %s cannot be %s", f.Place(path...), strings.Join(path, "."), kindName(e.JSONKind))
	}
	if err != nil {
		return true, fmt.Errorf("%s: %w", f.Place(path...), err)
	}
	return true, nil
}

func kindName(kind jsontext.Kind) string {
	switch kind {
	case '{':
		return "an object"
	case '[':
		return "a list"
	case '"':
		return "this string"
	case '0':
		return "this number"
	}
	return "this value"
}

// Has reports whether there is a value at path.
func (f *File) Has(path ...string) bool { return f.find(path) != nil }

// Keys returns the names in the object or array at path, in the file's order.
func (f *File) Keys(path ...string) []string {
	var keys []string
	seen := map[string]bool{}
	for _, it := range items(f.find(path)) {
		if !seen[it.key] {
			seen[it.key] = true
			keys = append(keys, it.key)
		}
	}
	return keys
}

// Place returns "file:line:column" for a value that was read, or else the file's path.
func (f *File) Place(path ...string) string {
	node := f.find(path)
	if node == nil || node.StartOffset > len(f.source) {
		return f.Path
	}
	before := f.source[:node.StartOffset]
	return fmt.Sprintf("%s:%d:%d", f.Path, 1+bytes.Count(before, []byte("\n")), len(before)-bytes.LastIndexByte(before, '\n'))
}

// Bytes returns the document as Save writes it.
func (f *File) Bytes() []byte {
	if f.bom {
		return append([]byte(bom), f.root.Pack()...)
	}
	return f.root.Pack()
}

// Changed reports whether edits have made the document differ from what was read.
func (f *File) Changed() bool { return !bytes.Equal(f.root.Pack(), f.source) }

// Save writes the document with WriteFile.
func (f *File) Save(perm fs.FileMode) error { return WriteFile(f.Path, f.Bytes(), perm) }

// WriteFile replaces a file atomically. It writes through symbolic links and keeps
// an existing file's mode; a new file gets perm, and its folders are created.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	for range 40 {
		target, err := os.Readlink(path)
		if err != nil {
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
			return maybe.WriteFile(path, data, perm)
		}
		if !filepath.IsAbs(target) {
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return err
			}
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return fmt.Errorf("%s: too many symbolic links", path)
}

// item is a member of an object or an element of an array.
type item struct {
	key   string
	first *hujson.Value // the member's name, or the element: it holds the space before the item
	value *hujson.Value
}

func items(node *hujson.Value) (list []item) {
	if node == nil {
		return nil
	}
	switch v := node.Value.(type) {
	case *hujson.Object:
		for i := range v.Members {
			m := &v.Members[i]
			list = append(list, item{m.Name.Value.(hujson.Literal).String(), &m.Name, &m.Value})
		}
	case *hujson.Array:
		for i := range v.Elements {
			list = append(list, item{strconv.Itoa(i), &v.Elements[i], &v.Elements[i]})
		}
	}
	return list
}

// index returns the position of the last item with this key, or -1.
func index(list []item, key string) int {
	for i, it := range slices.Backward(list) {
		if it.key == key {
			return i
		}
	}
	return -1
}

func (f *File) find(path []string) *hujson.Value {
	node := &f.root
	for _, key := range path {
		list := items(node)
		i := index(list, key)
		if i < 0 {
			return nil
		}
		node = list[i].value
	}
	return node
}
