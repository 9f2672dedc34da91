package gateway

import (
	"context"
	"slices"
	"strings"
	"time"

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
	// Instructions are what the server wants a model to know before it uses the tools.
	Instructions string

	server *server
	listed *listing
	held   []string
}

func (o Offer) same(other Offer) bool {
	ours, theirs := o.listed.tools(), other.listed.tools()
	return o.server == other.server && o.Problem == other.Problem && o.Instructions == other.Instructions && len(ours) == len(theirs) &&
		(len(ours) == 0 || &ours[0] == &theirs[0]) && slices.Equal(o.held, other.held)
}

// Catalog refreshes the lists that have expired, in parallel: every server's, or only the named one's.
// It waits for a server only during the first seconds of its refresh, and calls waiting before it does.
// What comes later is announced through OnChange.
func (g *Gateway) Catalog(ctx context.Context, only string, waiting func()) *Catalog {
	servers := g.current()
	var waits []*refresh
	for _, s := range servers {
		if only != "" && !strings.EqualFold(only, s.Name) {
			continue
		}
		if r := s.poll(); r != nil && time.Now().Before(r.patience) {
			waits = append(waits, r)
		}
	}
	for _, r := range waits {
		waiting()
		select {
		case <-r.done:
		case <-time.After(time.Until(r.patience)):
		case <-ctx.Done():
		}
	}
	var offers []Offer
	for _, s := range servers {
		if s.State.MeantToServe() {
			o := s.offer()
			o.held = s.heldNames(o.listed)
			offers = append(offers, o)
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
	o := Offer{Name: s.Name, Problem: s.Reason, server: s, listed: s.known}
	if s.refreshing != nil {
		s.refreshing.missed = true
	}
	s.mu.Unlock()
	if !s.held(o.listed).instructions {
		o.Instructions = o.listed.instructions()
	}
	if o.listed != nil {
		o.Problem = o.listed.Failure
	} else if s.State == config.Ready {
		o.Problem = "it is still starting"
	}
	return o
}
