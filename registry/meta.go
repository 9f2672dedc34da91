package registry

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"castellan/governance"
	"castellan/internal/fault"
	"castellan/search"
)

type discoverArgs struct {
	Domain string `json:"domain,omitzero" max:"128" jsonschema:"only this domain, such as substrate, memory or harness"`
}

// A Discovery is the tools of each domain.
type Discovery struct {
	Domains map[string][]Brief `json:"domains"`
}

// A Brief is a tool without its schemas.
type Brief struct {
	Name     string `json:"name"`
	Summary  string `json:"summary"`
	ReadOnly bool   `json:"read_only,omitzero"`
}

var discoverTools = define(Card{
	Name:     "castellan_discover_tools",
	Domain:   Meta,
	Summary:  "List the tools by domain, without their schemas.",
	Keywords: "browse catalogue available overview",
	Examples: []Example{{"Everything", `{}`}, {"One domain", `{"domain":"substrate"}`}},
}, func(_ context.Context, c *Call, a discoverArgs) (Discovery, error) {
	d := Discovery{map[string][]Brief{}}
	for _, t := range c.registry.tools {
		if a.Domain == "" || strings.EqualFold(t.Domain, a.Domain) {
			d.Domains[t.Domain] = append(d.Domains[t.Domain], Brief{t.Name, t.Summary, t.Effect == governance.Read})
		}
	}
	return d, c.registry.checkDomain(a.Domain)
})

func (r *Registry) checkDomain(domain string) error {
	domains := map[string]bool{}
	for _, t := range r.tools {
		if domain == "" || strings.EqualFold(t.Domain, domain) {
			return nil
		}
		domains[t.Domain] = true
	}
	return fault.Invalid("domain: expected one of %s; got %q", strings.Join(slices.Sorted(maps.Keys(domains)), ", "), domain)
}

type searchArgs struct {
	Query  string `json:"query" max:"8192" jsonschema:"what you want to do, in words, or part of a tool's name"`
	Domain string `json:"domain,omitzero" max:"128" jsonschema:"only this domain"`
	Limit  int    `json:"limit,omitzero" default:"5" min:"1" max:"100" jsonschema:"most hits; default 5"`
}

// Hits are the tools that match a search.
type Hits struct {
	Hits []Hit `json:"hits" jsonschema:"best first"`
}

// A Hit is one tool that matches a search.
type Hit struct {
	Name    string  `json:"name"`
	Domain  string  `json:"domain"`
	Summary string  `json:"summary"`
	Score   float64 `json:"score"`
}

var searchTools = define(Card{
	Name:     "castellan_search_tools",
	Domain:   Meta,
	Summary:  "Find the tool for a job, best match first.",
	Keywords: "look up which tool",
	Examples: []Example{{"By name", `{"query":"deposit","domain":"substrate"}`}, {"By purpose", `{"query":"stop others editing my files"}`}},
}, func(_ context.Context, c *Call, a searchArgs) (found Hits, _ error) {
	tools := c.registry.tools
	inDomain := func(i int) bool { return a.Domain == "" || strings.EqualFold(tools[i].Domain, a.Domain) }
	for _, hit := range c.registry.index().Search(a.Query, a.Limit, inDomain) {
		t := tools[hit.Doc]
		found.Hits = append(found.Hits, Hit{t.Name, t.Domain, t.Summary, math.Round(hit.Score*1e4) / 1e4})
	}
	return found, c.registry.checkDomain(a.Domain)
})

func indexTools(tools []*tool) *search.Index {
	docs := make([]search.Doc, len(tools))
	for i, t := range tools {
		docs[i] = search.Doc{Name: t.Name, Summary: t.Summary + " " + t.Keywords, Body: t.Domain}
		for _, p := range t.params() {
			docs[i].Body += " " + p.name
		}
	}
	return search.New(docs)
}

type describeArgs struct {
	Name string `json:"name" max:"512" jsonschema:"the tool's full name"`
}

// A Description is all that there is to know of a tool.
type Description struct {
	Name          string             `json:"name"`
	Domain        string             `json:"domain"`
	Summary       string             `json:"summary"`
	InputSchema   *jsonschema.Schema `json:"input_schema"`
	OutputSchema  *jsonschema.Schema `json:"output_schema"`
	Preconditions []string           `json:"preconditions"`
	SideEffects   []string           `json:"side_effects"`
	Examples      []Usage            `json:"examples"`
}

// A Usage is an example as describe gives it.
type Usage struct {
	Title     string         `json:"title"`
	Arguments jsontext.Value `json:"arguments"`
}

var describeTool = define(Card{
	Name:     "castellan_describe_tool",
	Domain:   Meta,
	Summary:  "Get one tool's full schema, preconditions, side effects and examples.",
	Keywords: "help documentation arguments usage",
	Examples: []Example{{"Before a first deposit", `{"name":"castellan_deposit_signal"}`}},
}, func(_ context.Context, c *Call, a describeArgs) (Description, error) {
	t := cmp.Or(c.registry.find(a.Name), c.registry.find(Prefix+a.Name))
	if t == nil {
		return Description{}, c.registry.unknown(a.Name)
	}
	return t.describe(), nil
})

func (t *tool) describe() Description {
	d := Description{t.Name, t.Domain, t.Summary, t.inputSchema(), t.outputSchema(), t.Preconditions, t.SideEffects, nil}
	for _, e := range t.Examples {
		d.Examples = append(d.Examples, Usage{e.Title, jsontext.Value(e.Arguments)})
	}
	return d
}
