// Package editor brings Castellan into editors and agent CLIs, its hosts. It wires the
// server and the hooks into a project's settings, and it answers the hooks' events.
package editor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// program is found on PATH, so that committed settings work on every machine and in every worktree.
const program = "castellan"

// A Host is an editor or an agent CLI.
type Host struct {
	Name string
	// Approval is what its user must still do, since wiring approves nothing.
	Approval string

	signs    []string // files in a project or a home folder that give it away
	programs []string
	server   serverWiring
	hooks    hookWiring
	dialect  dialect
	shared   bool // one process of it may run several conversations at once
}

// Hosts returns every host.
func Hosts() []Host {
	return []Host{cursorHost(), claudeHost(), codexHost(), geminiHost(), vscodeHost(), opencodeHost()}
}

// Names returns the names of the hosts.
func Names(hosts []Host) []string {
	var names []string
	for _, h := range hosts {
		names = append(names, h.Name)
	}
	return names
}

// Lookup returns the host of this name.
func Lookup(name string) (Host, error) {
	hosts := Hosts()
	i := slices.Index(Names(hosts), strings.ToLower(name))
	if i < 0 {
		return Host{}, fmt.Errorf("unknown host %q: expected one of %s", name, strings.Join(Names(hosts), ", "))
	}
	return hosts[i], nil
}

// Detect returns the hosts that this checkout, or this user, shows signs of using.
func Detect(checkout string) []Host {
	folders := []string{checkout}
	if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders, home)
	}
	return slices.DeleteFunc(Hosts(), func(h Host) bool {
		for _, folder := range folders {
			if slices.ContainsFunc(h.signs, func(sign string) bool { return exists(filepath.Join(folder, sign)) }) {
				return false
			}
		}
		return !slices.ContainsFunc(h.programs, onPath)
	})
}

// OnPath reports whether a host that has this process's PATH can start Castellan.
func OnPath() bool { return onPath(program) }

func onPath(name string) bool {
	_, err := exec.LookPath(name)
	return err == nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// opencode has plugins, but no command hooks.
func opencodeHost() Host {
	return Host{
		Name:     "opencode",
		Approval: "restart opencode",
		signs:    []string{"opencode.json", "opencode.jsonc", ".opencode", ".config/opencode"},
		programs: []string{"opencode"},
		server: serverWiring{
			files: []string{"opencode.json", "opencode.jsonc"}, table: "mcp",
			entry: serverEntry{Type: "local", Command: words{program, "mcp"}},
		},
	}
}
