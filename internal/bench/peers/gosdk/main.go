// Gosdk is an MCP server on the official SDK, with tools that do nothing.
// It has one named empty, and any that are in the JSON file that its argument names.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	var tools []*mcp.Tool
	if len(os.Args) > 1 {
		data, err := os.ReadFile(os.Args[1])
		if err == nil {
			err = json.Unmarshal(data, &tools)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	s := mcp.NewServer(&mcp.Implementation{Name: "gosdk"}, nil)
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
