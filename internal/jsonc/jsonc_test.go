package jsonc

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func parse(t *testing.T, source string) *File {
	t.Helper()
	f, err := Parse("f.json", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestSetMatchesTheLayoutAndRemoveUndoesIt(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"empty object":   {"{}\n", "{\n  \"n\": {\n    \"k\": 1\n  }\n}\n"},
		"tabs":           {"{\n\t\"a\": 1\n}", "{\n\t\"a\": 1,\n\t\"n\": {\n\t\t\"k\": 1\n\t}\n}"},
		"one line":       {`{"a": 1}`, `{"a": 1, "n": {"k": 1}}`},
		"line comment":   {"{\n \"a\": 1 // why\n}", "{\n \"a\": 1, // why\n \"n\": {\n  \"k\": 1\n }\n}"},
		"only a comment": {"{\n  // none\n}", "{\n  // none\n  \"n\": {\n    \"k\": 1\n  }\n}"},
		"BOM, CRLF and trailing comma": {
			bom + "{\r\n \"a\": 1,\r\n}\r\n", bom + "{\r\n \"a\": 1,\r\n \"n\": {\r\n  \"k\": 1\r\n },\r\n}\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := parse(t, c.before)
			if err := f.Set(1, "n", "k"); err != nil || string(f.Bytes()) != c.after {
				t.Fatalf("got %q, %v; want %q", f.Bytes(), err, c.after)
			}
			f = parse(t, c.after)
			if !f.Remove("n") || string(f.Bytes()) != c.before {
				t.Fatalf("got %q, want %q", f.Bytes(), c.before)
			}
		})
	}
}

func TestArrays(t *testing.T) {
	f := parse(t, "{\n  \"a\": [1, 2],\n  \"b\": [\n    1, // one\n    2\n  ]\n}")
	for _, key := range []string{"a", "b", "c"} {
		if err := f.Append(3, key); err != nil {
			t.Fatal(err)
		}
	}
	f.Remove("a", "0")
	f.Remove("b", "1")
	want := "{\n  \"a\": [2, 3],\n  \"b\": [\n    1, // one\n    3\n  ],\n  \"c\": [\n    3\n  ]\n}"
	if got := string(f.Bytes()); got != want {
		t.Fatalf("got %s", got)
	}
}

func TestTheLastDuplicateCounts(t *testing.T) {
	f := parse(t, `{"a": 1, "a": 2} // end`)
	var n int
	if _, err := f.Get(&n, "a"); err != nil || n != 2 {
		t.Fatal(n, err)
	}
	if f.Remove("a"); f.Has("a") {
		t.Fatalf("left %s", f.Bytes())
	}
}

func TestErrorsNameThePlaceAndQuoteNoValue(t *testing.T) {
	_, err := Parse("f.json", []byte("{\n  \"key\": hunter2\n}"))
	if err == nil || !strings.HasPrefix(err.Error(), "f.json:2:10: ") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	var v struct {
		Args []string `json:"args"`
	}
	_, err = parse(t, "{\"s\": {\n\"args\": {}}}").Get(&v, "s")
	if err == nil || err.Error() != "f.json:2:9: s.args cannot be an object" {
		t.Errorf("got %v", err)
	}
	if f := parse(t, "// nothing yet"); len(f.Keys()) != 0 || f.Changed() {
		t.Errorf("got %s", f.Bytes())
	}
}

func TestWhatTheParserCouldNotHoldIsRefused(t *testing.T) {
	for _, value := range []string{strings.Repeat("[", maxDepth), "[" + strings.Repeat("1,", maxValues)} {
		if _, err := Parse("f.json", []byte(`{"a": `+value)); err == nil || !strings.HasPrefix(err.Error(), "f.json: expected at most") {
			t.Errorf("%.9s: got %v", value, err)
		}
	}
	deep := strings.Repeat("[", maxDepth)
	parse(t, `{"a": "\"`+deep+`", /*/ `+deep+" */ // "+deep+"\n"+`"b": `+deep[1:]+strings.Repeat("]", maxDepth-1)+"}")
}

func TestSaveFollowsLinksAndKeepsTheMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix links and modes")
	}
	dir := t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "dotfiles", "target")
	if err := os.Symlink("dotfiles/target", link); err != nil {
		t.Fatal(err)
	}
	for i, perm := range []os.FileMode{0o600, 0o644} {
		f, err := Read(link)
		if err != nil || f.Exists != (i > 0) {
			t.Fatal(f, err)
		}
		if err := f.Save(perm); err != nil {
			t.Fatal(err)
		}
		if info, err := os.Lstat(target); err != nil || info.Mode() != 0o600 {
			t.Fatal(info, err)
		}
	}
}
