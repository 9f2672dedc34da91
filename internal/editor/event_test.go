//go:build unix

package editor

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func mustParse(t *testing.T, host, members string) (event, Host) {
	t.Helper()
	h, err := Lookup(host)
	if err != nil {
		t.Fatal(err)
	}
	common := `"session_id":"c","cwd":"/p"`
	if host == "cursor" {
		common = `"conversation_id":"c","cursor_version":"3.0","workspace_roots":["/p"],"user_email":null`
	}
	e, h, err := parse(h, []byte("{"+common+","+members+"}"))
	if err != nil {
		t.Fatal(err)
	}
	return e, h
}

// The events of Claude Code, Codex and Gemini CLI are as those programs sent them;
// Cursor's and VS Code's follow their documents.
func TestEvents(t *testing.T) {
	const granted = `"{\"granted\":true,\"token\":71}"`
	for _, c := range []struct {
		host, event, members string
		want                 event
	}{
		{"claude", "PreToolUse", `"tool_name":"Write","tool_input":{"file_path":"/p/a.go","content":"*** Add File: x"}`, event{moment: beforeTool, files: []string{"/p/a.go"}}},
		{"claude", "PostToolUse", `"tool_name":"NotebookEdit","tool_input":{"notebook_path":"/p/n.ipynb"}`, event{moment: afterTool, files: []string{"/p/n.ipynb"}}},
		{"claude", "PostToolUse", `"tool_name":"Read","tool_input":{"file_path":"/p/a.go"}`, event{moment: afterTool}},
		{"claude", "PostToolUseFailure", `"tool_name":"Edit","tool_input":{"file_path":"/p/a.go"},"error":"no match"`, event{moment: afterTool}},
		{"claude", "PostToolUseFailure", `"tool_name":"Bash","error":"Exit code 3\na.go:1: \ud83d"`, event{moment: afterTool, failure: "a.go:1:"}},
		{"claude", "PostToolUseFailure", `"tool_name":"Bash","error":"a.go:1: x","is_interrupt":true`, event{moment: afterTool}},
		{"claude", "PostToolUse", `"tool_name":"mcp__castellan__castellan_claim_zone","tool_response":` + granted, event{moment: afterTool, tool: claimTool, token: 71}},
		{"claude", "PostToolUse", `"tool_name":"mcp__castellan__castellan_claim_zone","tool_response":"{\"granted\":false,\"conflicts\":[{\"reason\":\"granted:true token:5\"}]}"`, event{moment: afterTool, tool: claimTool}},
		{"claude", "Notification", `"notification_type":"permission_prompt"`, event{moment: asking}},
		{"claude", "Notification", `"notification_type":"idle_prompt"`, event{moment: turnEnded}},
		{"claude", "SomethingNew", `"more":1`, event{}},
		{"claude", "preToolUse", `"cursor_version":"3.0","tool_name":"Delete","tool_input":{"file_path":"a.go"}`, event{host: "cursor", moment: beforeTool, files: []string{"/p/a.go"}}},
		{"claude", "PreToolUse", `"timestamp":"t","tool_name":"create_file","tool_input":{"filePath":"/p/a.go"}`, event{host: "vscode", moment: beforeTool, files: []string{"/p/a.go"}}},

		{"codex", "PreToolUse", `"tool_name":"apply_patch","tool_input":{"command":"*** Begin Patch\r\n*** Update File: a b.go\r\n*** Move to: /p/c.go\r\n+*** Add File: no\r\n*** Delete File: d/../e.go\r\n*** End Patch"}`, event{moment: beforeTool, files: []string{"/p/a b.go", "/p/c.go", "/p/e.go"}}},
		{"codex", "PostToolUse", `"tool_name":"Bash","tool_input":{"command":"go build"},"tool_response":"# p\n./a.go:3:1: undefined: x\n"`, event{moment: afterTool, failure: "./a.go:3:1"}},
		{"codex", "PostToolUse", `"tool_name":"Bash","tool_input":{"command":"rg -n error"},"tool_response":"a.go:3: error\n"`, event{moment: afterTool}},
		{"codex", "PostToolUse", `"tool_name":"Bash","tool_input":{"command":"go test -v"},"tool_response":"    a_test.go:3: logged\n--- PASS: TestA\n"`, event{moment: afterTool}},
		{"codex", "PostToolUse", `"tool_name":"mcp__castellan__castellan_claim_zone","tool_response":{"content":[{"type":"text","text":` + granted + `}]}`, event{moment: afterTool, tool: claimTool, token: 71}},

		{"gemini", "BeforeTool", `"tool_name":"replace","tool_input":{"file_path":"a.go"}`, event{moment: beforeTool, files: []string{"/p/a.go"}}},
		{"gemini", "AfterTool", `"tool_name":"replace","tool_input":{"file_path":"a.go"},"tool_response":{"error":{"message":"no match"}}`, event{moment: afterTool}},
		{"gemini", "AfterTool", `"tool_name":"run_shell_command","tool_input":{"dir_path":"sub"},"tool_response":{"llmContent":"<untrusted_context>\nOutput: a.go:1: x\nExit Code: 3\n"}`, event{moment: afterTool, failure: "a.go:1: x", cwd: "/p/sub"}},
		{"gemini", "AfterTool", `"tool_name":"run_shell_command","tool_response":{"llmContent":"Output: a.go:1: x\nProcess Group PGID: 9"}`, event{moment: afterTool}},
		{"gemini", "AfterTool", `"tool_name":"mcp_castellan_castellan_claim_zone","tool_response":{"llmContent":[],"returnDisplay":` + granted + `}`, event{moment: afterTool, tool: claimTool, token: 71}},
		{"gemini", "PreCompress", `"trigger":"auto"`, event{}},
		{"gemini", "PreCompress", `"trigger":"manual"`, event{moment: compacting}},

		{"cursor", "preToolUse", `"tool_name":"Write","tool_input":{"file_path":"a.go"}`, event{moment: beforeTool, files: []string{"/p/a.go"}}},
		{"cursor", "preToolUse", `"tool_name":"MCP:castellan_read_field","tool_input":"{}"`, event{moment: beforeTool, tool: "castellan_read_field"}},
		{"cursor", "postToolUse", `"tool_name":"Shell","tool_output":"{\"exitCode\":1,\"stdout\":\"a.go:1: x\"}"`, event{moment: afterTool, failure: "a.go:1: x"}},
		{"cursor", "postToolUse", `"tool_name":"Shell","tool_output":"{\"exitCode\":0,\"stdout\":\"a.go:1: x\"}"`, event{moment: afterTool}},
		{"cursor", "postToolUseFailure", `"tool_name":"Shell","error_message":"a.go:1: x"`, event{moment: afterTool, failure: "a.go:1: x"}},
		{"cursor", "afterFileEdit", `"file_path":"/p/a.go","edits":[]`, event{moment: afterTool, files: []string{"/p/a.go"}}},
		{"cursor", "afterMCPExecution", `"tool_name":"castellan_claim_zone","result_json":` + granted, event{moment: afterTool, tool: claimTool, token: 71}},

		{"vscode", "PreToolUse", `"tool_name":"multi_replace_string_in_file","tool_input":{"replacements":[{"filePath":"/p/a.go"},{"filePath":"/p/a.go"},{"filePath":"/p/b.go"}]}`, event{moment: beforeTool, files: []string{"/p/a.go", "/p/b.go"}}},
		{"vscode", "PreToolUse", `"tool_name":"editFiles","tool_input":{"files":["a.go"]}`, event{moment: beforeTool, files: []string{"/p/a.go"}}},
		{"vscode", "PreToolUse", `"tool_name":"read_file","tool_input":{"filePath":"/p/a.go"}`, event{moment: beforeTool}},
	} {
		got, _ := mustParse(t, c.host, `"hook_event_name":"`+c.event+`",`+c.members)
		if want := c.want; got.host != cmp.Or(want.host, c.host) || got.conversation != "c" || got.cwd != cmp.Or(want.cwd, "/p") ||
			got.moment != want.moment || !slices.Equal(got.files, want.files) || got.tool != want.tool || got.token != want.token ||
			!strings.Contains(got.failure, want.failure) || (got.failure == "") != (want.failure == "") {
			t.Errorf("%s %s %s\n got %+v\nwant %+v", c.host, c.event, c.members, got, want)
		}
	}
}

