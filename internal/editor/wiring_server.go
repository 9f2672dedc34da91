package editor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"castellan/internal/jsonc"
	"castellan/internal/text"
	"castellan/internal/workspace"
)

// workspaceFolder is what Cursor and VS Code, which may start a server anywhere, replace with the open folder.
const workspaceFolder = "${workspaceFolder}"

// serverWiring says where a host lists its MCP servers.
type serverWiring struct {
	files []string // the first is the default, and the others are used where they exist
	table string
	entry serverEntry
}

type serverEntry struct {
	Type    string   `json:"type,omitzero"`
	Command words    `json:"command"`
	Args    []string `json:"args,omitzero"`
	Forward []string `json:"-"`
}

// words is a command: a program's name, or for opencode a list that holds the arguments too.
type words []string

func (w words) MarshalJSON() ([]byte, error) {
	if len(w) == 1 {
		return json.Marshal(w[0])
	}
	return json.Marshal([]string(w))
}

func (w *words) UnmarshalJSON(data []byte) error {
	if name := textOf(data); name != "" {
		*w = words{name}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(w))
}

func stdioServer(args ...string) serverEntry {
	return serverEntry{Type: "stdio", Command: words{program}, Args: append([]string{"mcp"}, args...)}
}

func (s serverWiring) file(checkout string) string {
	return s.files[max(0, slices.IndexFunc(s.files, func(file string) bool { return exists(filepath.Join(checkout, file)) }))]
}

// command returns the server's command line as the checkout's settings have it, or nil.
func (s serverWiring) command(checkout string) ([]string, error) {
	path := filepath.Join(checkout, s.file(checkout))
	if filepath.Ext(path) == ".toml" {
		f, err := readTOML(path, s.table)
		if err != nil {
			return nil, err
		}
		return f.command, nil
	}
	f, err := jsonc.Read(path)
	if err != nil {
		return nil, err
	}
	var entry serverEntry
	_, err = f.Get(&entry, s.table, program)
	return append(entry.Command, entry.Args...), err
}

// Wired reports whether the checkout's settings give the host the server, or any of the hooks.
func (h Host) Wired(checkout string) bool {
	return slices.ContainsFunc(h.Plan(checkout, true), func(c Change) bool { return c.Action == Update || c.Action == Delete })
}

// Faulty reports whether a file that mentions Castellan cannot be read as the host's settings.
func (h Host) Faulty(checkout string) bool {
	return slices.ContainsFunc(h.Plan(checkout, true), func(c Change) bool {
		if c.Action != Skip || text.CheckFile(c.path, jsonc.MaxFile) != nil {
			return false
		}
		content, _ := text.ReadFile(c.path)
		return bytes.Contains(content, []byte(program))
	})
}

// ErrForeign means that an entry could run some other program. A project's settings may
// come from anyone, so only the host, which asks its user first, should start that.
var ErrForeign = errors.New("its command is not a plain `castellan mcp`, so doctor will not start it")

// StartServer starts the server as the host would, and returns the number of tools that it lists.
func (h Host) StartServer(ctx context.Context, checkout string) (int, error) {
	command, err := h.server.command(checkout)
	if err != nil {
		return 0, err
	}
	if len(command) == 0 {
		return 0, fmt.Errorf("%s has no castellan server", h.server.file(checkout))
	}
	cmd := exec.CommandContext(ctx, command[0])
	if _, err := exec.LookPath(command[0]); err != nil {
		return 0, fmt.Errorf("the host cannot start the server: %w", err)
	}
	if self, _ := os.Executable(); command[0] != program && !workspace.SameFile(cmd.Path, self) || !onlyServes(command[1:]) {
		return 0, ErrForeign
	}
	cmd.Dir = checkout
	for _, arg := range command[1:] {
		if strings.Contains(arg, workspaceFolder) {
			cmd.Dir = os.TempDir()
		}
		cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, workspaceFolder, checkout))
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	tools, err := listTools(ctx, cmd)
	if err != nil {
		return 0, fmt.Errorf("%s did not answer: %w %s", strings.Join(command, " "), err, text.Clip(strings.TrimSpace(stderr.String()), 300))
	}
	return tools, nil
}

// onlyServes reports whether castellan's arguments make it serve, with no subcommand and no trust given.
func onlyServes(args []string) bool {
	for i := 1; i < len(args); i++ {
		if slices.Contains([]string{"--root", "--agent", "--attach"}, args[i]) {
			i++
		} else if !strings.HasPrefix(args[i], "--") || strings.HasPrefix(args[i], "--trust") {
			return false
		}
	}
	return len(args) > 0 && args[0] == "mcp"
}

func listTools(ctx context.Context, cmd *exec.Cmd) (int, error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "castellan-doctor"}, nil).Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	list, err := session.ListTools(ctx, nil)
	if err != nil {
		return 0, err
	}
	return len(list.Tools), nil
}
