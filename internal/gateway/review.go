package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2/maybe"
	"github.com/kballard/go-shellquote"

	"castellan/internal/fault"
	"castellan/internal/gateway/client"
	"castellan/internal/jsonc"
)

// reviewed are the members of a definition that reach the model, or decide what it may call.
var reviewed = []string{"title", "description", "inputSchema", "outputSchema", "annotations"}

// instructionsMember names a server's instructions, which reach the model too.
const instructionsMember = "instructions"

// A version is one tool, or a server's instructions, as the user accepted it, or as it is now.
type version struct {
	Hash    string                    `json:"hash"`
	Members map[string]jsontext.Value `json:"members"` // less any secret of the server's
}

func (s *server) versionOf(t Tool) version {
	var definition jsonc.Object
	_ = json.Unmarshal(t.Definition, &definition, client.Lenient()) // readTools has checked it
	members := map[string]jsontext.Value{}
	for _, m := range definition {
		if !slices.Contains(reviewed, m.Name) {
			continue
		}
		_ = m.Value.Format(client.Lenient(), jsontext.ReorderRawObjects(true), jsontext.PreserveRawStrings(false)) // it is valid
		if earlier := members[m.Name]; earlier != nil {                                                            // readers differ on which of the two counts
			m.Value = slices.Concat([]byte("["), earlier, []byte(","), m.Value, []byte("]"))
		}
		members[m.Name] = m.Value
	}
	return s.version(members, reviewed...)
}

// instructionsOf returns the zero version if the server has none.
func (s *server) instructionsOf(l *listing) version {
	if l.instructions() == "" {
		return version{}
	}
	quoted, _ := json.Marshal(l.instructions(), client.Lenient()) // it is a string
	return s.version(map[string]jsontext.Value{instructionsMember: quoted}, instructionsMember)
}

// version hashes the members that have these names, and then masks them.
func (s *server) version(members map[string]jsontext.Value, names ...string) version {
	sum := sha256.New()
	for _, name := range names {
		fmt.Fprintf(sum, "%s\n", []byte(members[name]))
		if s.Launch.Leaks(members[name]) {
			members[name], _ = json.Marshal(s.Launch.Mask(string(members[name])), client.Lenient())
		}
	}
	return version{hex.EncodeToString(sum.Sum(nil)[:16]), members}
}

func (s *server) acceptedFile() string { return s.gateway.options.Files.AcceptedFile(s.Server) }

// An acceptance is the record of a server's accepted tools and instructions.
type acceptance struct {
	Declared     Capabilities       `json:"declared"`
	Tools        map[string]version `json:"tools"` // by their own names
	Instructions version            `json:"instructions,omitzero"`
}

// declares returns what the server is told that its client can answer. Servers shape their tools
// by that, so a pinned one is told the same whoever calls, and a review repeats what it was told before.
func (s *server) declares() Capabilities {
	if s.Entry.Pin {
		return client.Everything
	}
	return *cmp.Or(s.reviewAs.Load(), s.gateway.can.Load())
}

func (s *server) readAccepted() (accepted acceptance, _ error) {
	data, err := os.ReadFile(s.acceptedFile())
	if err == nil {
		if err = json.Unmarshal(data, &accepted, client.Lenient()); err != nil {
			return acceptance{}, fmt.Errorf("the record of its accepted tools, %s, is damaged", s.acceptedFile())
		}
	}
	return accepted, err
}

func (s *server) accept(l *listing) error {
	accepted := acceptance{s.declares(), make(map[string]version, len(l.Tools)), s.instructionsOf(l)}
	for _, t := range l.Tools {
		accepted.Tools[t.Upstream] = s.versionOf(t)
	}
	path := s.acceptedFile()
	if path == "" {
		return errors.New("there is nowhere to record its tools: set HOME or XDG_CONFIG_HOME")
	}
	data, err := json.Marshal(accepted, client.Lenient(), json.Deterministic(true))
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return maybe.WriteFile(path, data, 0o600)
}

// acceptFirstSight records the first tools that a server is seen to have, for later ones to be compared with.
// A process that keeps nothing on disk does so only for a pinned server, whose tools are held back if this fails.
func (s *server) acceptFirstSight(l *listing) {
	if len(l.Tools) == 0 || s.gateway.options.CacheDir == "" && !s.Entry.Pin {
		return
	}
	if _, err := os.Stat(s.acceptedFile()); errors.Is(err, fs.ErrNotExist) {
		_ = s.accept(l) // Review reports it
	}
}

// A holdback is what a pin keeps from the model, since it is new or has changed.
type holdback struct {
	tools        map[string]bool // by their own names; never changed
	instructions bool
}

