package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/episode"
	"castellan/registry"
)

// sdkEverything builds the Go SDK's conformance server, whose module this one already requires.
var sdkEverything = sync.OnceValues(func() (string, error) {
	program := filepath.Join(os.Getenv("XDG_CACHE_HOME"), "everything-server.exe")
	out, err := exec.Command("go", "build", "-o", program, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, out)
	}
	return program, err
})

// listening starts that server on loopback, and returns its URL.
func (p project) listening(program string, stateless bool) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	p.must(err)
	address := free.Addr().String()
	free.Close()
	cmd := p.command(program, "-http", address, fmt.Sprint("-stateless=", stateless))
	p.must(cmd.Start())
	p.Cleanup(func() { _ = cmd.Wait() })
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) { // it says that it listens before it does
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
			return "http://" + address
		} else if time.Now().After(deadline) {
			p.Fatal(err)
		}
	}
}

// A probe is a call, and what its result must hold.
type probe struct{ tool, args, want string }

// tryEverywhere makes the calls through `castellan mcp`, and then from an episode's observation.
func (p project) tryEverywhere(probes []probe) {
	p.castellan("mcp", "reload") // which waits for a slow start
	c := p.serve()
	for _, probe := range probes {
		r := c.reply(probe.tool, probe.args)
		for r.Method != "" {
			r, _ = c.receive()
		}
		contains(p, probe.tool+": "+string(r.Result), probe.want)
	}

	var calls []string
	for _, probe := range probes {
		calls = append(calls, fmt.Sprintf(`{"tool":%q,"args":%s}`, probe.tool, probe.args))
	}
	p.write("observation", `{"mcp_tools":[`+strings.Join(calls, ",")+`]}`)
	record := decode[episode.Record](p, p.castellan("run", "--goal", "call them", "--plugin", "shell", "--mcp", "--json", "--", "cat", "observation"))
	for i, probe := range probes {
		contains(p, probe.tool+": "+string(record.Wakes[0].Calls[i].Result), probe.want)
	}
}

func TestTheGoSDKsServerByStdioAndHTTP(t *testing.T) {
	t.Parallel()
	program, err := sdkEverything()
	if err != nil {
		t.Fatal(err)
	}
	host := newProject(t)
	p := gatewayProject(t, `"stdio":{"command":%q},"modern":{"url":%q},"legacy":{"url":%q}`, program, host.listening(program, true), host.listening(program, false))
	var probes []probe
	for _, server := range []string{"stdio", "modern", "legacy"} {
		prefix := "mcp__" + server + "__test_"
		probes = append(probes,
			probe{prefix + "simple_text", `{}`, "simple text response"},
			probe{prefix + "multiple_content_types", `{}`, `"mimeType":"image/png"`},
			probe{prefix + "audio_content", `{}`, `"type":"audio"`},
			probe{prefix + "error_handling", `{}`, `"isError":true`},
			probe{prefix + "x_mcp_header", `{"region":"eu-west"}`, "eu-west"},
			probe{prefix + "input_required_result_elicitation", `{}`, "upstream_unavailable"},
			probe{"ListMcpResources", `{"server":"` + server + `"}`, "test://static-text"},
			probe{"ReadMcpResource", `{"server":"` + server + `","uri":"test://static-text"}`, "static text resource"},
		)
	}
	p.tryEverywhere(probes)
}

func TestTheReferenceServers(t *testing.T) {
	t.Parallel()
	bin := filepath.Join(npmModules(t), ".bin", "mcp-server-")
	p := gatewayProject(t, `"files":{"command":%q,"args":["${workspaceFolder}"]},"memory":{"command":%q,"env":{"MEMORY_FILE_PATH":"${workspaceFolder}/graph"}},"everything":{"command":%q}`,
		bin+"filesystem", bin+"memory", bin+"everything")
	p.write("long.txt", strings.Repeat("é", 20_000))
	p.tryEverywhere([]probe{
		{"mcp__files__write_file", `{"path":"a.txt","content":"hello"}`, "Successfully wrote"},
		{"mcp__files__read_text_file", `{"path":"a.txt"}`, `"structuredContent":{"content":"hello"}`},
		{"mcp__files__read_text_file", `{"path":"long.txt"}`, "Cut after 25000 of 40000 bytes"},
		{"mcp__memory__create_entities", `{"entities":[{"name":"parser","entityType":"package","observations":["is recursive"]}]}`, `"entities"`},
		{"mcp__memory__search_nodes", `{"query":"recursive"}`, `"name":"parser"`},
		{"mcp__everything__get-sum", `{"a":"1","b":2}`, "is 3"},
		{"mcp__everything__get-tiny-image", `{}`, `"type":"image"`},
		{"ReadMcpResource", `{"server":"everything","uri":"demo://resource/dynamic/text/1"}`, "Resource 1"},
		{"castellan_search_tools", `{"query":"add two numbers","limit":1}`, "mcp__everything__get-sum"},
		{"castellan_describe_tool", `{"name":"mcp__memory__read_graph"}`, `"server":"memory","upstream_name":"read_graph"`},
	})
}

func TestSearchQualityThroughTheTool(t *testing.T) {
	t.Parallel()
	data := os.Getenv("CASTELLAN_TESTDATA")
	if data == "" {
		t.Skip("needs labelled queries, as $CASTELLAN_TESTDATA/tool-search/SET/{tools,queries}.jsonl")
	}
	for set, want := range map[string][2]float64{"azure-mcp": {0.79, 0.96}, "mcpproxy-golden": {0.55, 0.83}} {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			p := gatewayProject(t, "")
			tools := map[string]string{}
			for line := range strings.Lines(p.read(filepath.Join(data, "tool-search", set, "tools.jsonl"))) {
				tools[strings.Trim(string(decode[map[string]jsontext.Value](t, line)["server"]), `"`)] += line
			}
			for server, definitions := range tools {
				p.write(server, definitions)
				p.castellan("mcp", "add", server, "fake-mcp", "-definitions", server)
			}
			p.castellan("mcp", "reload")
			c := p.serve()
			var queries, first, top float64
			for line := range strings.Lines(p.read(filepath.Join(data, "tool-search", set, "queries.jsonl"))) {
				q := decode[struct {
					Query    string   `json:"query"`
					Relevant []string `json:"relevant"`
				}](t, line)
				rank := slices.IndexFunc(call[registry.Hits](c, "search_tools", `{"query":%s}`, p.encode(q.Query)).Hits, func(hit registry.Hit) bool {
					d := call[registry.ExternalDescription](c, "describe_tool", `{"name":%q}`, hit.Name)
					return slices.Contains(q.Relevant, d.Server+"/"+d.UpstreamName)
				})
				if queries++; rank >= 0 {
					top++
				}
				if rank == 0 {
					first++
				}
			}
			if t.Logf("hit@1 %.3f, hit@5 %.3f", first/queries, top/queries); first/queries < want[0] || top/queries < want[1] {
				t.Errorf("want at least %v", want)
			}
		})
	}
}
