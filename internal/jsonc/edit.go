package jsonc

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// Set puts value at path, which is not empty, and creates the objects above it.
func (f *File) Set(value any, path ...string) error {
	above, key := path[:len(path)-1], path[len(path)-1]
	parent := f.find(above)
	if parent == nil || parent.Value.Kind() == 'n' {
		return f.Set(map[string]any{key: value}, above...)
	}
	if old := f.find(path); old != nil {
		fresh, err := f.render(value, path)
		if err == nil {
			old.Value = fresh
		}
		return err
	}
	if parent.Value.Kind() != '{' {
		return fmt.Errorf("%s: %s must be an object", f.Place(above...), strings.Join(above, "."))
	}
	return f.add(value, key, above)
}

// Append adds value to the end of the array at path, which it creates if need be.
func (f *File) Append(value any, path ...string) error {
	switch array := f.find(path); {
	case array == nil || array.Value.Kind() == 'n':
		return f.Set([]any{value}, path...)
	case array.Value.Kind() != '[':
		return fmt.Errorf("%s: %s must be a list", f.Place(path...), strings.Join(path, "."))
	default:
		return f.add(value, fmt.Sprint(len(items(array))), path)
	}
}

// Remove deletes the member or element at path, and reports whether there was one.
// Comments around it stay.
func (f *File) Remove(path ...string) bool {
	parent := f.find(path[:len(path)-1])
	list := items(parent)
	i := index(list, path[len(path)-1])
	if i < 0 {
		return false
	}
	gone, last := list[i], i == len(list)-1
	next := closing(parent)
	if !last {
		next = &list[i+1].first.BeforeExtra
	}
	*next = closeGap(gone, *next, last)
	if last && i > 0 {
		if before := list[i-1].value; gone.value.AfterExtra == nil {
			*next, before.AfterExtra = slices.Concat(before.AfterExtra, *next), nil
		} else if before.AfterExtra == nil {
			before.AfterExtra = hujson.Extra{} // keeps the trailing comma
		}
	}
	if len(list) == 1 && len(bytes.TrimSpace(*next)) == 0 {
		*next = nil
	}
	switch v := parent.Value.(type) {
	case *hujson.Object:
		v.Members = slices.Delete(v.Members, i, i+1)
		f.Remove(path...) // or an earlier member of that name would come to life
	case *hujson.Array:
		v.Elements = slices.Delete(v.Elements, i, i+1)
	}
	return true
}

// closeGap returns the space that is left where an item has gone, given the space that followed its comma.
func closeGap(gone item, next hujson.Extra, last bool) hujson.Extra {
	before, after := gone.first.BeforeExtra, gone.value.AfterExtra
	comments, _ := splitLastLine(before)
	gap := next
	switch {
	case bytes.Contains(next, []byte("\n")):
		gap = slices.Concat(comments, next)
	case !last || len(bytes.TrimSpace(comments)) > 0:
		gap = slices.Concat(before, bytes.TrimLeft(next, " \t"))
	}
	// With the item's line gone, a line comment could swallow the start of the next comment.
	if !gap.IsValid() || len(bytes.TrimSpace(after)) > 0 {
		return slices.Concat(before, after, next)
	}
	return gap
}

// add puts one more item in the object or array at path, laid out like its siblings.
func (f *File) add(value any, key string, path []string) error {
	if _, err := json.Marshal(value); err != nil {
		return err
	}
	parent := f.find(path)
	list, end := items(parent), closing(parent)
	outer, _ := f.indent(path)
	before, trailingComma := hujson.Extra(" "), hujson.Extra(nil)
	if len(list) == 0 {
		comments := bytes.TrimRight(*end, " \t\r\n")
		before, *end = slices.Concat(comments, []byte(f.newline+outer+f.step())), []byte(f.newline+outer)
	} else {
		sibling := list[len(list)-1]
		if indent, ownLine := f.indent(append(slices.Clone(path), sibling.key)); ownLine {
			comments, rest := splitLastLine(*end)
			before, *end = slices.Concat(comments, []byte(f.newline+indent)), rest
		}
		if sibling.value.AfterExtra != nil {
			trailingComma = hujson.Extra{}
		}
	}
	node := hujson.Value{BeforeExtra: before, Value: hujson.Literal("null"), AfterExtra: trailingComma}
	switch v := parent.Value.(type) {
	case *hujson.Object:
		node.BeforeExtra = hujson.Extra(" ")
		v.Members = append(v.Members, hujson.ObjectMember{Name: hujson.Value{BeforeExtra: before, Value: hujson.String(key)}, Value: node})
	case *hujson.Array:
		v.Elements = append(v.Elements, node)
	}
	return f.Set(value, append(slices.Clone(path), key)...)
}

// render lays value out for the item at path.
func (f *File) render(value any, path []string) (hujson.ValueTrimmed, error) {
	options := []json.Options{json.Deterministic(true), jsontext.SpaceAfterColon(true)}
	if indent, ownLine := f.indent(path); ownLine {
		options = append(options, jsontext.WithIndentPrefix(indent), jsontext.WithIndent(f.step()))
	} else {
		options = append(options, jsontext.SpaceAfterComma(true))
	}
	data, err := json.Marshal(value, options...)
	if err != nil {
		return nil, err
	}
	node, err := hujson.Parse(bytes.ReplaceAll(data, []byte("\n"), []byte(f.newline)))
	return node.Value, err
}

// indent returns the indentation of the line that holds the item at path,
// and whether the item starts that line.
func (f *File) indent(path []string) (indent string, ownLine bool) {
	node := &f.root
	for _, key := range path {
		list := items(node)
		it := list[index(list, key)]
		before := it.first.BeforeExtra
		start := bytes.LastIndexByte(before, '\n')
		if ownLine = start >= 0; ownLine {
			line := before[start+1:]
			indent = string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
		}
		node = it.value
	}
	return indent, ownLine
}

// step returns one level of the file's indentation.
func (f *File) step() string {
	if list := items(&f.root); len(list) > 0 {
		if indent, _ := f.indent([]string{list[0].key}); indent != "" {
			return indent
		}
	}
	return "  "
}

// closing returns the space before the bracket that ends an object or array.
func closing(node *hujson.Value) *hujson.Extra {
	if object, ok := node.Value.(*hujson.Object); ok {
		return &object.AfterExtra
	}
	return &node.Value.(*hujson.Array).AfterExtra
}

// splitLastLine parts space from the line break and indentation that end it, if they do.
func splitLastLine(space []byte) (comments, lastLine []byte) {
	comments = bytes.TrimRight(space, " \t")
	comments = bytes.TrimSuffix(bytes.TrimSuffix(comments, []byte("\n")), []byte("\r"))
	return comments, space[len(comments):]
}
