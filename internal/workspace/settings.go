package workspace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"castellan/field"
	"castellan/governance"
	"castellan/internal/text"
)

// SettingsName is the file that a team commits.
const SettingsName = "castellan.toml"

const maxSettings = 1 << 20

// Settings is castellan.toml. Once loaded it is shared, and must not be changed.
type Settings struct {
	Signals map[string]struct {
		HalfLife field.HalfLife `toml:"half_life"`
	} `toml:"signals"`
	Claims struct {
		Idle Duration `toml:"idle"`
	} `toml:"claims"`
	Gateway Gateway           `toml:"gateway"`
	Workers []Worker          `toml:"worker"`
	Agents  map[string]CLI    `toml:"agents"`
	Policy  []governance.Rule `toml:"policy"`

	// Topology is the workers and signals above, before any mutation.
	Topology field.Topology `toml:"-"`
}

// Defaults returns the settings of a workspace that has no castellan.toml.
func Defaults() *Settings {
	s := &Settings{Gateway: Gateway{MaxListed: 40, MaxText: 25_000, Timeout: Duration{2 * time.Minute}}}
	s.Claims.Idle.Duration = 2 * time.Hour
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

// SettingsPath returns where the settings are read from.
func (w *Workspace) SettingsPath() string { return filepath.Join(w.Main, SettingsName) }

// Settings returns the settings as they are now. An error names the line.
// A nil workspace has the defaults.
func (w *Workspace) Settings() (*Settings, error) {
	if w == nil {
		return Defaults(), nil
	}
	path := w.SettingsPath()
	return w.settings.Get(path, func() (*Settings, error) {
		if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return Defaults(), nil
		} else if err == nil && (info.Size() > maxSettings || !info.Mode().IsRegular()) {
			return nil, fmt.Errorf("%s: expected a file of at most 1 MiB", path)
		}
		data, err := text.ReadFile(path)
		if err != nil {
			return nil, err
		}
		s, line, err := w.parse(data)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, line, err)
		}
		return s, nil
	})
}

func (w *Workspace) parse(data []byte) (_ *Settings, line int, _ error) {
	s := Defaults()
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(s)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ = unknown.Errors[0].Position()
		return nil, line, fmt.Errorf("unknown key %q", strings.Join(unknown.Errors[0].Key(), "."))
	} else if err != nil {
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = at.Position()
		}
		return nil, max(line, 1), errors.New(strings.TrimPrefix(err.Error(), "toml: "))
	}
	for i := range s.Policy {
		if err := w.readRule(&s.Policy[i]); err != nil {
			return nil, tableLine(data, "policy", i), fmt.Errorf("policy rule %d: %w", i+1, err)
		}
	}
	for i, worker := range s.Workers {
		if err := worker.join(&s.Topology, w); err != nil {
			return nil, tableLine(data, "worker", i), fmt.Errorf("worker %s: %w", cmp.Or(worker.Name, fmt.Sprint(i+1)), err)
		}
	}
	if s.Claims.Idle.Duration == 0 {
		return nil, tableLine(data, "claims", 0), errors.New("claims.idle: expected a duration above 0")
	}
	if err := s.Gateway.check(); err != nil {
		return nil, tableLine(data, "gateway", 0), err
	}
	s.Topology.HalfLives = map[string]field.HalfLife{}
	for name, signal := range s.Signals {
		if signal.HalfLife < field.HalfLife(time.Millisecond) {
			return nil, tableLine(data, "signals."+name, 0), fmt.Errorf(`signals.%s: expected half_life, such as "5m", or "never"`, name)
		}
		s.Topology.HalfLives[name] = signal.HalfLife
	}
	return s, 0, nil
}

func (w *Workspace) readRule(r *governance.Rule) (err error) {
	r.Action = governance.Action(strings.ToLower(strings.TrimSpace(string(r.Action))))
	// A rule that is spelt a little off would match nothing, and so guard nothing.
	for _, g := range []*governance.Glob{&r.Tool, &r.Agent, &r.Source} {
		*g = governance.Glob(strings.TrimSpace(string(*g)))
	}
	if r.Zone != "" {
		if r.Scope, err = w.Scope(r.Zone); err != nil {
			return fmt.Errorf("zone: %w", err)
		}
	}
	return r.Check()
}

// tableLine returns the line of the nth header of a table, or 1 if it was written inline.
func tableLine(data []byte, table string, nth int) int {
	for i, line := range strings.Split(string(data), "\n") {
		header, _, closed := strings.Cut(line, "]")
		if closed && strings.EqualFold(strings.Trim(header, "[ \t"), table) {
			if nth--; nth < 0 {
				return i + 1
			}
		}
	}
	return 1
}
