package gateway

import (
	"context"
	"slices"
	"strings"
	"time"

	"castellan/internal/fault"
	"castellan/internal/gateway/config"
)

// Catalog is every server's tools at one moment. It never changes, and while
// the tools stay the same so does the pointer, so callers may keep what they derive from it.
type Catalog struct {
	Tools   []Tool
	Servers []Offer
}

// Offer is one server's part of a Catalog.
type Offer struct {
	Name    string
	Problem string // why it has no tools

	server *server
	listed []Tool
}

func (o Offer) same(other Offer) bool {
	return o.server == other.server && o.Problem == other.Problem && len(o.listed) == len(other.listed) &&
		(len(o.listed) == 0 || &o.listed[0] == &other.listed[0])
}

// Catalog refreshes the lists that have expired, in parallel. It waits for a server only
// during the first seconds of its refresh; what comes later is announced through OnChange.
func (g *Gateway) Catalog(ctx context.Context) *Catalog {
	servers := g.current()
	var waits []*refresh
	for _, s := range servers {
		if r := s.poll(); r != nil {
			waits = append(waits, r)
		}
	}
	for _, r := range waits {
		select {
		case <-r.done:
		case <-time.After(time.Until(r.patience)):
		case <-ctx.Done():
		}
	}
	var offers []Offer
	for _, s := range servers {
		if s.State != config.Disabled && s.State != config.Itself {
			offers = append(offers, s.offer())
		}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.EqualFunc(offers, g.catalog.Servers, Offer.same) {
		g.catalog = &Catalog{Servers: offers}
		for _, o := range offers {
			g.catalog.Tools = append(g.catalog.Tools, o.server.offered(o.listed)...)
		}
	}
	return g.catalog
}

func (s *server) offer() Offer {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := Offer{Name: s.Name, Problem: s.Reason, server: s, listed: s.known.tools()}
	if s.refreshing != nil {
		s.refreshing.announce = true
	}
	if s.known != nil {
		o.Problem = s.known.Failure
	} else if s.State == config.Ready {
		o.Problem = "it is still starting"
	}
	return o
}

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

// Find returns the tool with this listed or full name, or nil if there is none.
// It involves only the server that the name points to.
func (g *Gateway) Find(ctx context.Context, name string) (found *Target, err error) {
	for _, s := range g.owners(name) {
		t, ok := lookup(s.running(), name)
		if !ok {
			tools, listErr := s.list(ctx)
			if listErr != nil {
				err = s.failed(listErr)
			}
			t, ok = lookup(tools, name)
		}
		if ok && (found == nil || t.Name == name) {
			found = &Target{t, s}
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
	}
	return found, nil
}

// running returns the tools of a connected server, whatever their age: it would have told of a change.
func (s *server) running() []Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == nil || s.dropped {
		return nil
	}
	return s.known.tools()
}

func lookup(tools []Tool, name string) (Tool, bool) {
	for i := range tools {
		if t := &tools[i]; t.Name == name || strings.HasSuffix(name, t.Upstream) && name == fullName(t.Server, t.Upstream) {
			return *t, true
		}
	}
	return Tool{}, false
}
