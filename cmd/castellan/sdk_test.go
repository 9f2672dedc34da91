package main

import (
	"bufio"
	stdjson "encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestGoClient(t *testing.T) {
	t.Parallel()
	for _, revision := range revisions {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			p := exampleProject(t)
			session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
				&mcp.CommandTransport{Command: p.command("castellan", "mcp")}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
			p.must(err)
			if got := session.InitializeResult().ProtocolVersion; got != revision {
				t.Errorf("settled on %s", got)
			}
			list, err := session.ListTools(t.Context(), nil)
			p.must(err)
			p.tour(revision, p.encode(list), func(tool string, args jsontext.Value) string {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: stdjson.RawMessage(args)})
				p.must(err)
				return p.encode(result)
			})
			p.must(session.Close())
		})
	}
}

// npmModules returns the folder of npm packages, or skips the test.
func npmModules(t *testing.T) string {
	t.Helper()
	modules := os.Getenv("CASTELLAN_NODE_MODULES")
	if _, err := exec.LookPath("node"); err != nil || modules == "" {
		t.Skip("needs node, and CASTELLAN_NODE_MODULES as .ci/node prints it")
	}
	return modules
}

func TestTypeScriptClients(t *testing.T) {
	t.Parallel()
	modules := npmModules(t)
	for _, c := range []struct{ library, mode, revision string }{
		{"sdk", "legacy", lastStateful},
		{"client", "legacy", lastStateful},
		{"client", "auto", stateless},
	} {
		t.Run(c.library+"/"+c.mode, func(t *testing.T) {
			t.Parallel()
			p := exampleProject(t)
			p.env = append(p.env, "NODE_PATH="+modules)
			script, err := filepath.Abs(filepath.Join("testdata", "client.cjs"))
			p.must(err)
			node := p.command("node", script, c.library, c.mode)
			node.Stderr = t.Output()
			in, err := node.StdinPipe()
			p.must(err)
			out, err := node.StdoutPipe()
			p.must(err)
			p.must(node.Start())
			lines := bufio.NewReader(out)
			next := func() string {
				line, err := lines.ReadString('\n')
				p.must(err)
				return line
			}
			p.tour(c.revision, next(), func(tool string, args jsontext.Value) string {
				fmt.Fprintf(in, `{"name":%q,"arguments":%s}`+"\n", tool, args)
				return next()
			})
			in.Close()
			p.must(node.Wait())
		})
	}
}

func TestInspector(t *testing.T) {
	t.Parallel()
	inspector := filepath.Join(npmModules(t), ".bin", "mcp-inspector")
	for era, revision := range map[string]string{"legacy": lastStateful, "modern": stateless} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			p := exampleProject(t)
			p.env = append(p.env, "HOME="+t.TempDir()) // the Inspector passes on little else, and keeps files there
			inspect := func(args ...string) string {
				return p.exec("", inspector, append([]string{"--cli", "castellan", "mcp", "--protocol-era", era}, args...)...)
			}
			p.tour(revision, inspect("--method", "tools/list"), func(tool string, args jsontext.Value) string {
				return inspect("--method", "tools/call", "--tool-name", tool, "--tool-args-json", string(args))
			})
		})
	}
}
