package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A Stamp is a line that an agent adds to the user's own settings as it starts, with no option against it.
// It is no part of the agent's work, so a run takes it out again.
type Stamp struct {
	File string `json:"file"`
	// The agent replaces the file's first bytes, Before, with After.
	Before string `json:"before"`
	After  string `json:"after"`
}

// Unstamp takes out those of the stamps that have been made. Other edits of their files stay.
func Unstamp(stamps []Stamp) (err error) {
	for _, s := range stamps {
		data, failure := os.ReadFile(s.File)
		if rest, stamped := strings.CutPrefix(string(data), s.After); stamped {
			failure = os.WriteFile(s.File, []byte(s.Before+rest), 0o600)
		}
		if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// opencodeStamps returns the $schema that opencode puts after the opening brace of any settings that lack one.
func opencodeStamps(dir string) (stamps []Stamp) {
	const after = "{\n  \"$schema\": \"" + opencodeSchema + "\","
	for _, name := range []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"} {
		file := filepath.Join(dir, name)
		data, _ := os.ReadFile(file) // opencode does not stamp what it cannot read
		if lead, _, ok := strings.Cut(string(data), "{"); ok && strings.Trim(lead, "\ufeff \t\r\n") == "" && !strings.HasPrefix(string(data), after) {
			stamps = append(stamps, Stamp{File: file, Before: lead + "{", After: after})
		}
	}
	return stamps
}
