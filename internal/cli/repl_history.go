package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"castellan/internal/gateway/config"
	"castellan/internal/jsonc"
	"castellan/trace"
)

const maxHistory = 500

// history is the console's past lines, less any that hold a secret.
type history struct {
	path  string // empty if the user has no folder
	lines []string
}

func readHistory(dir string) *history {
	if dir == "" {
		return &history{}
	}
	h := &history{path: filepath.Join(dir, "history")}
	data, _ := os.ReadFile(h.path) // there may be none yet
	h.lines = strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
	return h
}

func (h *history) Len() int        { return len(h.lines) }
func (h *history) At(i int) string { return h.lines[len(h.lines)-1-i] }

func (h *history) Add(line string) {
	words := strings.Fields(line)
	// Even a mistyped `/mcp env SERVER NAME VALUE` holds the value.
	setsEnv := len(words) > 3 && (words[0][0] == '/' && !slices.Contains([]string{"add", "trust"}, words[1]) && words[0] != "/tools" || slices.Contains(words[:3], "env"))
	if len(words) == 0 || setsEnv || trace.Mask(line) != line || config.HasSecret(words) || h.Len() > 0 && h.At(0) == line {
		return
	}
	h.lines = append(h.lines[max(0, len(h.lines)+1-maxHistory):], line)
	if h.path != "" {
		_ = jsonc.WriteFile(h.path, []byte(strings.Join(h.lines, "\n")+"\n"), 0o600) // the console works without it
	}
}
