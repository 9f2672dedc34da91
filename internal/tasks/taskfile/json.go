package taskfile

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/text"
)

// A record is one JSON object that stands for a task.
type record struct {
	line int
	raw  jsontext.Value
	list string // the tag of the task-master list that it is in, if it is in one
}

// A word is a string, or a number's text, since files have both for ids.
type word string

func (w *word) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '0' {
		*w = word(strings.TrimSuffix(string(data), ".0"))
		return nil
	}
	err := json.Unmarshal(data, (*string)(w))
	*w = word(strings.TrimSpace(string(*w)))
	return err
}

// words are a list, or one word in place of a list.
type words []word

func (w *words) UnmarshalJSON(data []byte) error {
	if kind := jsontext.Value(data).Kind(); kind == '"' || kind == '0' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]word)(w))
}

func (w words) strings() (list []string) {
	for _, item := range w {
		if item != "" {
			list = append(list, string(item))
		}
	}
	return list
}

// others holds the members of a record that its struct lacks.
type others map[string]jsontext.Value

// ignore notes the members that say something, but for those that are mere bookkeeping.
func (f *File) ignore(members others, bookkeeping ...string) {
	for name, value := range members {
		if !slices.Contains([]string{`null`, `""`, `[]`, `{}`, `false`, `0`}, string(value)) && !slices.Contains(bookkeeping, name) {
			f.ignored[name] = true
		}
	}
}

// decode reads a record into the struct of its format.
func decode[T any](r record) (v T, _ error) {
	err := json.Unmarshal(r.raw, &v, json.MatchCaseInsensitiveNames(true))
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		want := "another kind of value"
		if wrong.GoType != nil {
			want = cmp.Or(map[reflect.Kind]string{reflect.String: "text", reflect.Slice: "a list", reflect.Int: "a whole number", reflect.Float64: "a number"}[wrong.GoType.Kind()], want)
		}
		return v, errorAt(r.line, "%s: expected %s", strings.TrimPrefix(string(wrong.JSONPointer), "/"), want)
	} else if err != nil {
		return v, errorAt(r.line, "%s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return v, nil
}

// records returns the tasks in JSON text: objects one after another, in a list, or in task-master's lists.
func records(data []byte) (found []record, _ error) {
	offset, line := 0, 1
	lineOf := func(at int) int { // offsets are asked for in order
		offset, line = at, line+bytes.Count(data[offset:at], []byte("\n"))
		return line
	}
	add := func(list string, values ...jsontext.Value) error {
		for _, v := range values {
			at := lineOf(offset + max(bytes.Index(data[offset:], v), 0))
			if v.Kind() != '{' {
				return errorAt(at, "expected a task, which is an object; got %s", text.Clip(string(v), 40))
			}
			found = append(found, record{at, v, list})
			lineOf(min(offset+len(v), len(data)))
		}
		return nil
	}
	for in := jsontext.NewDecoder(bytes.NewBuffer(data)); len(found) <= maxTasks; {
		value, err := in.ReadValue()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			at := len(bytes.TrimSpace(data))
			if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				at, err = min(int(syntax.ByteOffset), len(data)), syntax.Err
			}
			return nil, errorAt(lineOf(max(at, offset)), "expected JSON: %v", err)
		}
		for _, list := range lists(value.Clone()) {
			if err := add(list.tag, list.items...); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// A taskList is tasks in JSON, with the tag that task-master gives them.
type taskList struct {
	tag   string
	items []jsontext.Value
}

// lists returns the tasks in one top-level value, which is valid JSON. What holds no list is one task.
func lists(value jsontext.Value) (found []taskList) {
	if value.Kind() == '[' {
		return []taskList{{"", itemsOf(value)}}
	}
	one := []taskList{{"", []jsontext.Value{value}}}
	var members others
	if !bytes.Contains(value, []byte(`"tasks"`)) || json.Unmarshal(value, &members) != nil || members["title"] != nil {
		return one
	} else if members["tasks"].Kind() == '[' { // a file from before tags
		return []taskList{{masterTag, itemsOf(members["tasks"])}}
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(value)) // for the tags' order
	for _, err := in.ReadToken(); err == nil && in.PeekKind() == '"'; err = in.SkipValue() {
		name, _ := in.ReadToken()
		var tagged others
		if tag := name.String(); json.Unmarshal(members[tag], &tagged) == nil && tagged["tasks"] != nil {
			found = append(found, taskList{tag, itemsOf(tagged["tasks"])})
		}
	}
	if found == nil {
		return one
	}
	return found
}

// itemsOf returns a list's items, or else the value itself, so that it is read or refused, and never passed over.
func itemsOf(value jsontext.Value) (items []jsontext.Value) {
	if json.Unmarshal(value, &items) != nil {
		return []jsontext.Value{value}
	}
	return items
}

func (f *File) readJSON(data []byte) error {
	all, err := records(data)
	if err != nil {
		return err
	}
	// Each format has members and statuses that the others lack, though not in every record. Statuses keep their quotes.
	seen, listed := map[string]bool{}, false
	for _, r := range all {
		var members others
		_ = json.Unmarshal(r.raw, &members) // the format's own reading reports a fault
		for name := range members {
			seen[name] = true
		}
		seen[string(members["status"])], listed = true, listed || r.list != ""
	}
	has := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return seen[name] })
	}
	read := f.readOwn
	switch f.Format, f.Partial = "JSON Lines", true; {
	case has("after", "zones", "history", "attempts"):
		f.Partial = false
	case has("number"):
		f.Format, read = "GitHub issues", f.readGitHub
	case has("body") && !has("subtasks", "testStrategy", "_type", "issue_type"): // the formats below would lose it
		f.Partial = false
	case has("subtasks", "testStrategy", `"pending"`) || listed:
		f.Format, read = "task-master", f.readTaskMaster
	case has("_type", "issue_type", "dependencies", `"open"`, `"closed"`, `"in_progress"`):
		f.Format, read = "beads", f.readBeads
	default:
		f.Partial = false
	}
	return read(all)
}
