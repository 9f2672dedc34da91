package editor

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// moment is the point in a conversation at which a hook fires.
type moment int

const (
	unknown    moment = iota
	started           // the model's context is new, or has just been compacted
	compacting        // it is about to be compacted
	prompted
	beforeTool
	afterTool
	asking // for the user's permission
	turnEnded
	closed
)

// event is a hook's input, whichever host sent it.
type event struct {
	host, name      string // the host that sent it, and that host's word for it
	via             string // the host whose settings ran the hook
	moment          moment
	conversation    string
	project, cwd    string // the folder that the host has open, and the one that paths start from
	id              string // the same when one event fires a hook twice; empty if the host gives none
	canTell         bool   // whether the reply can carry context for the model
	tellsBeforeEdit bool   // whether that is so of the host's hook before an edit
	midTurn         bool   // a start that follows compaction

	files   []string       // what an edit changes, as absolute paths
	failure string         // the output of a command that failed
	tool    string         // the tool of Castellan's that is called
	args    jsontext.Value // its arguments
	token   int64          // the claim that it granted
}

// verdict is a hook's answer. There is no way to allow: a hook denies, or has no opinion.
type verdict struct {
	deny bool
	text string // for the model: why it is denied, or else context
}

// A dialect translates between one host and the shared logic.
type dialect struct {
	read  func(payload) event
	reply func(event, verdict) any
}

// payload holds the members of every host's events. They overlap too much to be worth keeping apart.
type payload struct {
	Event          string         `json:"hook_event_name,case:ignore"`
	Session        string         `json:"session_id,case:ignore"`
	Conversation   string         `json:"conversation_id"`
	CursorVersion  string         `json:"cursor_version"`
	Timestamp      string         `json:"timestamp"`
	Cwd            string         `json:"cwd"`
	WorkspaceRoots []string       `json:"workspace_roots"`
	Source         string         `json:"source"`
	Trigger        string         `json:"trigger"`
	Notification   string         `json:"notification_type"`
	Tool           string         `json:"tool_name"`
	ToolUse        string         `json:"tool_use_id"`
	Input          jsontext.Value `json:"tool_input"`
	Response       jsontext.Value `json:"tool_response"`
	Output         jsontext.Value `json:"tool_output"`
	Result         jsontext.Value `json:"result_json"`
	File           string         `json:"file_path"`
	Error          string         `json:"error"`
	ErrorMessage   string         `json:"error_message"`
	Interrupted    bool           `json:"is_interrupt"`
}

// toolInput holds the arguments of every host's editing and shell tools.
type toolInput struct {
	File         string      `json:"file_path,case:ignore"`
	Notebook     string      `json:"notebook_path"`
	Path         string      `json:"path"`
	Files        []string    `json:"files"`
	Replacements []toolInput `json:"replacements"`
	Command      string      `json:"command"` // a command line, or Codex's patch
	Patch        string      `json:"input"`
	Dir          string      `json:"dir_path"`
	WorkingDir   string      `json:"working_directory"`
}

