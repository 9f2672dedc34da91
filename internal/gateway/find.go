package gateway

import (
	"context"
	"slices"
	"strings"
	"sync"

	"castellan/internal/fault"
	"castellan/internal/gateway/config"
)

// owners returns the servers that could have a tool of this name.
func (g *Gateway) owners(name string) (owners []*server) {
	for _, s := range g.current() {
		if slices.ContainsFunc(s.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			owners = append(owners, s)
		}
	}
	return owners
}

// Target is a tool that is ready to be called.
type Target struct {
	Tool
	server *server
}

// Instructions returns what the tool's server wants a model to know before it uses its tools.
func (t *Target) Instructions() string { return t.server.offer().Instructions }

// Find returns the tool with this listed or full name, or nil if there is none.
// It involves only the server that the name points to.
func (g *Gateway) Find(ctx context.Context, name string) (*Target, error) {
	return find(ctx, g.owners(name), name)
}

// Turn is a place in a server's queue. Calls that run on goroutines of their own
// reach the server in the order in which their turns were taken.
type Turn struct {
	// End lets the next call go. It must be called, and may be called again.
	End func()

	name   string
	owners []*server
	after  <-chan struct{}
}

// TakeTurn queues a call to the tool of this name. It does not block.
func (g *Gateway) TakeTurn(name string) Turn {
	owners := g.owners(name)
	if len(owners) == 0 {
		return Turn{End: func() {}}
	}
	s, ended := owners[0], make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	after := s.lastTurn
	s.lastTurn = ended
	return Turn{sync.OnceFunc(func() {
		select {
		case <-after:
			close(ended)
		default: // a call that was cancelled must not let the next one overtake an earlier one
			go func() { <-after; close(ended) }()
		}
	}), name, owners, after}
}

// Find is Gateway.Find, once the turn has come.
func (t Turn) Find(ctx context.Context) (*Target, error) {
	if t.after == nil {
		return nil, nil
	}
	select {
	case <-t.after:
		return find(ctx, t.owners, t.name)
	case <-ctx.Done():
		return nil, t.owners[0].failed(ctx.Err())
	}
}

func find(ctx context.Context, owners []*server, name string) (found *Target, err error) {
	held := false
	for _, s := range owners {
		l := s.running()
		t, ok := lookup(l.tools(), name)
		if !ok || s.Entry.Pin {
			var listErr error
			if l, listErr = s.listToCall(ctx); listErr != nil {
				err = s.failed(listErr)
			}
			t, ok = lookup(l.tools(), name)
		}
		if ok && (found == nil || t.Name == name) {
			found, held = &Target{t, s}, s.held(l).tools[t.Upstream]
		}
		if ok && t.Name == name {
			break
		}
	}
	switch {
	case found == nil:
		return nil, err
	case found.server.excludes(found.Tool):
		return nil, fault.New(fault.GovernanceDenied, "%s is left out by its server's entry", found.Name).
			WithHint("See includeTools and excludeTools at %s.", found.server.Place)
	case held:
		return nil, found.server.heldBack(found.Tool)
	}
	return found, nil
}

// listToCall is list, except that a pinned server's tools come from the process that will take the call.
func (s *server) listToCall(ctx context.Context) (*listing, error) {
	if s.Entry.Pin {
		if _, err := s.connect(ctx); err != nil {
			return nil, err
		}
	}
	return s.list(ctx)
}

// running returns the tools of a connected server, whatever their age: it would have told of a change.
func (s *server) running() *listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == nil || s.dropped {
		return nil
	}
	return s.known
}

func lookup(tools []Tool, name string) (Tool, bool) {
	for i := range tools {
		if t := &tools[i]; t.Name == name || strings.HasSuffix(name, t.Upstream) && name == fullName(t.Server, t.Upstream) {
			return *t, true
		}
	}
	return Tool{}, false
}

// Names returns the names of the tools that are known without asking any server, to suggest in place of a wrong one.
func (g *Gateway) Names() (names []string) {
	for _, s := range g.current() {
		if s.State != config.Ready {
			continue
		}
		s.mu.Lock()
		s.recall()
		known := s.known
		s.mu.Unlock()
		for _, t := range s.offered(known) {
			names = append(names, t.Name)
		}
	}
	return names
}
