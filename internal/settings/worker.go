package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"castellan/field"
)

// A Worker is one [[worker]] table: a command or an agent, and what wakes it.
type Worker struct {
	Name      string   `toml:"name"`
	Command   []string `toml:"command"`
	Plugin    string   `toml:"plugin"`
	With      string   `toml:"with"`
	Prompt    string   `toml:"prompt"`
	Zone      string   `toml:"zone"`
	Signal    string   `toml:"signal"`
	Threshold float64  `toml:"threshold"`
	Quorum    int      `toml:"quorum"`
	Parallel  int      `toml:"parallel"`
	Cooldown  Duration `toml:"cooldown"`
	Timeout   Duration `toml:"timeout"`
	OnDone    string   `toml:"on_done"`
	OnFailed  string   `toml:"on_failed"`
}

// A CLI is one [agents.NAME] table: how to run a coding agent headless.
type CLI struct {
	Command []string          `toml:"command"`
	Env     map[string]string `toml:"env"`
	Grant   string            `toml:"grant"`
}

// IsAgent reports whether the worker is a coding agent and not a command.
func (k Worker) IsAgent() bool { return k.With != "" }

// join checks the worker, and adds its node and edges to t.
func (k Worker) join(t *field.Topology, scope Scoper) (err error) {
	n := field.Node{
		Threshold: cmp.Or(k.Threshold, field.DefaultThreshold),
		Quorum:    cmp.Or(k.Quorum, 1),
		Parallel:  cmp.Or(k.Parallel, 1),
		Capped:    k.Parallel != 0,
		Cooldown:  k.Cooldown.Duration,
	}
	if n.Name, err = field.CleanName(k.Name); err != nil {
		return fmt.Errorf("name: %w", err)
	}
	if n.Signal, err = field.CleanSignal(k.Signal); err != nil {
		return fmt.Errorf("signal: %w", err)
	}
	if n.Scope, err = scope(cmp.Or(k.Zone, field.Top)); err != nil {
		return fmt.Errorf("zone: %w", err)
	}
	switch {
	case slices.ContainsFunc(t.Nodes, func(other field.Node) bool { return other.Name == n.Name }):
		return errors.New("name: another worker has it")
	case k.IsAgent() == (len(k.Command) > 0):
		return errors.New(`expected either command = ["program", ...], or plugin = "agent" and with = "CLI"`)
	case k.Plugin != "" && (k.IsAgent() && k.Plugin != "agent" || !k.IsAgent() && k.Plugin != "shell"):
		return fmt.Errorf(`plugin: expected "shell" beside command, or "agent" beside with; got %q`, k.Plugin)
	case !(n.Threshold > 0 && n.Threshold <= field.MaxAmount):
		return fmt.Errorf("threshold: expected a number above 0 and at most 1e6, got %v", k.Threshold)
	case n.Quorum < 1 || n.Quorum > field.MaxQuorum:
		return fmt.Errorf("quorum: expected 1 to %d, got %d", field.MaxQuorum, k.Quorum)
	case n.Parallel < 1 || n.Parallel > field.MaxParallel:
		return fmt.Errorf("parallel: expected 1 to %d, got %d", field.MaxParallel, k.Parallel)
	}
	t.Nodes = append(t.Nodes, n)
	for _, e := range []field.Edge{{From: n.Name, On: field.Done, Signal: k.OnDone}, {From: n.Name, On: field.Failed, Signal: k.OnFailed}} {
		if e.Signal == "" {
			continue
		}
		if e.Signal, err = field.CleanSignal(e.Signal); err != nil {
			return fmt.Errorf("on_%s: %w", e.On, err)
		}
		t.Edges = append(t.Edges, e)
	}
	return nil
}
