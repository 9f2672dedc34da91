package registry

import (
	"context"

	"castellan/internal/board"
	"castellan/internal/live"
)

var topologySnapshot = define(Card{
	Name:     "castellan_topology_snapshot",
	Domain:   Harness,
	Summary:  "See the workers, their edges, the hot zones and the live run's wakes.",
	Keywords: "graph nodes episode state scheduler progress tick",
	Examples: []Example{{"Now", `{}`}},
}, func(ctx context.Context, c *Call, _ struct{}) (live.Snapshot, error) {
	return c.Board.Snapshot(ctx, c.Route)
})

var multiplexerStatus = define(Card{
	Name:     "castellan_multiplexer_status",
	Domain:   Harness,
	Summary:  "See which agents are here, their tmux panes, and who is working or waiting.",
	Keywords: "terminal sessions idle stuck prompt presence",
	Examples: []Example{{"Now", `{}`}},
}, func(ctx context.Context, c *Call, _ struct{}) (board.Status, error) {
	return c.Board.Status(ctx, true)
})
