package stdio

import (
	"cmp"
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/registry"
)

// instructions must stand alone in 512 characters: that is all that Codex shows a model before it searches.
const instructions = "Castellan coordinates the agents that share this repository. " +
	"Before work: castellan_read_field and castellan_memory_search, then castellan_claim_zone for what you will edit; if it is not granted, work elsewhere. " +
	"After work: castellan_release_zone, castellan_deposit_signal for what others should notice, and castellan_memory_write for what you learned. " +
	"For any other tool: castellan_search_tools, then castellan_describe_tool, then invoke it."

type info struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (s *server) info() info { return info{"castellan", s.Version} }

type capabilities struct {
	Tools struct {
		ListChanged bool `json:"listChanged"`
	} `json:"tools"`
}

// offered always has listChanged, since another server can be added at any time.
func offered() (c capabilities) {
	c.Tools.ListChanged = true
	return c
}

func (s *server) initialize(req request) {
	s.session = negotiate(req.params.ProtocolVersion)
	s.stream.omitNull.Store(s.session >= lastStateful)
	s.roots.offered = req.params.Capabilities.Roots.Kind() == '{'
	req.revision = s.session
	s.greeted.Store(true)
	s.reply(req, struct {
		Version      revision     `json:"protocolVersion"`
		Capabilities capabilities `json:"capabilities"`
		Info         info         `json:"serverInfo"`
		Instructions string       `json:"instructions"`
	}{cmp.Or(s.session, first), offered(), s.info(), instructions})
}

func (s *server) discover(req request) {
	if req.params.Meta.Version == nil {
		s.refuse(req, errNoMeta())
		return
	}
	req.revision = stateless
	s.reply(req, struct {
		Versions     []revision   `json:"supportedVersions"`
		Capabilities capabilities `json:"capabilities"`
		Instructions string       `json:"instructions"`
		*freshness
	}{revisions, offered(), instructions, stateless.freshness()})
}

// listen holds a subscription open until it is cancelled, or the input ends.
func (s *server) listen(req request) {
	id := subscription{jsontext.Value(req.ID.Str)}
	s.notify("notifications/subscriptions/acknowledged", struct {
		Meta          subscription `json:"_meta"`
		Notifications notices      `json:"notifications"`
	}{id, req.params.Notifications})
	if req.params.Notifications.Tools {
		s.listeners.Store(req.ID.Str, id)
		s.tools() // which is what watches for changes
	}
	s.leave(req, func(ctx context.Context, yield func()) func() {
		yield()
		select {
		case <-ctx.Done():
		case <-s.input.Done():
		}
		s.listeners.Delete(req.ID.Str)
		req.revision = bare // this result has a _meta of its own
		return func() {
			s.reply(req, struct {
				Type string       `json:"resultType"`
				Meta subscription `json:"_meta"`
			}{"complete", id})
		}
	})
}

// roots is the state of asking a client where its project is.
type roots struct {
	offered, asking bool
	folders         []string
	held            []request // until the answer says which workspace they are for
}

// askRoots asks from a goroutine, since the answer arrives through the line that it would block.
func (s *server) askRoots() {
	if !s.AskRoots || !s.roots.offered || s.roots.asking || s.registry != nil {
		return
	}
	s.roots.asking = true
	s.flights.Go(func() {
		ctx, cancel := context.WithTimeout(s.input, 2*time.Second)
		defer cancel()
		var answer struct{ Roots []struct{ URI string } }
		_ = s.conn.Call(ctx, "roots/list", nil, &answer) // with no answer, the working directory serves
		s.locked(func() {
			for _, root := range answer.Roots {
				s.roots.folders = append(s.roots.folders, folder(root.URI))
			}
			for _, req := range s.roots.held {
				s.serve(req)
			}
			s.settle()
			s.roots.asking, s.roots.held = false, nil
		})
	})
}

func (r *roots) withdraw(id string, out *stream) {
	r.held = slices.DeleteFunc(r.held, func(req request) bool {
		if req.ID.Str == id {
			out.write(req.ID, nil)
		}
		return req.ID.Str == id
	})
}

// folder returns the path of a root, which Cursor may send bare, or "".
func folder(uri string) string {
	if filepath.IsAbs(uri) {
		return uri
	}
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" || u.Path == "" {
		return ""
	}
	if filepath.VolumeName(u.Path[1:]) != "" { // file:///C:/project
		return u.Path[1:]
	}
	return u.Path
}

func (s *server) tools() *registry.Registry {
	if s.registry == nil {
		if s.registry = s.Open(s.roots.folders); s.registry.Gateway != nil {
			s.registry.Gateway.OnChange(s.toolsChanged)
		}
	}
	return s.registry
}