func TestReplies(t *testing.T) {
	deny, tell := verdict{deny: true, text: "no"}, verdict{text: "mind"}
	for _, c := range []struct {
		host, members string
		verdict       verdict
		want          string
	}{
		{"claude", `"PreToolUse"`, verdict{}, `{}`},
		{"claude", `"PreToolUse"`, tell, `{"hookSpecificOutput":{"hookEventName":"PreToolUse","additionalContext":"mind"}}`},
		{"codex", `"PreToolUse"`, deny, `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"no"}}`},
		{"vscode", `"PreToolUse"`, deny, `{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"no","additionalContext":"no"}}`},
		{"vscode", `"PreToolUse"`, verdict{}, `{}`},
		{"gemini", `"BeforeTool"`, deny, `{"decision":"deny","reason":"no"}`},
		{"cursor", `"preToolUse"`, deny, `{"permission":"deny","user_message":"no","agent_message":"no"}`},
		{"cursor", `"postToolUse"`, tell, `{"additional_context":"mind"}`},
		{"cursor", `"preToolUse","tool_name":"Write","tool_input":{"file_path":"/p/a.go"}`, verdict{}, `{}`},
		{"cursor", `"preToolUse","tool_name":"Delete","tool_input":{"file_path":"/p/a.go"}`, verdict{}, `{}`},
		{"cursor", `"preToolUse","tool_name":"MCP:castellan_claim_zone"`, verdict{}, `{}`},
	} {
		e, host := mustParse(t, c.host, `"hook_event_name":`+c.members)
		if got, err := json.Marshal(host.dialect.reply(e, c.verdict)); err != nil || string(got) != c.want {
			t.Errorf("%s %s: got %s, %v; want %s", c.host, c.members, got, err, c.want)
		}
	}
}

