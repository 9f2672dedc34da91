package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/gateway/client"
	"castellan/internal/gateway/config"
)

// An Item is a prompt, a resource or a template, with its other members as the server sent them.
type Item struct {
	Name        string         `json:"name"`
	URI         string         `json:"uri,omitzero"`
	URITemplate string         `json:"uriTemplate,omitzero"`
	Rest        jsontext.Value `json:",embed"`
}

// A fetch is one listing of a server's prompts, resources or templates. Unlike its tools, these are kept only in memory.
type fetch struct {
	began  time.Time
	done   chan struct{}
	missed bool // a list has gone out without it; guarded by the server's mu
	items  []Item
	err    error
}

// items returns one of the server's lists. It starts no server that is known to have none of that kind.
// In a hurry it waits only during the first seconds of a fetch, and not at all for a server that has failed.
func (s *server) items(ctx context.Context, list client.List, hurry bool) ([]Item, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.recall()
	if s.session == nil && known.fresh(s.gateway.ttl) && known.Failure == "" && !has(known.Features, list) {
		return nil, nil
	}
	patience := s.gateway.patience
	if s.session == nil && (s.failures > 1 || known != nil && known.Failure != "") {
		patience = 0
	}
	f := s.fetches[list]
	if f == nil || closed(f.done) && (f.err != nil || time.Since(f.began) > s.gateway.ttl) {
		f = &fetch{began: time.Now(), done: make(chan struct{})}
		if !s.background(func() { s.runFetch(f, list) }) {
			return nil, errStopped
		}
		s.fetches[list] = f
	}
	if hurry {
		var cancel func()
		ctx, cancel = context.WithDeadline(ctx, f.began.Add(patience))
		defer cancel()
	}
	if err := s.await(ctx, f.done); err != nil && !closed(f.done) {
		f.missed = true
		return nil, err
	}
	return f.items, f.err
}

// unlisted says why gather goes on without the server's prompts or its resources, if it does.
func (s *server) unlisted(ctx context.Context) (reasons []string) {
	for _, l := range []struct {
		list client.List
		name string
	}{{client.Prompts, "prompts"}, {client.Resources, "resources"}} {
		if _, err := s.items(ctx, l.list, true); errors.Is(err, context.DeadlineExceeded) {
			reasons = append(reasons, "it is slow to list its "+l.name)
		} else if err != nil {
			reasons = append(reasons, "its "+l.name+" are left out: "+err.Error())
		}
	}
	return reasons
}

func has(f client.Features, list client.List) bool {
	return list == client.Prompts && f.Prompts || list != client.Prompts && f.Resources
}

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (s *server) runFetch(f *fetch, list client.List) {
	f.err = s.use(s.ctx, func(session *client.Session) error {
		if !has(session.Features(), list) {
			return nil
		}
		patience := s.startupTimeout
		if list == client.Templates { // many servers have none, and some say so by silence or by any error
			patience = s.gateway.patience
		}
		ctx, cancel := context.WithTimeout(s.ctx, patience)
		defer cancel()
		definitions, err := session.List(ctx, list)
		seen := map[[3]string]bool{}
		for _, definition := range definitions {
			var item Item
			if json.Unmarshal(definition, &item, client.Lenient()) == nil && !seen[[3]string{item.Name, item.URI, item.URITemplate}] {
				seen[[3]string{item.Name, item.URI, item.URITemplate}] = true
				f.items = append(f.items, item)
			}
		}
		if list == client.Templates && !session.Ended() {
			return nil
		}
		return s.explainSlowStart(err)
	})
	s.mu.Lock()
	late := f.missed && len(f.items) > 0
	close(f.done)
	s.mu.Unlock()
	if late {
		s.gateway.announceLists()
	}
}

// forget makes the next request for these lists ask the server.
func (s *server) forget(lists ...client.List) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, list := range lists {
		delete(s.fetches, list)
	}
}

// serverItems are one server's part of a list.
type serverItems struct {
	server *server
	items  []Item
}

// gather asks the allowed servers for a list, in parallel. It goes on without those that fail or are slow.
func (g *Gateway) gather(ctx context.Context, list client.List, allowed func(server string) bool) []serverItems {
	var found []serverItems
	for _, s := range g.current() {
		if s.State == config.Ready && allowed(s.Name) {
			found = append(found, serverItems{server: s})
		}
	}
	var wg sync.WaitGroup
	for i := range found {
		wg.Go(func() { found[i].items, _ = found[i].server.items(ctx, list, true) }) // `mcp list` says why a server fails
	}
	wg.Wait()
	return found
}
