package taskfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// outline gives a line for each task: its title, priority, status, zones, and the titles of its prerequisites.
func outline(f *File) (lines []string) {
	titles := map[string]string{}
	for _, e := range f.Entries {
		titles[e.ID] = e.Title
	}
	for _, e := range f.Entries {
		line := strings.Fields(fmt.Sprint(e.Title, " P", e.Priority, " ", e.Status, " ", strings.Join(e.Zones, " ")))
		for _, id := range e.After {
			line = append(line, "<"+titles[id])
		}
		lines = append(lines, strings.Join(line, " "))
	}
	return lines
}

func TestEachFormat(t *testing.T) {
	for name, want := range map[string][]string{
		"own.jsonl": {"Add the users table P1 db", "Add login P2 <Add the users table", "Write the guide P2 done"},
		"checklist.md": {"Accept trailing commas P2", "Fix the build P2 done", "Ship the café's release P2 <Write the notes <Tag it",
			"Write the notes P2", "Tag it P2 done"},
		"beads.jsonl": {"Schema P0 done", "Keys P1", "Login P2 <Keys", "Launch P4 <Login"},
		"taskmaster.json": {"Schema P1 done", "Form P3 <Schema", "Check P3 <Schema <Form", "Login P3 <Schema <Form <Check",
			"Logout P2 cancelled <Form", "Themes P2"},
		"github.json": {"Add login P1 <Add the schema <Add keys", "Add keys P2 <Pick a library", "Pick a library P0",
			"Add the schema P2 done", "Add themes P2 cancelled"},
	} {
		clean, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		for _, data := range [][]byte{clean, append([]byte("\ufeff"), bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n"))...)} {
			f, err := Read(nil, bytes.NewReader(data), name, "x-")
			if err != nil {
				t.Fatal(err)
			} else if diff := cmp.Diff(want, outline(f)); diff != "" {
				t.Errorf("%s (-want +got)\n%s", name, diff)
			}
		}
	}
}

func TestSpecKitsOrder(t *testing.T) {
	clean, err := os.ReadFile("testdata/speckit.md")
	if err != nil {
		t.Fatal(err)
	}
	for document, want := range map[string]string{
		string(clean): "T001[][] T002[T001][config/lint.json] T003[T001][] T004[T002 T003][db/schema.sql] T005[T004][src/user.py] T006[T004][] " +
			"T007[T005 T006 T002 T003][] T008[T004][] T009[T007 T008][docs]",
		"- [ ] T1 a\n- [x] T2 b\n- [ ] **T3** c": "T1[][] T2[T1][] T3[T2 T1][]", // a task that was ticked early hides none before it
	} {
		f, err := Read(nil, strings.NewReader(document), "tasks.md", "")
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, e := range f.Entries {
			got = append(got, fmt.Sprint(e.ID, e.After, e.Zones))
		}
		if got := strings.ReplaceAll(strings.Join(got, " "), "] [", "]["); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAFaultNamesItsLine(t *testing.T) {
	const first = `{"title":"a"}` + "\n"
	for input, want := range map[string]string{
		first + `{"title":"b",}`:                    "f:2: expected JSON",
		first + first + `{"title":"b"`:              "f:3: expected JSON",
		first + `{"title":"b","priority":9}`:        "f:2: priority: expected 0 (first) to 4",
		first + `{"title":"b","status":"finished"}`: "f:2: status: expected one of",
		first + `{"title":["b"]}`:                   "f:2: title: expected text",
		first + `{"title":"b","zones":["../x"]}`:    "f:2: zones:",
		first + `{"title":"b","depends_on":["a"]}`:  "f:2: depends_on: name the prerequisites in after",
		"[\n" + first + ",\n7]":                     "f:4: expected a task",
		"// tasks\n" + first:                        "f:1: expected JSON",
		"- [ ] a\n- [ ] caf\xe9":                    "f:2: expected UTF-8",
		"just words":                                "f: found no tasks",
	} {
		if _, err := Read(nil, strings.NewReader(input), "f", ""); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", input, err, want)
		}
	}
}

func TestNothingIsLostInTellingTheFormat(t *testing.T) {
	for input, want := range map[string]string{
		"[ ] a\n[x] b":       "a Markdown checklist: a/ b/",
		"[ ]\n":              "JSON Lines:",
		`[] [{"title":"a"}]`: "JSON Lines: a/",
		`{"Title":"tasks"}`:  "JSON Lines: tasks/",
		`{"title":"a","body":"b","status":"open"}`:                                        "JSON Lines: a/b",
		`{"z":{"tasks":[{"id":1,"title":"a"}]},"v":1,"b":{"tasks":{"id":1,"title":"b"}}}`: "task-master: a/ b/",
	} {
		f, err := Read(nil, strings.NewReader(input), "f", "")
		if err != nil {
			t.Errorf("%q: %v", input, err)
			continue
		}
		got := f.Format + ":"
		for _, e := range f.Entries {
			got += " " + e.Title + "/" + e.Body
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", input, got, want)
		}
	}
}

func TestAnOrderTooLargeToHoldIsRefused(t *testing.T) {
	var file strings.Builder
	for i := range 4000 { // each of the second half waits for all of the first
		if i%2000 == 0 {
			file.WriteString("## Phase\n")
		}
		fmt.Fprintf(&file, "- [ ] T%d [P] a task\n", i)
	}
	if _, err := Read(nil, strings.NewReader(file.String()), "tasks.md", ""); err == nil || !strings.Contains(err.Error(), "tasks.md:2503: by here") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	names, _ := filepath.Glob("testdata/*.*")
	for _, name := range names {
		data, _ := os.ReadFile(name)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Read(nil, bytes.NewReader(data), "f", "")
		if err != nil {
			return
		}
		// Or a repeated import would add the tasks again.
		if again, _ := Read(nil, bytes.NewReader(data), "f", ""); !cmp.Equal(first.Entries, again.Entries) {
			t.Errorf("a second reading differs:\n%s", cmp.Diff(first.Entries, again.Entries))
		}
	})
}
