package agenttest

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// model serves a script in the Anthropic, Gemini and OpenAI streaming formats.
// The first element of a request's path names the CLI that sent it.
type model struct {
	t      *testing.T
	script Script
	calls  atomic.Int64

	mu   sync.Mutex
	seen []Conversation
}

// request holds what the script needs from any of the three formats.
type request struct {
	Messages []jsontext.Value `json:"messages"` // Anthropic
	Contents []jsontext.Value `json:"contents"` // Gemini
	Input    []jsontext.Value `json:"input"`    // OpenAI
	Tools    []tool           `json:"tools"`
}

type tool struct {
	Name      string `json:"name"`
	Functions []tool `json:"functionDeclarations"`
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	cli, path, _ := strings.Cut(r.URL.Path[1:], "/")
	var stream func(io.Writer, Step, string)
	switch {
	case path == "v1/messages":
		stream = streamAnthropic
	case path == "v1/responses":
		stream = streamOpenAI
	case strings.HasSuffix(path, ":streamGenerateContent"):
		stream = streamGemini
	default:
		http.NotFound(w, r)
		return
	}
	var req request
	if err := json.UnmarshalRead(r.Body, &req); err != nil {
		m.t.Logf("%s: %v", r.URL.Path, err)
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	step := Say("ok") // A request without tools is the CLI's own errand, such as a title.
	if len(req.Tools) > 0 {
		c := req.conversation(CLI(cli))
		m.mu.Lock()
		m.seen = append(m.seen, c)
		m.mu.Unlock()
		step = m.script(c)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	stream(w, step, fmt.Sprintf("call_%d", m.calls.Add(1)))
}

func (req request) conversation(cli CLI) Conversation {
	c := Conversation{CLI: cli}
	for _, t := range req.Tools {
		for _, f := range append(t.Functions, t) {
			if f.Name != "" {
				c.Tools = append(c.Tools, f.Name)
			}
		}
	}
	heard, speaking := &c.Prompt, false
	for _, raw := range slices.Concat(req.Messages, req.Contents, req.Input) {
		var item struct {
			Role string `json:"role"`
			Type string `json:"type"`
		}
		_ = json.Unmarshal(raw, &item) // An item of another shape is not the model's.
		own := item.Role == "assistant" || item.Role == "model" || strings.HasSuffix(item.Type, "_call")
		if !own {
			*heard += words(raw)
		} else if !speaking { // calls in parallel are one step
			c.Results = append(c.Results, "")
			heard = &c.Results[len(c.Results)-1]
		}
		speaking = own
	}
	return c
}

// words returns the text in a message, wherever its format nests it.
func words(message jsontext.Value) string {
	var all strings.Builder
	dec := jsontext.NewDecoder(strings.NewReader(string(message)))
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return all.String()
		}
		if _, n := dec.StackIndex(dec.StackDepth()); token.Kind() != '"' || n%2 == 1 {
			continue
		}
		text := token.String()
		switch dec.StackPointer().LastToken() {
		case "text", "content", "output", "error":
			all.WriteString(text + "\n")
		}
	}
}

func streamAnthropic(w io.Writer, s Step, id string) {
	event(w, "message_start", `"message":{"id":%s,"type":"message","role":"assistant","model":"script","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`, "msg_"+id)
	stop := "end_turn"
	for i, s := range append([]Step{s}, s.also...) {
		if s.Tool == "" {
			event(w, "content_block_start", `"index":%s,"content_block":{"type":"text","text":""}`, i)
			event(w, "content_block_delta", `"index":%s,"delta":{"type":"text_delta","text":%s}`, i, s.Text)
		} else {
			stop = "tool_use"
			event(w, "content_block_start", `"index":%s,"content_block":{"type":"tool_use","id":%s,"name":%s,"input":{}}`, i, fmt.Sprint(id, "_", i), s.Tool)
			event(w, "content_block_delta", `"index":%s,"delta":{"type":"input_json_delta","partial_json":%s}`, i, encode(s.Args))
		}
		event(w, "content_block_stop", `"index":%s`, i)
	}
	event(w, "message_delta", `"delta":{"stop_reason":%s},"usage":{"output_tokens":1}`, stop)
	fmt.Fprint(w, "event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n")
}

func streamOpenAI(w io.Writer, s Step, id string) {
	event(w, "response.created", `"response":{"id":%s}`, id)
	var items []jsontext.Value
	for i, s := range append([]Step{s}, s.also...) {
		items = append(items, jsontext.Value(openAIItem(s, fmt.Sprint(id, "_", i))))
		event(w, "response.output_item.done", `"item":%s`, items[i])
	}
	event(w, "response.completed", `"response":{"id":%s,"status":"completed","output":%s}`, id, items)
}

func openAIItem(s Step, id string) (item string) {
	switch s.Tool {
	case "":
		item = object(`"type":"message","id":%s,"role":"assistant","content":[{"type":"output_text","text":%s}]`, "msg_"+id, s.Text)
	case "apply_patch":
		item = object(`"type":"custom_tool_call","call_id":%s,"name":%s,"input":%s`, id, s.Tool, s.Args)
	default:
		var namespace *string
		if s.namespace != "" {
			namespace = &s.namespace
		}
		item = object(`"type":"function_call","call_id":%s,"namespace":%s,"name":%s,"arguments":%s`, id, namespace, s.Tool, encode(s.Args))
	}
	return item
}

func streamGemini(w io.Writer, s Step, _ string) {
	part := `{"text":` + encode(s.Text) + `}`
	if s.Tool != "" {
		part = `{"functionCall":{"name":` + encode(s.Tool) + `,"args":` + encode(s.Args) + `}}`
	}
	fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}]}`+"\n\n", part)
}

// event sends one server-sent event, whose members are given as to object.
func event(w io.Writer, kind, members string, values ...any) {
	fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, object(`"type":%s,`+members, append([]any{kind}, values...)...))
}

// object returns a JSON object. Each of the values fills a %s in members as JSON.
func object(members string, values ...any) string {
	encoded := make([]any, len(values))
	for i, v := range values {
		encoded[i] = encode(v)
	}
	return "{" + fmt.Sprintf(members, encoded...) + "}"
}

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}
