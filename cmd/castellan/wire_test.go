package main

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"castellan/registry"
)

const lastStateful, stateless = "2025-11-25", "2026-07-28"

var revisions = []string{"2024-11-05", "2025-03-26", "2025-06-18", lastStateful, stateless}

// exampleProject returns a workspace that has what the tools' examples speak of.
func exampleProject(t *testing.T) project {
	p := newProject(t)
	p.write("castellan.toml", "[[worker]]\nname = \"fix\"\ncommand = [\"./fix.sh\"]\nsignal = \"failure\"\n")
	return p
}

func (p project) encode(v any) string {
	p.Helper()
	data, err := stdjson.Marshal(v)
	p.must(err)
	return string(data)
}

// conform checks JSON text against the part of a schema that pointer names.
func (p project) conform(text, schema, pointer string) {
	p.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	p.must(compiler.AddResource("urn:schema", decode[any](p, schema)))
	compiled, err := compiler.Compile("urn:schema#" + pointer)
	p.must(err)
	if err := compiled.Validate(decode[any](p, text)); err != nil {
		p.Errorf("%v\nin %s", err, text)
	}
}

// tour checks a client's list of tools, then has it run every example of every tool.
// The client gives each MCP result as JSON text.
func (p project) tour(revision, list string, call func(tool string, args jsontext.Value) string) {
	p.Helper()
	type named struct {
		Name string `json:"name"`
	}
	listed := decode[struct {
		Tools []named `json:"tools"`
	}](p, list).Tools
	for _, tool := range registry.Descriptions() {
		if !slices.Contains(listed, named{tool.Name}) {
			p.Errorf("%s is not listed", tool.Name)
		}
		for _, example := range tool.Examples {
			text := call(tool.Name, example.Arguments)
			result := decode[struct {
				Content []struct {
					Text string `json:"text"`
				} `json:"content"`
				Structured any  `json:"structuredContent"`
				IsError    bool `json:"isError"`
				Meta       any  `json:"_meta"`
			}](p, text)
			if result.IsError || len(result.Content) != 1 || (result.Meta != nil) != (revision == stateless) {
				p.Fatalf("%s %s: got %s", tool.Name, example.Arguments, text)
			}
			object := result.Content[0].Text
			p.conform(object, p.encode(tool.OutputSchema), "")
			if diff := cmp.Diff(decode[any](p, object), result.Structured); revision >= "2025-06-18" && diff != "" {
				p.Errorf("%s: the text and structuredContent differ:\n%s", tool.Name, diff)
			}
		}
	}
}

// A transcript is a session in which each line must fit the schema that MCP publishes.
type transcript struct {
	*client
	revision, schema string
}

// fits checks text against one of the schema's types.
func (s transcript) fits(text, name string) {
	s.Helper()
	if s.revision < lastStateful {
		s.conform(text, s.schema, "/definitions/"+name)
	} else {
		s.conform(text, s.schema, "/$defs/"+name)
	}
}

// hear returns the next line, which must be a message.
func (s transcript) hear() string {
	s.Helper()
	line, err := s.out.ReadString('\n')
	s.must(err)
	s.fits(line, "JSONRPCMessage")
	return line
}

// ask sends a request whose params have these members, and returns the next line.
func (s transcript) ask(method string, members ...string) string {
	s.Helper()
	if s.revision == stateless {
		members = append(members, `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`)
	}
	s.lastID++
	fmt.Fprintf(s.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`+"\n", s.lastID, method, strings.Join(members, ","))
	return s.hear()
}

// result returns the result in a reply, which must be of the named type.
func (s transcript) result(name, reply string) string {
	s.Helper()
	result := string(decode[rpcReply](s, reply).Result)
	s.fits(result, name)
	return result
}

func TestRepliesFitEachRevisionsSchema(t *testing.T) {
	t.Parallel()
	data := os.Getenv("CASTELLAN_TESTDATA")
	if data == "" {
		t.Skip("needs MCP's schemas, as $CASTELLAN_TESTDATA/mcp-schema/REVISION.json")
	}
	for _, name := range append([]string{"bare"}, revisions...) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, revision := exampleProject(t), strings.Replace(name, "bare", revisions[0], 1)
			s := transcript{p.serve(), revision, p.read(filepath.Join(data, "mcp-schema", revision+".json"))}
			switch {
			case name == "bare":
				s.result("InitializeResult", s.ask("initialize"))
			case revision == stateless:
				s.result("DiscoverResult", s.ask("server/discover"))
				s.fits(s.ask("subscriptions/listen", `"notifications":{"toolsListChanged":true}`), "SubscriptionsAcknowledgedNotification")
			default:
				s.result("InitializeResult", s.ask("initialize", `"protocolVersion":"`+revision+`"`))
				s.result("EmptyResult", s.ask("ping"))
			}
			callTool := func(tool string, args jsontext.Value) string {
				return s.result("CallToolResult", s.ask("tools/call", `"name":"`+tool+`"`, `"arguments":`+string(args)))
			}
			p.tour(revision, s.result("ListToolsResult", s.ask("tools/list")), callTool)

			callTool("castellan_deposit_signal", jsontext.Value(`{"zone":7}`))
			s.ask("tools/call", `"name":"no_such_tool"`)
			s.ask("no/such/method")
			if revision >= lastStateful { // earlier schemas have no way to answer a request that has no id
				fmt.Fprintln(s.in, "not JSON")
				s.hear()
			}
			if s.in.Close(); revision == stateless {
				s.result("SubscriptionsListenResult", s.hear())
			}
			if rest, _ := io.ReadAll(s.out); len(rest) > 0 {
				t.Errorf("more output: %s", rest)
			}
		})
	}
}

func TestStdoutCarriesOnlyProtocol(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write(".castellan/trace", "a file where the folder should be, which gives the server something to log")
	p.write("castellan.toml", "not TOML")
	end := p.try(toolCall(1, "read_field", "{}")+"not JSON\n"+toolCall(2, "search_tools", `{"query":"a\nb"}`), "castellan", "mcp")
	var ids [][]byte
	for line := range strings.Lines(end.stdout) {
		ids = append(ids, decode[rpcReply](t, line).ID)
	}
	if got := string(bytes.Join(ids, []byte(" "))); got != "1 null 2" || end.stderr == "" || end.status != 0 {
		t.Errorf("got %+v", end)
	}
}
