// Package taskfile reads the backlogs that people already have: Castellan's own JSON Lines, Markdown
// checklists and spec-kit's tasks.md, beads' export, task-master's tasks.json, and GitHub's issues.
package taskfile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"castellan/internal/tasks"
	"castellan/internal/text"
	"castellan/internal/workspace"
)

// Limits on one file.
const (
	maxBytes = 64 << 20
	maxTasks = 100_000
	maxWaits = 1_000_000 // of one task for another
)

var errTooMany = fmt.Errorf("an import may have %d tasks, so split the file", maxTasks)

// A File is the tasks of one file.
type File struct {
	Format  string
	Entries []tasks.Entry
	// Partial is set for other tools' formats, whose files can name tasks that they leave out.
	Partial bool
	Remarks []string // what could not be carried over

	losses  map[string][]string // the ids that each remark is about
	ignored map[string]bool     // the members that have no place in a task
	derived map[string]int      // how often each id has been derived
	waits   int                 // the prerequisites that have been derived
}

// A lineError is a fault at one line.
type lineError struct {
	line int
	error
}

func errorAt(line int, format string, args ...any) error {
	return lineError{line, fmt.Errorf(format, args...)}
}

// Read reads a file of any of the formats, which it tells apart by content. The prefix goes before each of the file's ids.
func Read(ws *workspace.Workspace, in io.Reader, name, prefix string) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(text.Reader(in), maxBytes+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxBytes {
		return nil, fmt.Errorf("%s: an import may have %d MiB, so split the file", name, maxBytes>>20)
	}
	f := &File{losses: map[string][]string{}, ignored: map[string]bool{}, derived: map[string]int{}}
	if err = f.parse(data); err == nil {
		err = f.finish(ws, prefix)
	}
	if at, ok := errors.AsType[lineError](err); ok {
		return nil, fmt.Errorf("%s:%d: %w; nothing was imported", name, at.line, at.error)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

func (f *File) parse(data []byte) error {
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return errorAt(number, "expected UTF-8 text, so save the file as that")
		}
	}
	// A checklist may start with "[ ]" too, but goes on with words.
	startsJSON := regexp.MustCompile(`^(?:\[\s*\]\s*)*(?:\[?\s*\{|$)`)
	switch start := bytes.TrimSpace(data); {
	case len(start) == 0:
		f.Format = "an empty file"
		return nil
	case startsJSON.Match(start):
		return f.readJSON(data)
	}
	return f.readMarkdown(string(data))
}

// add appends a task. With no id it gets one from what identifies it, so that reading it again gives the same.
func (f *File) add(line int, t tasks.Task, identity ...string) *tasks.Entry {
	if t.ID == "" {
		t.ID = fmt.Sprintf("%.5x", sha256.Sum256(fmt.Appendf(nil, "%q", identity)))
		if f.derived[t.ID]++; f.derived[t.ID] > 1 {
			t.ID += fmt.Sprint("-", f.derived[t.ID])
		}
	}
	f.Entries = append(f.Entries, tasks.Entry{Task: t, Line: line})
	return &f.Entries[len(f.Entries)-1]
}

// countWaits bounds the prerequisites that a file only implies, as when every task of one phase waits for every task of the last.
func (f *File) countWaits(line, n int) error {
	if f.waits += n; f.waits > maxWaits {
		return errorAt(line, "by here the tasks have over %d prerequisites in all, so put one task between two large groups, or split the file", maxWaits)
	}
	return nil
}

// lose notes something that a task could not keep.
func (f *File) lose(id, what string) { f.losses[what] = append(f.losses[what], id) }

func (f *File) finish(ws *workspace.Workspace, prefix string) error {
	if len(f.Entries) > maxTasks {
		return errTooMany
	}
	own := map[string]bool{}
	for _, e := range f.Entries {
		own[e.ID] = true
	}
	for i := range f.Entries {
		e := &f.Entries[i]
		if f.Partial {
			f.fit(&e.Task)
		}
		var zones, after []string
		for _, spelt := range e.Zones[:min(len(e.Zones), tasks.MaxZones+1)] {
			scope, err := ws.Scope(spelt)
			if err != nil && !f.Partial { // other formats' zones are only read out of prose
				return errorAt(e.Line, "zones: %v", err)
			} else if err == nil && !slices.Contains(zones, scope.String()) {
				zones = append(zones, scope.String())
			}
		}
		seen := map[string]bool{}
		for _, id := range e.After {
			if own[id] || f.Partial {
				id = prefix + id
			}
			if !seen[id] {
				seen[id], after = true, append(after, id)
			}
		}
		e.ID, e.Zones, e.After = prefix+e.ID, zones, after
	}
	for _, what := range slices.Sorted(maps.Keys(f.losses)) {
		const shown = 5
		ids := f.losses[what]
		if len(ids) > shown {
			ids = append(ids[:shown:shown], fmt.Sprint(len(ids)-shown, " more"))
		}
		f.Remarks = append(f.Remarks, what+": "+strings.Join(ids, ", "))
	}
	if len(f.ignored) > 0 {
		f.Remarks = append(f.Remarks, "a task has no place for these members: "+text.Clip(strings.Join(slices.Sorted(maps.Keys(f.ignored)), ", "), 500))
	}
	return nil
}

// fit brings another tool's task within the limits on a title and a body.
func (f *File) fit(t *tasks.Task) {
	if t.Title = strings.Join(strings.Fields(t.Title), " "); len(t.Title) > tasks.MaxTitle {
		t.Title, t.Body = text.Clip(t.Title, tasks.MaxTitle/2), paragraphs("", t.Title, "", t.Body)
	}
	if len(t.Body) > tasks.MaxBody {
		t.Body = text.Clip(t.Body, tasks.MaxBody)
		f.lose(t.ID, "cut to 64 KB")
	}
}

// paragraphs joins texts, each after its heading, and leaves out those that are empty. It takes headings and texts in turn.
func paragraphs(parts ...string) string {
	var out []string
	for part := range slices.Chunk(parts, 2) {
		if body := strings.TrimSpace(strings.ReplaceAll(part[1], "\r\n", "\n")); body != "" {
			out = append(out, strings.TrimPrefix(part[0]+": ", ": ")+body)
		}
	}
	return strings.Join(out, "\n\n")
}

// priorityOf reads a priority such as 1, P1 or high.
func priorityOf(word string) (int, bool) {
	word = strings.ToLower(strings.TrimSpace(word))
	if digit := strings.TrimPrefix(word, "p"); len(digit) == 1 && digit[0] >= '0' && digit[0] <= '0'+tasks.LastPriority {
		return int(digit[0] - '0'), true
	}
	priority, ok := map[string]int{"critical": 0, "urgent": 0, "high": 1, "medium": 2, "normal": 2, "low": 3, "lowest": 4}[word]
	if !ok {
		return tasks.DefaultPriority, false
	}
	return priority, true
}

// safeID replaces what an id cannot hold.
func safeID(id string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || tasks.CheckID(string(r)) == nil {
			return r
		}
		return '-'
	}, id)
}
