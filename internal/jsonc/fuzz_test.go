package jsonc

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"testing"
)

// Whatever the document, an edit leaves one that can be read, and that differs only in what was edited.
func FuzzEdit(f *testing.F) {
	for _, seed := range []string{
		"", "// none", `{"a": 1, "b": [1, 2], "a": {"c": null}}`, bom + "{\r\n\t\"a\": [\r\n\t\t1,\r\n\t],\r\n}\r\n",
		"{\n  // one\n  \"a\": [1, /* two */ 2], // three\n  \"b\": {} /* four\n */\n}",
		"{\"a\": 1 // one\n, \"b\": [1 // two\n, 2 // three\n], /* four\n */ \"c\": 3}",
	} {
		for _, key := range []string{"a", "b", "new"} {
			f.Add(seed, key, uint8(0))
		}
	}
	f.Fuzz(func(t *testing.T, source, key string, nth uint8) {
		original, err := read([]byte(source))
		if err != nil || string([]rune(key)) != key {
			return
		}
		// check makes one edit to the file, and the same to its members.
		check := func(name string, edit func(*File) error, mirror func(members map[string]any)) {
			file, want := parse(t, source), maps.Clone(original)
			mirror(want)
			err := edit(file)
			if got, readErr := read(file.Bytes()); err != nil || readErr != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s %q in %q gives %q: %v, %v", name, key, source, file.Bytes(), err, readErr)
			}
		}
		remove := func(path ...string) func(*File) error {
			return func(file *File) error { file.Remove(path...); return nil }
		}
		check("Set", func(file *File) error { return file.Set([]string{"x"}, key) }, func(m map[string]any) { m[key] = []any{"x"} })
		check("Remove", remove(key), func(m map[string]any) { delete(m, key) })
		list, isList := original[key].([]any)
		if isList || original[key] == nil {
			check("Append", func(file *File) error { return file.Append("x", key) }, func(m map[string]any) { m[key] = append(slices.Clone(list), "x") })
		}
		if i := int(nth); i < len(list) {
			check("Remove from", remove(key, strconv.Itoa(i)), func(m map[string]any) { m[key] = slices.Delete(slices.Clone(list), i, i+1) })
		}
	})
}

// read returns a document's members.
func read(data []byte) (map[string]any, error) {
	f, err := Parse("f.json", data)
	if err != nil {
		return nil, err
	}
	members := map[string]any{}
	if _, err := f.Get(new(any)); err != nil { // as for a name that is no valid Unicode
		return nil, err
	}
	for _, key := range f.Keys() {
		var value any
		if _, err := f.Get(&value, key); err != nil {
			return nil, err
		}
		members[key] = value
	}
	return members, nil
}
