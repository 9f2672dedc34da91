package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// An event is what an editor sends a hook. In its members, FILE is a file that an agent
// might touch or make, REAL one that exists, and HELD one that another agent has claimed.
type event struct {
	name, host, event, members string
	answer                     string // part of the right reply
}

const (
	editFile = `"tool_name":"Edit","tool_input":{"file_path":"FILE","old_string":"a","new_string":"b"}`
	editHeld = `"tool_name":"Write","tool_input":{"file_path":"HELD","content":"b"}`
)

var events = []event{
	{"a session's start", "claude", "SessionStart", `"source":"startup"`, "additionalContext"},
	{"a prompt", "claude", "UserPromptSubmit", `"prompt":"go on"`, ""},
	{"before an edit", "claude", "PreToolUse", editFile, ""},
	{"after an edit", "claude", "PostToolUse", editFile, ""},
	{"a failed command", "claude", "PostToolUseFailure", `"tool_name":"Bash","tool_input":{"command":"make"},"error":"Exit code 1\nREAL:3:1: error: no"`, ""},
	{"a permission prompt", "claude", "PermissionRequest", editFile, ""},
	{"a turn's end", "claude", "Stop", `"stop_hook_active":false`, ""},
	{"a denied edit, Claude Code", "claude", "PreToolUse", editHeld, "deny"},
	{"a denied edit, Codex", "codex", "PreToolUse", `"tool_name":"apply_patch","tool_input":{"command":"*** Begin Patch\n*** Update File: HELD\n*** End Patch"}`, "deny"},
	{"a denied edit, Cursor", "cursor", "preToolUse", `"cursor_version":"1",` + editHeld, "deny"},
	{"a denied edit, Gemini CLI", "gemini", "BeforeTool", `"tool_name":"write_file","tool_input":{"file_path":"HELD"}`, "deny"},
	{"a denied edit, VS Code", "vscode", "PreToolUse", `"tool_name":"create_file","tool_input":{"filePath":"HELD"}`, "deny"},
}

// fire runs the hook for one of a conversation's events, and times the whole process.
func (e event) fire(w *workspace, conversation string) time.Duration {
	paths := strings.NewReplacer("FILE", filepath.Join(w.repo, w.zone()), "REAL", filepath.Join(w.repo, w.realFile()), "HELD", filepath.Join(w.repo, "held.go"))
	input := fmt.Sprintf(`{"hook_event_name":%q,"session_id":%q,"tool_use_id":%q,"cwd":%q,%s}`,
		e.event, conversation, w.unique(), w.repo, paths.Replace(e.members))
	reply, took := w.exec(input, w.castellan, "hook", e.host)
	if !strings.Contains(string(reply), e.answer) {
		fail("the hook for %s answered %q", e.name, reply)
	}
	// A hook exits 0 even when it fails, and says so only in a file. One that ran out of time counts as the slow lap that it was.
	const deadline = 750 * time.Millisecond
	for _, dir := range []string{filepath.Join(w.repo, ".castellan"), filepath.Join(w.home, ".cache", "castellan")} {
		path := filepath.Join(dir, "hook-failures.jsonl")
		if failures, err := os.ReadFile(path); err == nil {
			check(os.Remove(path))
			if took < deadline {
				fail("the hook for %s failed: %.1000s", e.event, failures)
			}
		}
	}
	return took
}

// holdFile has another conversation claim HELD. A hook sees the claim being made, or none would know whose it is.
func (w *workspace) holdFile() {
	claim := own("claim_zone", `{"zones":["held.go"],"agent":"holder","ttl_seconds":600}`)
	seen := fmt.Sprintf(`"tool_name":"mcp__castellan__%s","tool_input":%s,"tool_response":%s`, claim.tool, claim.args, w.prepare(claim))
	event{host: "claude", event: "PostToolUse", members: seen}.fire(w, "holder")
}

func (e event) lap(w *workspace) lap {
	w.holdFile()
	return func() time.Duration { return e.fire(w, w.agent()) }
}

func hook(b *bench) {
	w := b.sharedWorkspace(usual)
	say("The whole process, in a workspace of %v.", w.size)
	besidePeer("mcp-go's start")
	for _, e := range events {
		if !b.only.MatchString("Hook: " + e.name) {
			continue
		}
		t := b.race(700*time.Millisecond, e.lap(w), w.startLap(b.mcpgo))
		compare("Hook: "+e.name, t[0], t[1], 1.5)
	}
}
