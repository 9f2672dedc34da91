// Gosdk is an MCP server on the official SDK, with tools that do nothing.
// It has one named empty. Given a JSON file of tools, it has those too, and a resource.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	s := mcp.NewServer(&mcp.Implementation{Name: "gosdk"}, nil)
	var tools []*mcp.Tool
	if len(os.Args) > 1 {
		data, err := os.ReadFile(os.Args[1])
		if err == nil {
			err = json.Unmarshal(data, &tools)
		}
		if err != nil {
			log.Fatal(err)
		}
		s.AddResource(&mcp.Resource{Name: "word", URI: "bench:word"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "word"}}}, nil
		})
	}
	for _, tool := range append(tools, &mcp.Tool{Name: "empty", InputSchema: json.RawMessage(`{"type":"object"}`)}) {
		// This form of handler is the SDK's fastest: it neither decodes nor validates.
		s.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{}}, nil
		})
	}
	if err := s.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
