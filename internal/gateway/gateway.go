// Package gateway offers the tools, prompts and resources of other MCP servers as plain
// descriptions and calls. A server starts only when something needs it.
package gateway

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/fault"
	"castellan/internal/gateway/client"
	"castellan/internal/gateway/config"
	"castellan/internal/gateway/signin"
	"castellan/internal/text"
)

const (
	defaultTTL = time.Minute
	// listPatience is how long a listing waits for a server before it goes on without it.
	listPatience = 5 * time.Second
	// defaultStartupTimeout limits a server's start, and then its listing, unless its entry does.
	defaultStartupTimeout = time.Minute
)

// Limits are the settings that apply to each call.
type Limits struct {
	MaxText int           // bytes of text in a result; the rest goes behind a handle
	Timeout time.Duration // how long a call may go without progress
}

// Options configures a Gateway.
type Options struct {
	Files    config.Files
	CacheDir string // holds tool lists and cut text; if empty, they stay in memory
	Version  string
	Limits   func() Limits
	// Filter, if set, returns the filter for a server's results, or nil, given the "odse" of its entry.
	Filter func(server, setting string) (Filter, error)
}

// Gateway is safe for concurrent use. It follows edits to the configuration.
type Gateway struct {
	options  Options
	look     func() config.Stamp
	ttl      time.Duration
	patience time.Duration
	handles  handles
	retiring sync.WaitGroup

	can                            atomic.Pointer[Capabilities] // see Declare
	listedPrompts, listedResources atomic.Bool

	mu       sync.Mutex
	stamp    *config.Stamp
	servers  []*server // by name; replaced whole, never changed
	waiting  []config.Server
	problems []error
	catalog  *Catalog
	changed  func()
	notify   func(method string, params jsontext.Value)
	closed   bool
}

// New does no work: the configuration is read at first use.
func New(o Options) *Gateway {
	g := &Gateway{options: o, look: o.Files.Stamper(), ttl: defaultTTL, patience: listPatience, catalog: &Catalog{}}
	g.Declare(Capabilities{})
	g.handles.dir = g.cachePath("results")
	if ms, err := strconv.ParseUint(strings.TrimSpace(os.Getenv("MCP_CACHE_TTL_MS")), 10, 40); err == nil {
		g.ttl = time.Duration(ms) * time.Millisecond
	}
	g.closed = os.Getenv(config.NestedVar) != ""
	return g
}

// Files returns the configuration's files, for editing.
func (g *Gateway) Files() config.Files { return g.options.Files }

// OnChange sets what to call when the tools change.
func (g *Gateway) OnChange(changed func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.changed = changed
}

func (g *Gateway) announce() {
	g.mu.Lock()
	changed := g.changed
	g.mu.Unlock()
	if changed != nil {
		changed()
	}
}

// current returns the servers as the files now describe them.
func (g *Gateway) current() []*server {
	stamp := g.look()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stamp != nil && *g.stamp == stamp || g.stamp == nil && stamp == (config.Stamp{}) {
		return g.servers
	}
	return g.load(stamp)
}

// reread loads the files even if they are unchanged, since an entry's envFile may not be.
func (g *Gateway) reread() {
	stamp := g.look()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.load(stamp)
}

// load reads the files, and replaces each server whose entry has changed. g.mu is held.
func (g *Gateway) load(stamp config.Stamp) []*server {
	if g.closed {
		return nil
	}
	loaded, old := g.options.Files.Load(), slices.Clone(g.servers)
	var servers []*server
	for _, entry := range loaded.Servers {
		s := newServer(g, entry)
		if i := slices.IndexFunc(old, s.sameAs); i >= 0 {
			s = old[i]
			old = slices.Delete(old, i, i+1)
		}
		servers = append(servers, s)
	}
	for _, s := range old {
		g.retiring.Go(s.close)
	}
	if g.stamp != nil && !slices.Equal(servers, g.servers) {
		go g.announce()
		go g.announceLists()
	}
	g.stamp, g.servers, g.waiting, g.problems = &stamp, servers, loaded.Waiting, loaded.Problems
	return servers
}

// Configured reports whether there is any server, even one that may not start.
func (g *Gateway) Configured() bool {
	return slices.ContainsFunc(g.current(), func(s *server) bool { return s.State.MeantToServe() })
}

// named returns the server of that name, or all of them for no name.
func (g *Gateway) named(name string) ([]*server, error) {
	servers := g.current()
	if name == "" {
		return servers, nil
	}
	var names []string
	for i, s := range servers {
		if s.Name == name {
			return servers[i : i+1], nil
		}
		names = append(names, s.Name)
	}
	err := fault.New(fault.NotFound, "no server is named %q", text.Clip(name, 80))
	if len(names) == 0 {
		return nil, err.WithHint("Add one with: castellan mcp add NAME COMMAND [ARGS...]")
	}
	return nil, err.WithHint("The nearest are: %s.", strings.Join(text.Nearest(name, names, 5), ", "))
}

// Report is what is known of one server.
type Report struct {
	config.Server
	Tools []Tool
	Err   error // why it has no tools

	Held      []string // what a pin holds back
	Unmatched []string // what its entry includes or excludes, and it does not have
	Unlisted  []string // why its prompts, or its resources, are left out
}

// Status describes the servers without connecting, and the files that could not be read.
func (g *Gateway) Status(name string) (servers []config.Server, problems []error, err error) {
	found, err := g.named(name)
	for _, s := range found {
		servers = append(servers, s.status())
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return servers, g.problems, err
}

// Waiting returns the project's entries, of one name or of all, that the user's own stand in for until they are trusted.
func (g *Gateway) Waiting(name string) []config.Server {
	g.current()
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(g.waiting), func(s config.Server) bool { return name != "" && s.Name != name })
}

// Depth says how much of what is known Inspect may rely on.
type Depth int

// The depths.
const (
	Cached  Depth = iota // a list that has not expired
	Connect              // a connection that is open
	Restart              // nothing
)

// Inspect lists the tools of one server, or of all, in parallel.
// Unlike Catalog it tries a failed server again, and waits for a slow one.
func (g *Gateway) Inspect(ctx context.Context, name string, depth Depth) ([]Report, error) {
	if depth == Restart {
		g.reread()
	}
	servers, err := g.named(name)
	reports := make([]Report, len(servers))
	var wg sync.WaitGroup
	for i, s := range servers {
		wg.Go(func() {
			s.reset(depth)
			reports[i].Server = s.Server
			if list, err := s.list(ctx); err != nil {
				reports[i].Err = err
				if login, ok := errors.AsType[*signin.Required](err); ok {
					reports[i].Server = s.needing(login)
				} else if errors.Is(err, client.ErrItself) {
					reports[i].State = config.Itself
				}
			} else {
				reports[i].Tools, reports[i].Held, reports[i].Unmatched = s.offered(list), s.heldNames(list), s.unmatched(list.tools())
				if depth != Cached {
					reports[i].Unlisted = s.unlisted(ctx)
				}
			}
		})
	}
	wg.Wait()
	return reports, err
}

// Close stops every server, and returns when their processes have gone.
func (g *Gateway) Close() {
	g.mu.Lock()
	for _, s := range g.servers {
		g.retiring.Go(s.close)
	}
	g.servers, g.changed, g.notify, g.closed = nil, nil, nil, true
	g.mu.Unlock()
	g.retiring.Wait()
}