func FuzzEvent(f *testing.F) {
	for _, members := range []string{
		`"PreToolUse","tool_name":"apply_patch","tool_input":{"command":"*** Update File: a.go\n","replacements":[{"filePath":"b"}]}`,
		`"preToolUse","cursor_version":"3","workspace_roots":["/p"],"tool_name":"Write","tool_input":"{\"file_path\":\"a.go\"}"`,
		`"PostToolUse","timestamp":"t","tool_name":"mcp__castellan__castellan_claim_zone","tool_response":"{\"granted\":true,\"token\":7}"`,
		`"AfterTool","tool_name":"run_shell_command","tool_response":{"llmContent":"Output: a.go:1: x\nExit Code: 3\n"}`,
	} {
		f.Add([]byte(`{"session_id":"c","cwd":"/p","hook_event_name":` + members + `}`))
	}
	hosts := Hosts()
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, h := range hosts {
			e, h, err := parse(h, input)
			if err != nil {
				continue
			}
			if slices.ContainsFunc(e.files, func(file string) bool { return !strings.HasPrefix(file, "/") }) || e.moment != unknown && e.conversation == "" {
				t.Errorf("%s read %+v", h.Name, e)
			}
			if reply, err := json.Marshal(h.dialect.reply(e, verdict{})); err != nil || string(reply) != "{}" && string(reply) != `{"continue":true}` {
				t.Errorf("%s, with nothing to say, replied %s, %v", h.Name, reply, err)
			}
		}
	})
}
