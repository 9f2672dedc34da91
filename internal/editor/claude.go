package editor

import (
	"slices"
	"strings"
)

// Claude Code, and the two hosts that copied its hooks.

const (
	claudeEdits = "Edit|MultiEdit|Write|NotebookEdit"
	vscodeEdits = "create_file|replace_string_in_file|multi_replace_string_in_file|insert_edit_into_file|edit_notebook_file|apply_patch|createFile|editFiles"
	ownTools    = "mcp__castellan__castellan_.*"
)

func among(tool, names string) bool { return slices.Contains(strings.Split(names, "|"), tool) }

func claudeHost() Host {
	hooks := []hook{
		{event: "SessionStart", moment: started, canTell: true},
		{event: "UserPromptSubmit", moment: prompted, canTell: true},
		{event: "PreToolUse", moment: beforeTool, canTell: true, matcher: "^(" + claudeEdits + "|" + ownTools + ")$"},
		{event: "PostToolUse", moment: afterTool, canTell: true},
		{event: "PostToolUseFailure", moment: afterTool, canTell: true},
		{event: "PermissionRequest", moment: asking},
		{event: "Notification", matcher: "permission_prompt|idle_prompt"},
		{event: "Stop", moment: turnEnded},
		{event: "SessionEnd", moment: closed},
	}
	read := func(p payload) event {
		e, failed := p.event(hooks), p.Event == "PostToolUseFailure"
		switch {
		case among(p.Tool, claudeEdits) && !failed:
			e.edits(p.input())
		case among(p.Tool, "Bash|PowerShell") && failed && !p.Interrupted:
			e.failed(p.input(), p.Error)
		case p.Notification == "permission_prompt":
			e.moment = asking
		case p.Notification == "idle_prompt": // the only sign of a turn that was interrupted
			e.moment = turnEnded
		}
		return e
	}
	return Host{
		Name:     "claude",
		Approval: "restart Claude Code, and approve the castellan server when it asks",
		signs:    []string{".claude", "CLAUDE.md"},
		programs: []string{"claude"},
		server:   serverWiring{files: []string{".mcp.json"}, table: "mcpServers", entry: stdioServer()},
		hooks:    hookWiring{file: ".claude/settings.json", hooks: hooks, grouped: true, handler: handler{Type: "command", Command: guarded("claude"), Timeout: 5}},
		dialect:  dialect{read, claudeReply},
	}
}

func codexHost() Host {
	hooks := []hook{
		{event: "SessionStart", moment: started, canTell: true},
		{event: "UserPromptSubmit", moment: prompted, canTell: true},
		{event: "PreToolUse", moment: beforeTool, canTell: true, matcher: "^(apply_patch|" + ownTools + ")$"},
		{event: "PostToolUse", moment: afterTool, canTell: true},
		{event: "PermissionRequest", moment: asking},
		{event: "Stop", moment: turnEnded},
		{event: "SessionEnd", moment: closed},
	}
	read := func(p payload) event {
		e, in, output := p.event(hooks), p.input(), textOf(p.Response)
		switch {
		case p.Tool == "apply_patch":
			e.edits(in)
		case p.Tool == "Bash" && looksFailed(in.Command, output):
			e.failed(in, output)
		}
		return e
	}
	server := serverEntry{Command: words{program}, Args: []string{"mcp"}}
	// Codex gives a server only the variables that it is told to.
	server.Forward = []string{"CASTELLAN_AGENT", "CASTELLAN_ROOT", "CASTELLAN_GOAL_ID", "CASTELLAN_STORE", "PGPASSWORD", "XDG_CONFIG_HOME", "TMUX", "TMUX_PANE"}
	return Host{
		Name:     "codex",
		Approval: "restart Codex, trust this project, and trust the hooks in /hooks (it skips them silently until then)",
		signs:    []string{".codex"},
		programs: []string{"codex"},
		server:   serverWiring{files: []string{".codex/config.toml"}, table: "mcp_servers", entry: server},
		// Codex allows a SessionEnd hook no more than 3 seconds.
		hooks:   hookWiring{file: ".codex/hooks.json", hooks: hooks, grouped: true, handler: handler{Type: "command", Command: guarded("codex"), Timeout: 3}},
		shared:  true,
		dialect: dialect{read, claudeReply},
	}
}

func vscodeHost() Host {
	hooks := []hook{
		{event: "SessionStart", moment: started, canTell: true},
		{event: "UserPromptSubmit", moment: prompted},
		{event: "PreToolUse", moment: beforeTool, canTell: true},
		{event: "PostToolUse", moment: afterTool, canTell: true},
		{event: "PreCompact", moment: compacting},
		{event: "Stop", moment: turnEnded},
	}
	read := func(p payload) event {
		e, in, output := p.event(hooks), p.input(), textOf(p.Response)
		switch {
		case among(p.Tool, vscodeEdits+"|"+claudeEdits):
			e.edits(in)
		case among(p.Tool, "run_in_terminal|runTerminalCommand") && looksFailed(in.Command, output):
			e.failed(in, output)
		}
		return e
	}
	// VS Code shows a denial's reason to the user, and only the context to the model.
	reply := func(e event, v verdict) any {
		r := nestedReply(e, v)
		r.Output.Context = v.text
		return r
	}
	return Host{
		Name:     "vscode",
		Approval: "trust the castellan server when VS Code asks, or start it from MCP: List Servers",
		signs:    []string{".vscode"},
		programs: []string{"code", "code-insiders"},
		server:   serverWiring{files: []string{".vscode/mcp.json"}, table: "servers", entry: stdioServer("--root", workspaceFolder)},
		hooks:    hookWiring{file: ".github/hooks/castellan.json", hooks: hooks, handler: handler{Type: "command", Command: guarded("vscode"), Timeout: 5}},
		dialect:  dialect{read, reply},
		shared:   true,
	}
}

// nested is the reply that these hosts and Gemini CLI share. Its zero value is no opinion.
type nested struct {
	Output struct {
		Event    string `json:"hookEventName"`
		Decision string `json:"permissionDecision,omitzero"`
		Reason   string `json:"permissionDecisionReason,omitzero"`
		Context  string `json:"additionalContext,omitzero"`
	} `json:"hookSpecificOutput,omitzero"`
}

func nestedReply(e event, v verdict) (r nested) {
	switch {
	case v.deny:
		r.Output.Event, r.Output.Decision, r.Output.Reason = e.name, "deny", v.text
	case v.text != "":
		r.Output.Event, r.Output.Context = e.name, v.text
	}
	return r
}

func claudeReply(e event, v verdict) any { return nestedReply(e, v) }
