// Package settings reads castellan.toml.
package settings

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"castellan/field"
	"castellan/governance"
	"castellan/internal/text"
)

// FileName is the file that a team commits.
const FileName = "castellan.toml"

const maxSettings = 1 << 20

// Settings is castellan.toml. Once loaded it is shared, and must not be changed.
type Settings struct {
	Workspace string `toml:"workspace"` // its name in a shared store

	Signals map[string]struct {
		Fades struct{ field.HalfLife } `toml:"half_life"` // wrapped, or a bare number would be read as nanoseconds
	} `toml:"signals"`
	Claims struct {
		Idle Duration `toml:"idle"`
	} `toml:"claims"`
	Tasks struct {
		Attempts int `toml:"attempts"` // after which a task stays failed
	} `toml:"tasks"`
	Gateway Gateway           `toml:"gateway"`
	Land    Land              `toml:"land"`
	Workers []Worker          `toml:"worker"`
	Agents  map[string]CLI    `toml:"agents"`
	Policy  []governance.Rule `toml:"policy"`

	// Topology is the workers and signals above, before any mutation.
	Topology field.Topology `toml:"-"`
}

// Defaults returns the settings of a workspace that has no castellan.toml.
func Defaults() *Settings {
	s := &Settings{Gateway: Gateway{MaxListed: 40, MaxText: 25_000, Timeout: Duration{2 * time.Minute}}}
	s.Land = Land{ParallelChecks: 4, CheckTimeout: Duration{30 * time.Minute}}
	s.Claims.Idle.Duration = 2 * time.Hour
	s.Tasks.Attempts = 3
	return s
}

// Duration is a span of time, written as "90s" or "2h".
type Duration struct{ time.Duration }

// UnmarshalText reads a duration that is not negative.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if d.Duration, err = time.ParseDuration(strings.ToLower(strings.TrimSpace(string(text)))); err != nil || d.Duration < 0 {
		return fmt.Errorf(`expected a duration such as "90s" or "2h", got %q`, text)
	}
	return nil
}

// A Scoper reads a zone or a glob as the workspace spells it.
type Scoper func(spelt string) (field.Scope, error)

// Load reads the settings at path. With no file there, they are the defaults. An error names the line.
func Load(path string, scope Scoper) (*Settings, error) {
	if _, err := os.Lstat(path); os.IsNotExist(err) { // a link that leads nowhere must not pass for no policy
		return Defaults(), nil
	} else if err := text.CheckFile(path, maxSettings); err != nil {
		return nil, err
	}
	data, err := text.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s, line, err := parse(data, scope)
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", path, line, err)
	}
	return s, nil
}

func decode(data []byte) (*Settings, error) {
	s := Defaults()
	return s, toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(s)
}

// explain returns the line of an error from decode, and the error in a user's words.
func explain(data []byte, err error) (line int, _ error) {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ = unknown.Errors[0].Position()
		return line, fmt.Errorf("unknown key %q", strings.Join(unknown.Errors[0].Key(), "."))
	}
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = at.Position()
	} else { // as for a duration with no quotes: find the shortest start of the file that has the fault
		lines := bytes.SplitAfter(data, []byte("\n"))
		line = sort.Search(len(lines), func(n int) bool {
			_, again := decode(bytes.Join(lines[:n], nil))
			return again != nil && again.Error() == err.Error()
		})
	}
	message := strings.TrimPrefix(err.Error(), "toml: ")
	got, into, _ := strings.Cut(strings.TrimPrefix(message, "cannot decode "), " into ")
	_, goType, _ := strings.Cut(into, " of type ")
	if want, ok := map[string]string{"string": "a string", "governance.Glob": "a string", "int": "a whole number",
		"float64": "a number", "[]string": `a list such as ["program", "argument"]`}[goType]; ok {
		message = fmt.Sprintf("expected %s, got a %s", want, got)
	}
	return line, errors.New(message)
}

func parse(data []byte, scope Scoper) (_ *Settings, line int, _ error) {
	s, err := decode(data)
	if err != nil {
		line, err := explain(data, err)
		return nil, line, err
	}
	keys := indexKeys(data)
	if s.Workspace != "" {
		if s.Workspace, err = field.CleanName(s.Workspace); err != nil {
			return nil, keys.line("workspace"), fmt.Errorf("workspace: %w", err)
		}
	}
	for i := range s.Policy {
		if err := cmp.Or(keys.zero("policy", i, "max_amount", s.Policy[i].MaxAmount), readRule(&s.Policy[i], scope)); err != nil {
			return nil, keys.blame(err, "policy", i), fmt.Errorf("policy rule %d: %w", i+1, err)
		}
	}
	for i, worker := range s.Workers {
		if err := cmp.Or(keys.zero("worker", i, "threshold", worker.Threshold), keys.zero("worker", i, "quorum", float64(worker.Quorum)),
			keys.zero("worker", i, "parallel", float64(worker.Parallel)), worker.join(&s.Topology, scope)); err != nil {
			return nil, keys.blame(err, "worker", i), fmt.Errorf("worker %s: %w", cmp.Or(worker.Name, fmt.Sprint(i+1)), err)
		}
	}
	for name, cli := range s.Agents {
		if len(cli.Command) == 0 {
			return nil, keys.line("agents", name, "command"), fmt.Errorf(`agents.%s: expected command = ["program", ...]`, name)
		}
	}
	if s.Claims.Idle.Duration == 0 {
		return nil, keys.line("claims", "idle"), errors.New("claims.idle: expected a duration above 0")
	}
	if key, err := s.Land.read(scope); err != nil {
		return nil, keys.line("land", key), fmt.Errorf("land.%s: %w", key, err)
	}
	if s.Tasks.Attempts < 1 {
		return nil, keys.line("tasks", "attempts"), errors.New("tasks.attempts: expected 1 or more")
	}
	if err := s.Gateway.check(); err != nil {
		key, _, _ := strings.Cut(err.Error(), ":")
		return nil, keys.line(strings.Split(key, ".")...), err
	}
	s.Topology.HalfLives = map[string]field.HalfLife{}
	for _, name := range slices.Sorted(maps.Keys(s.Signals)) {
		signal := s.Signals[name]
		if _, twice := s.Topology.HalfLives[field.Signal(name)]; twice {
			return nil, keys.line("signals", name, "half_life"), fmt.Errorf("signals.%s: %s already has a half-life", name, field.Signal(name))
		}
		if signal.Fades.HalfLife == 0 {
			return nil, keys.line("signals", name, "half_life"), fmt.Errorf(`signals.%s: expected half_life, such as "5m", or "never"`, name)
		}
		s.Topology.HalfLives[field.Signal(name)] = signal.Fades.HalfLife
	}
	return s, 0, nil
}

func readRule(r *governance.Rule, scope Scoper) (err error) {
	r.Action = governance.Action(strings.ToLower(strings.TrimSpace(string(r.Action))))
	// A rule that is spelt a little off would match nothing, and so guard nothing.
	for _, g := range []*governance.Glob{&r.Tool, &r.Agent, &r.Source} {
		*g = governance.Glob(strings.TrimSpace(string(*g)))
	}
	if r.Zone != "" {
		if r.Scope, err = scope(r.Zone); err != nil {
			return fmt.Errorf("zone: %w", err)
		}
	}
	return r.Check()
}
