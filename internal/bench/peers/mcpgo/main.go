// Mcpgo is an MCP server on mark3labs/mcp-go, with one tool that does nothing.
package main

import (
	"context"
	"log"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

func main() {
	s := server.NewMCPServer("mcpgo", "")
	s.AddTool(mcp.NewTool("empty"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{}}, nil
	})
	// The default queue refuses most of a burst of piped calls.
	if err := server.ServeStdio(s, server.WithQueueSize(10_000)); err != nil {
		log.Fatal(err)
	}
}