// A pins value remembers a pinned server's holdback, until the listing or the record changes.
type pins struct {
	mu     sync.Mutex
	listed *listing
	record fs.FileInfo
	held   holdback
}

// held returns nothing for a server that is not pinned.
func (s *server) held(l *listing) holdback {
	if !s.Entry.Pin || l == nil {
		return holdback{}
	}
	p := &s.pins
	p.mu.Lock()
	defer p.mu.Unlock()
	s.acceptFirstSight(l)
	record, _ := os.Stat(s.acceptedFile())
	if p.listed == l && record != nil && os.SameFile(record, p.record) && record.ModTime().Equal(p.record.ModTime()) {
		return p.held
	}
	accepted, _ := s.readAccepted() // a record that cannot be read accepts nothing
	p.listed, p.record = l, record
	p.held = holdback{map[string]bool{}, l.instructions() != "" && accepted.Instructions.Hash != s.instructionsOf(l).Hash}
	for _, t := range l.Tools {
		if accepted.Tools[t.Upstream].Hash != s.versionOf(t).Hash {
			p.held.tools[t.Upstream] = true
		}
	}
	return p.held
}

// ReviewCommand is what a person runs to see a server's changes.
func ReviewCommand(server string) string { return "castellan mcp review " + shellquote.Join(server) }

func (s *server) heldBack(t Tool) *fault.Error {
	return fault.New(fault.ToolChanged, "%s is held back: its server is pinned, and the tool is new or has changed", t.Name).
		WithHint("Ask a person to run `%s`, and then the same with --accept.", ReviewCommand(s.Name))
}

// A Review says how one server's tools and instructions differ from those last accepted.
type Review struct {
	Server  string   `json:"name"`
	Pinned  bool     `json:"pinned"`
	Changes []Change `json:"changes"`
	Problem string   `json:"problem,omitzero"`
}

// A Change is one tool that is "new", "changed" or "removed". With no Tool, it is a change to the server's instructions.
type Change struct {
	Tool    string       `json:"tool,omitzero"`
	Kind    string       `json:"kind"`
	Members []Difference `json:"members"`
}

// A Difference is one member of a tool's definition.
type Difference struct {
	Name   string         `json:"name"`
	Before jsontext.Value `json:"before,omitzero"`
	After  jsontext.Value `json:"after,omitzero"`
}

// Review asks one server, or all that may start, for their tools. With accept, it then accepts exactly what it reports.
func (g *Gateway) Review(ctx context.Context, name string, accept bool) ([]Review, error) {
	servers, err := g.named(name)
	servers = slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return name == "" && !s.State.MeantToServe() })
	reviews := make([]Review, len(servers))
	var wg sync.WaitGroup
	for i, s := range servers {
		wg.Go(func() {
			changes, err := s.review(ctx, accept)
			if reviews[i] = (Review{Server: s.Name, Pinned: s.Entry.Pin, Changes: changes}); err != nil {
				reviews[i].Problem = err.Error()
			}
		})
	}
	wg.Wait()
	return reviews, err
}

func (s *server) review(ctx context.Context, accept bool) (changes []Change, _ error) {
	accepted, err := s.readAccepted()
	if err == nil {
		s.reviewAs.Store(&accepted.Declared)
	}
	s.reset(Restart)
	l, listErr := s.list(ctx)
	switch {
	case listErr != nil:
		return nil, listErr
	case errors.Is(err, fs.ErrNotExist):
		return nil, s.accept(l)
	}
	if now := s.instructionsOf(l); now.Hash != accepted.Instructions.Hash {
		difference := Difference{instructionsMember, accepted.Instructions.Members[instructionsMember], now.Members[instructionsMember]}
		changes = append(changes, Change{Kind: "changed", Members: []Difference{difference}})
	}
	for _, t := range l.Tools {
		now := s.versionOf(t)
		if before, known := accepted.Tools[t.Upstream]; !known {
			changes = append(changes, compare(t.Upstream, "new", before, now))
		} else if before.Hash != now.Hash {
			changes = append(changes, compare(t.Upstream, "changed", before, now))
		}
		delete(accepted.Tools, t.Upstream)
	}
	for _, name := range slices.Sorted(maps.Keys(accepted.Tools)) {
		changes = append(changes, Change{Tool: name, Kind: "removed"})
	}
	if accept {
		err = s.accept(l)
	}
	return changes, err
}

func compare(tool, kind string, before, after version) Change {
	c := Change{Tool: tool, Kind: kind}
	for _, name := range reviewed {
		if string(before.Members[name]) != string(after.Members[name]) {
			c.Members = append(c.Members, Difference{name, before.Members[name], after.Members[name]})
		}
	}
	return c
}