// decode is lenient, as a command's output need not be valid UTF-8.
func decode(data []byte, v any) error {
	return json.Unmarshal(data, v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// parse reads an event that reached host's hook. It also returns the host to answer,
// which may be another: Cursor and VS Code run the hooks in Claude Code's settings too.
func parse(host Host, input []byte) (event, Host, error) {
	via := host.Name
	var p payload
	if err := decode(input, &p); err != nil {
		return event{}, host, fmt.Errorf("the event is not a JSON object that a host would send: %w", err)
	}
	switch {
	case p.CursorVersion != "":
		host = cursorHost()
	case host.Name == "claude" && p.Timestamp != "" && p.event(vscodeHost().hooks.hooks).moment != unknown:
		host = vscodeHost()
	}
	if host.dialect.read == nil {
		return event{}, host, fmt.Errorf("%s has no command hooks", host.Name)
	}
	e := host.dialect.read(p)
	e.host, e.via, e.midTurn = host.Name, via, p.Source == "compact"
	e.tellsBeforeEdit = slices.ContainsFunc(host.hooks.hooks, func(h hook) bool { return h.moment == beforeTool && h.canTell })
	switch {
	case e.name == "":
		return e, host, errors.New("the event has no hook_event_name")
	case e.conversation == "" && e.moment != unknown:
		return e, host, fmt.Errorf("the %s event names no conversation", e.name)
	}
	return e, host, nil
}

// event fills in what all hosts have in common.
func (p payload) event(hooks []hook) event {
	e := event{name: p.Event, conversation: cmp.Or(p.Conversation, p.Session), project: p.Cwd, cwd: p.Cwd, id: cmp.Or(p.ToolUse, p.Timestamp)}
	if i := slices.IndexFunc(hooks, func(h hook) bool { return strings.EqualFold(h.event, p.Event) }); i >= 0 {
		e.name, e.moment, e.canTell = hooks[i].event, hooks[i].moment, hooks[i].canTell
	}
	// Each host puts a prefix of its own before the name, which may hold the server's.
	if at := strings.LastIndex(p.Tool, program+"_"); at >= 0 && !strings.HasPrefix(p.Tool[at:], program+"__") {
		e.tool, e.args = p.Tool[at:], unquote(p.Input)
	}
	if e.moment == afterTool && (e.tool == claimTool || claimsForItself(p.input().Command)) {
		e.token = grantedToken(slices.Concat(p.Response, p.Output, p.Result))
	}
	return e
}

// claimsForItself reports whether a command line asks Castellan for a claim, and not in some agent's name.
func claimsForItself(command string) bool {
	return strings.Contains(command, program+" ") && strings.Contains(command, "claim_zone") &&
		!slices.ContainsFunc([]string{"--agent", "agent=", `"agent"`, "CASTELLAN_AGENT"}, func(s string) bool { return strings.Contains(command, s) })
}

// input returns the tool's arguments, or as many as have the expected types.
func (p payload) input() (in toolInput) {
	_ = decode(unquote(p.Input), &in)
	return in
}

// unquote returns the JSON inside a JSON string, and any other value as it is.
func unquote(value jsontext.Value) jsontext.Value {
	if value.Kind() == '"' {
		return jsontext.Value(textOf(value))
	}
	return value
}

// textOf returns the value if it is a string, or else "".
func textOf(value jsontext.Value) (text string) {
	_ = decode(value, &text)
	return text
}

// grantedToken finds a claim's token in a tool's result. Hosts wrap results in objects,
// lists and strings, to a depth that no document promises, so it goes by the text.
func grantedToken(result []byte) (token int64) {
	bare := strings.NewReplacer(`\n`, "", `\`, "", `"`, "", " ", "", "\n", "").Replace(string(result))
	_, granted, _ := strings.Cut(bare, "granted:")
	if _, digits, ok := strings.Cut(granted, "token:"); ok && strings.HasPrefix(granted, "true") {
		_, _ = fmt.Sscanf(digits, "%d", &token)
	}
	return token
}

// edits records the files that an editing tool's arguments name.
func (e *event) edits(in toolInput) {
	names := append([]string{in.File, in.Notebook, in.Path}, in.Files...)
	for line := range strings.Lines(in.Command + in.Patch) {
		for _, header := range []string{"*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "} {
			if name, ok := strings.CutPrefix(line, header); ok {
				names = append(names, strings.TrimSpace(name))
			}
		}
	}
	for _, name := range names {
		if path := e.abs(name); name != "" && !slices.Contains(e.files, path) {
			e.files = append(e.files, path)
		}
	}
	for _, more := range in.Replacements {
		e.edits(more)
	}
}

// failed records the output of a failed command.
func (e *event) failed(in toolInput, output string) {
	e.cwd, e.failure = e.abs(cmp.Or(in.Dir, in.WorkingDir)), output
}

func (e *event) abs(path string) string {
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(filepath.Join(e.cwd, path))
	}
	return filepath.Clean(path)
}

// looksFailed stands in for the exit status that Codex and VS Code keep from their hooks.
// It knows how common compilers and test runners report, and passes over commands that only show text.
func looksFailed(command, output string) bool {
	if first, _, _ := strings.Cut(strings.TrimSpace(command), " "); slices.Contains([]string{"cat", "sed", "head", "tail", "nl", "grep", "rg", "git", "echo"}, first) {
		return false
	}
	goPackage := false
	for line := range strings.Lines(output) {
		for _, start := range []string{"--- FAIL", "FAIL\t", "FAIL ", " FAIL ", "FAILED ", "panic: ", "Traceback (most recent", "error: ", "error[E"} {
			if strings.HasPrefix(line, start) {
				return true
			}
		}
		if strings.Contains(line, ": error") || strings.Contains(line, " - error TS") || goPackage && strings.Contains(line, ".go:") {
			return true
		}
		goPackage = strings.HasPrefix(line, "# ")
	}
	return false
}

// digest returns a short name for its parts.
func digest(parts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}
