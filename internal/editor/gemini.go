package editor

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

func geminiHost() Host {
	const edits = "write_file|replace"
	hooks := []hook{
		{event: "SessionStart", moment: started, canTell: true},
		{event: "BeforeAgent", moment: prompted, canTell: true},
		{event: "BeforeTool", moment: beforeTool, matcher: "^(" + edits + "|mcp_castellan_castellan_.*)$"},
		{event: "AfterTool", moment: afterTool, canTell: true},
		{event: "Notification", moment: asking},
		// The "auto" trigger fires before every request to the model, whether or not it compresses.
		{event: "PreCompress", moment: compacting, matcher: "manual"},
		{event: "AfterAgent", moment: turnEnded},
		{event: "SessionEnd", moment: closed},
	}
	read := func(p payload) event {
		var response struct {
			Content jsontext.Value `json:"llmContent"`
			Error   any            `json:"error"`
		}
		_ = decode(p.Response, &response) // there is none before a tool runs
		e, output := p.event(hooks), textOf(response.Content)
		switch {
		case among(p.Tool, edits) && response.Error == nil:
			e.edits(p.input())
		case p.Tool == "run_shell_command" && strings.Contains(output, "\nExit Code: ") && !strings.Contains(output, "\nExit Code: 0\n"):
			_, output, _ = strings.Cut(output, "Output: ")
			e.failed(p.input(), output)
		case p.Trigger == "auto":
			e.moment = unknown
		}
		return e
	}
	reply := func(e event, v verdict) any {
		if v.deny {
			return struct {
				Decision string `json:"decision"`
				Reason   string `json:"reason"`
			}{"deny", v.text}
		}
		return nestedReply(e, v)
	}
	const file = ".gemini/settings.json"
	return Host{
		Name:     "gemini",
		Approval: "restart Gemini CLI, and trust this folder",
		signs:    []string{".gemini", "GEMINI.md"},
		programs: []string{"gemini"},
		server:   serverWiring{files: []string{file}, table: "mcpServers", entry: serverEntry{Command: words{program}, Args: []string{"mcp"}}},
		hooks:    hookWiring{file: file, hooks: hooks, grouped: true, handler: handler{Name: program, Type: "command", Command: guarded("gemini"), Timeout: 5000}},
		dialect:  dialect{read, reply},
	}
}
