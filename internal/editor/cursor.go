package editor

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

type cursorReply struct {
	Permission string `json:"permission,omitzero"`
	ToUser     string `json:"user_message,omitzero"`
	ToAgent    string `json:"agent_message,omitzero"`
	Context    string `json:"additional_context,omitzero"`
	Continue   bool   `json:"continue,omitzero"`
}

func cursorHost() Host {
	const edits = "Write|Delete"
	hooks := []hook{
		{event: "sessionStart", moment: started, canTell: true},
		{event: "beforeSubmitPrompt", moment: prompted},
		{event: "preToolUse", moment: beforeTool, matcher: "^(" + edits + "|MCP:.*castellan_.*)$"},
		{event: "postToolUse", moment: afterTool, canTell: true},
		{event: "postToolUseFailure", moment: afterTool},
		{event: "preCompact", moment: compacting},
		{event: "stop", moment: turnEnded},
		{event: "sessionEnd", moment: closed},
	}
	// These repeat what the generic events say, so init does not wire them, but a person may.
	specific := []hook{
		{event: "beforeMCPExecution", moment: beforeTool},
		{event: "afterMCPExecution", moment: afterTool},
		{event: "afterFileEdit", moment: afterTool},
	}
	read := func(p payload) event {
		var shell struct {
			ExitCode int    `json:"exitCode"`
			Stdout   string `json:"stdout"`
			Stderr   string `json:"stderr"`
			Output   string `json:"output"`
		}
		if p.Tool == "Shell" {
			_ = decode(unquote(p.Output), &shell) // any other output has no exit code
		}
		e, failed := p.event(slices.Concat(hooks, specific)), p.Event == "postToolUseFailure"
		if len(p.WorkspaceRoots) > 0 {
			e.project = cmp.Or(e.project, cursorPath(p.WorkspaceRoots[0]))
			e.cwd = e.project
		}
		switch {
		case p.Event == "afterFileEdit":
			e.edits(toolInput{File: p.File})
		case among(p.Tool, edits) && !failed:
			e.edits(p.input())
		case p.Tool == "Shell" && (failed && !p.Interrupted || shell.ExitCode != 0):
			e.failed(p.input(), strings.Join([]string{p.ErrorMessage, shell.Output, shell.Stdout, shell.Stderr}, "\n"))
		}
		return e
	}
	reply := func(e event, v verdict) any {
		if v.deny {
			return cursorReply{Permission: "deny", ToUser: v.text, ToAgent: v.text}
		}
		return cursorReply{Context: v.text, Continue: e.moment == prompted}
	}
	return Host{
		Name:     "cursor",
		Approval: "trust this workspace, and turn the castellan server on in Cursor's MCP settings",
		signs:    []string{".cursor", ".cursorrules"},
		programs: []string{"cursor", "cursor-agent"},
		server:   serverWiring{files: []string{".cursor/mcp.json"}, table: "mcpServers", entry: stdioServer("--root", workspaceFolder)},
		// Cursor goes on quietly when a hook's program is missing, so the command needs no guard.
		hooks:   hookWiring{file: ".cursor/hooks.json", version: 1, hooks: hooks, handler: handler{Command: program + " hook cursor", Timeout: 5}},
		dialect: dialect{read, reply},
		shared:  true,
	}
}

// cursorPath undoes the form "/c:/src" in which Cursor gives a Windows folder.
func cursorPath(path string) string {
	if rest := strings.TrimPrefix(path, "/"); filepath.VolumeName(rest) != "" {
		return rest
	}
	return path
}
