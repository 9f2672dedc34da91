// Package registry declares each tool once, and has the one path by which any
// is called: validate, govern, run, trace. The MCP server, the engine, the hooks
// and the command line all come through Registry.Call, so they cannot drift apart.
package registry

import (
	"sync/atomic"

	"castellan/internal/board"
	"castellan/internal/gateway"
	"castellan/trace"
)

// Prefix starts the name of each of Castellan's own tools.
const Prefix = "castellan_"

// catalogue is every tool of Castellan's own, in the order that lists show them.
var catalogue = []*tool{
	discoverTools, searchTools, describeTool,
	depositSignal, readField, waitSignal, claimZone, releaseZone, checkConflicts,
	memoryWrite, memorySearch,
	topologySnapshot, multiplexerStatus, proposeMutation, resolveMutation,
}

// LiveToolNames are the operational tools: all but the meta tools.
var LiveToolNames = func() (names []string) {
	for _, t := range catalogue {
		if t.Domain != Meta {
			names = append(names, t.Name)
		}
	}
	return names
}()

// Config says whose calls a registry serves, and where they go.
type Config struct {
	Board    *board.Board
	Source   string // how calls come in: one of board's sources
	Agent    string // who acts when a call names nobody
	Unnamed  bool   // nobody chose that name, so it gives way to the calling conversation's
	GoalID   string // the run that the calls belong to, if any
	ReadOnly bool
	Gateway  *gateway.Gateway // the other MCP servers; may be nil

	Trace          *trace.Writer
	TraceDiscovery bool // trace the meta tools too
}

// A Registry serves calls. It is safe for concurrent use.
type Registry struct {
	Config
	tools, gatewayTools []*tool
	lastView            atomic.Pointer[view]
}

// New returns a registry. It opens nothing until a call needs it.
func New(config Config) *Registry {
	return &Registry{Config: config, tools: catalogue, gatewayTools: gatewayTools}
}

func (r *Registry) find(name string) *tool {
	for _, t := range r.tools {
		if t.Name == name {
			return t
		}
	}
	for _, t := range r.gatewayTools {
		if t.Name == name && r.Gateway != nil && r.Gateway.Configured() {
			return t
		}
	}
	return nil
}

// Card returns the card of a tool, if there is one of that name. Of another
// server's tool, which it does not look for, it knows only that a call blocks.
func (r *Registry) Card(name string) (Card, bool) {
	if r.isExternal(name) {
		return Card{Name: name, Blocks: true, External: true}, true
	}
	if t := r.find(name); t != nil {
		return t.Card, true
	}
	return Card{}, false
}

// Descriptions describes each of Castellan's own tools.
func Descriptions() []Description {
	descriptions := make([]Description, len(catalogue))
	for i, t := range catalogue {
		descriptions[i] = t.describe()
	}
	return descriptions
}
