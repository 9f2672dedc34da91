package gateway

import (
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"castellan/internal/fault"
	"castellan/internal/gateway/config"
)

func TestNamesAreValidDistinctAndStable(t *testing.T) {
	valid := regexp.MustCompile(`^mcp__[\w-]{1,43}$`)
	word := rapid.StringMatching(`(a|b|_|__|\.| |é|a{20}){1,4}`)
	rapid.Check(t, func(t *rapid.T) {
		seen := map[string]bool{}
		for _, server := range rapid.SliceOfNDistinct(word, 1, 4, rapid.ID).Draw(t, "servers") {
			var tools []Tool
			for _, name := range rapid.SliceOfNDistinct(word, 1, 4, rapid.ID).Draw(t, "tools") {
				tools = append(tools, Tool{Upstream: name})
			}
			nameTools(server, tools)
			for _, tool := range tools {
				alone := []Tool{{Upstream: tool.Upstream}}
				if nameTools(server, alone); !valid.MatchString(tool.Name) || seen[tool.Name] || alone[0].Name != tool.Name {
					t.Fatalf("%q of %q is %q", tool.Upstream, server, tool.Name)
				}
				seen[tool.Name] = true
			}
		}
	})
}

func TestAwkwardNamesRoute(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("long_", 12)
	r.fake("a", "-tools", config.Text("b__c,x.y,x y,x_y,"+long))
	r.fake("a__b", "-tools", "c")
	r.fake("my server", "-tools", "读")
	tools := r.snapshot().Tools
	for _, tool := range tools {
		if got := r.call(tool.Name, "").Text(); got != "ran "+tool.Upstream {
			t.Errorf("%s: %s", tool.Name, got)
		}
	}
	if got := r.call("mcp__a__"+long, "").Text() + r.call("mcp__my server__读", "").Text(); len(tools) != 7 || got != "ran "+long+"ran 读" {
		t.Error(len(tools), got)
	}
}

func TestAnEntryCanLeaveToolsOut(t *testing.T) {
	r := newRig(t)
	e := r.fakeEntry()
	e.IncludeTools, e.ExcludeTools = []string{"e*"}, []string{"env"}
	r.add("s", e)
	if _, err := r.Find(t.Context(), "mcp__s__env"); !fault.Is(err, fault.GovernanceDenied) || len(r.names()) != 1 {
		t.Error(err, r.names())
	}
}

func TestMalformedDefinitionsAreRepairedOrSkipped(t *testing.T) {
	tools := readTools("s", []jsontext.Value{
		[]byte(`null`), []byte(`{"name":7}`),
		[]byte(`{"description":null,"inputSchema":{"properties":{"a":true,"b":{"description":"bee","maximum":9007199254740993}},"required":null},"name":"odd","annotations":{"READONLYHINT":true}}`),
		[]byte("{\"name\":\n\"bare\",\"description\":\"cut \\ud83d\"}"),
	})
	if len(tools) != 2 || tools[0].Keywords != " a  b bee" || tools[0].ReadOnly {
		t.Fatalf("got %+v", tools)
	}
	for i, want := range []string{`{"type":"object","properties":{"a":true,"b":{"description":"bee","maximum":9007199254740993}}}`, `{"type":"object","properties":{}}`} {
		if got := tools[i].Schemas().Input; string(got) != want {
			t.Errorf("got %s", got)
		}
	}
}
