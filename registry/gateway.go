package registry

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/governance"
	"castellan/internal/fault"
	"castellan/internal/gateway"
)

// gatewayTools appear once any other server is configured.
var gatewayTools = []*tool{listResources, readResource, callTool}

type listResourcesArgs struct {
	Server string `json:"server,omitzero" max:"512" jsonschema:"only this server"`
}

var listResources = define(Card{
	Name:     "ListMcpResources",
	Domain:   Gateway,
	Summary:  "List the resources of one other MCP server, or of all.",
	Blocks:   true,
	Examples: []Example{{"Every server's", `{}`}},
}, func(ctx context.Context, c *Call, a listResourcesArgs) (gateway.Resources, error) {
	c.Yield()
	return c.registry.Gateway.ListResources(ctx, a.Server, func(server string) bool {
		request := c.request
		request.Tools = append(gateway.ResourceNames(server, request.Tools[0]), request.Tools[0])
		return c.policy.Decide(request).Denied == ""
	})
})

// A resourceCall is about one server, whose rules hold for its resources as for its tools.
type resourceCall interface{ server() string }

func (a *listResourcesArgs) server() string { return a.Server }

func (a *readResourceArgs) server() string {
	if gateway.IsHandle(a.URI) { // it is the rest of a result that was allowed
		return ""
	}
	return a.Server
}

type readResourceArgs struct {
	Server string `json:"server,omitzero" max:"512" jsonschema:"the server that has the resource; a handle needs none"`
	URI    string `json:"uri" max:"65536" jsonschema:"a resource's URI, or the handle that a cut result gave"`
}

// Contents are what a resource holds.
type Contents struct {
	Contents []gateway.Contents `json:"contents" jsonschema:"one that is cut has next: the uri of the rest"`
}

var readResource = define(Card{
	Name:          "ReadMcpResource",
	Domain:        Gateway,
	Summary:       "Read another MCP server's resource, or the rest of a cut result.",
	Keywords:      "handle",
	Blocks:        true,
	Preconditions: []string{"The URI comes from ListMcpResources, or from a result."},
}, func(ctx context.Context, c *Call, a readResourceArgs) (Contents, error) {
	c.Yield()
	contents, err := c.registry.Gateway.ReadResource(ctx, a.Server, a.URI)
	return Contents{contents}, err
})

type callArgs struct {
	Name      string         `json:"name" max:"1024" jsonschema:"the tool's name, as search gave it"`
	Arguments jsontext.Value `json:"arguments,omitzero" jsonschema:"the tool's arguments"`
}

// callTool is governed, counted and traced as the tool that it calls.
var callTool = defineAs[gateway.Result](Card{
	Name:        "castellan_call_tool",
	Domain:      Gateway,
	Summary:     "Call a tool that search found, even if it is not listed.",
	Keywords:    "invoke",
	Effect:      governance.Write,
	Blocks:      true,
	Forwards:    true,
	SideEffects: []string{"Those of the tool that it calls."},
	Examples:    []Example{{"Any tool", `{"name":"castellan_read_field","arguments":{"zone":"src"}}`}},
}, func(ctx context.Context, c *Call, a callArgs) (any, error) {
	// Only a rule that names this tool outright is about it.
	own := governance.Policy{Rules: slices.DeleteFunc(slices.Clone(c.policy.Rules), func(r governance.Rule) bool { return r.Tool != "castellan_call_tool" })}
	verdict := own.Decide(governance.Request{Tools: []string{"castellan_call_tool"}, Agent: c.Agent, Source: c.Route.Source})
	if verdict.Denied != "" {
		return nil, fault.New(fault.GovernanceDenied, "policy denies castellan_call_tool").WithHint("Call the tool by its own name.")
	}
	if err := c.Board.Spend(ctx, c.Agent, verdict.Rated); err != nil {
		return nil, err
	}
	inner := c.registry.Call(ctx, Request{Name: a.Name, Arguments: a.Arguments, Agent: c.Agent, Yield: c.Yield, Progress: c.progress})
	inner.Unknown = false // the tool that the client named does exist
	return inner, nil
})
