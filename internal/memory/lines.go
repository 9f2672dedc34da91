package memory

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/field"
	"castellan/internal/fault"
	"castellan/internal/store"
	"castellan/internal/text"
	"castellan/internal/workspace"
)

const (
	// maxLine holds the largest note, however much of it JSON escapes.
	maxLine = 1 << 20
	// These bound an import, which is held in memory and published in one transaction.
	maxImportBytes = 64 << 20
	maxImportLines = 200_000
	// maxIgnored is how many of the unknown members are named.
	maxIgnored = 20
)

// A line is a note as a person or another program may have written it.
type line struct {
	store.Note
	At      string                    `json:"at"`
	Unknown map[string]jsontext.Value `json:",embed"`
}

// ReadLines reads JSON Lines as notes that are fit for Import, and names the members that it ignored.
func ReadLines(ws *workspace.Workspace, in io.Reader, name string) (notes []store.Note, ignored []string, err error) {
	lines := bufio.NewScanner(text.Reader(in))
	lines.Buffer(nil, maxLine)
	number, size := 1, 0
	refuse := func(why any) error { return fmt.Errorf("%s:%d: %v; nothing was imported", name, number, why) }
	for ; lines.Scan(); number++ {
		if size += len(lines.Bytes()); size > maxImportBytes || len(notes) == maxImportLines {
			return nil, nil, refuse(fmt.Sprintf("an import may have %d MiB and %d lines, so split the file", maxImportBytes>>20, maxImportLines))
		}
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var l line
		err := json.Unmarshal(lines.Bytes(), &l)
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
			return nil, nil, refuse(fmt.Sprintf("%s: expected a value of the kind that export writes", wrong.JSONPointer[1:]))
		} else if err != nil {
			return nil, nil, refuse(fmt.Sprintf("expected one JSON object a line, as export writes them (%v)", err))
		}
		unknown := slices.Sorted(maps.Keys(l.Unknown))
		if l.Note.At, err = parseTime(l.At); err == nil {
			err = CleanImport(ws, &l.Note)
		}
		if err != nil {
			why := fault.As(err, fault.InvalidArguments).Message
			if len(unknown) > 0 { // which may be the cause
				why += fmt.Sprintf(" (%.40q is not a member of a note)", unknown[0])
			}
			return nil, nil, refuse(why)
		}
		for _, member := range unknown {
			if len(ignored) < maxIgnored && !slices.Contains(ignored, member) {
				ignored = append(ignored, member)
			}
		}
		notes = append(notes, l.Note)
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, nil, refuse(fmt.Sprintf("expected one note a line, in at most %d MiB", maxLine>>20))
	} else if err != nil {
		return nil, nil, refuse(err)
	}
	return notes, ignored, nil
}

// parseTime reads RFC 3339, and what databases, git and Python write in its place. A time with no offset is in UTC.
func parseTime(s string) (time.Time, error) {
	joined := strings.ReplaceAll(strings.Replace(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(s)), " UTC"), " ", "T", 1), " ", "")
	if joined == "" {
		return time.Time{}, nil
	}
	for _, clock := range []string{"T15:04:05", "T15:04", ""} {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07", ""} {
			if t, err := time.Parse(time.DateOnly+clock+offset, joined); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, fault.Invalid("at: expected a time such as 2026-01-31T09:30:00Z, got %.40q", s)
}

// CleanImport makes a note that was read from a file fit for Import.
// One that a person wrote needs only a key and a text.
func CleanImport(ws *workspace.Workspace, n *store.Note) (err error) {
	if err := clean(ws, n); err != nil {
		return err
	}
	if n.Agent != "" {
		if n.Agent, err = field.CleanName(n.Agent); err != nil {
			return fault.Invalid("agent: %v", err)
		}
	}
	for _, c := range n.Files {
		if sum, err := hex.DecodeString(c.SHA256); err != nil || len(sum) != 0 && len(sum) != 32 {
			return fault.Invalid("files: %s: expected a sha256 of 64 hex digits", c.Path)
		}
	}
	switch {
	case n.Version < 0 || n.Version > 1<<30:
		return fault.Invalid("version: expected 1 to %d, got %d", 1<<30, n.Version)
	case !n.At.IsZero() && !n.At.Equal(time.Unix(0, n.At.UnixNano())):
		return fault.Invalid("at: %s is out of range", n.At.Format(time.RFC3339))
	case n.Deleted && (n.Pinned || n.Text != "" || n.Zone != "" || len(n.Tags)+len(n.Files) > 0):
		return fault.Invalid("a deletion has no text, zone, tags or files, and is not pinned")
	case n.Version == 0:
		n.Version = 1
		_, err = cite(ws, n.Files)
	}
	return err
}
