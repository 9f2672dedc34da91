package field

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Bounds on what settings and mutations may ask for.
const (
	MaxAmount   = 1e6
	MaxParallel = 64
)

// A Mutation is one change to a topology. No kind can bring in a command or raise a budget.
type Mutation struct {
	Kind   string `json:"kind"`
	Target string `json:"target"` // a signal for set_half_life, otherwise a worker
	Value  string `json:"value,omitzero"`
}

func (m Mutation) String() string {
	return strings.TrimSpace(m.Kind + " " + m.Target + " " + m.Value)
}

// Apply returns t with m made, and leaves t as it was.
func (t Topology) Apply(m Mutation) (Topology, error) {
	next := Topology{slices.Clone(t.Nodes), slices.Clone(t.Edges), map[string]HalfLife{}}
	maps.Copy(next.HalfLives, t.HalfLives)
	if err := next.apply(m); err != nil {
		return t, err
	}
	return next, nil
}

func (t *Topology) apply(m Mutation) (err error) {
	if m.Kind == "set_half_life" {
		var h HalfLife
		if err := h.UnmarshalText([]byte(m.Value)); err != nil {
			return fmt.Errorf("value: %w", err)
		}
		if Signal(m.Target) == Task && h != Never {
			return errors.New("target: a task never fades; cancel it instead")
		}
		t.HalfLives[Signal(m.Target)] = h
		return nil
	}
	i := slices.IndexFunc(t.Nodes, func(n Node) bool { return n.Name == m.Target })
	if i < 0 {
		return &NoWorkerError{m.Target}
	}
	switch n := &t.Nodes[i]; m.Kind {
	case "set_threshold":
		if n.Threshold, err = strconv.ParseFloat(m.Value, 64); err != nil || !(n.Threshold > 0 && n.Threshold <= MaxAmount) {
			return fmt.Errorf("value: expected a threshold above 0 and at most 1e6, got %q", m.Value)
		}
	case "set_parallel":
		if n.Parallel, err = strconv.Atoi(m.Value); err != nil || n.Parallel < 1 || n.Parallel > MaxParallel {
			return fmt.Errorf("value: expected a whole number from 1 to %d, got %q", MaxParallel, m.Value)
		}
		n.Capped = true
	case "pause_node", "resume_node":
		n.Paused = m.Kind == "pause_node"
	case "add_edge", "remove_edge":
		return t.rewire(m)
	default:
		return fmt.Errorf("kind: unknown kind %q", m.Kind)
	}
	return nil
}

// rewire adds or removes the edge that m.Value names as SIGNAL, done:SIGNAL or failed:SIGNAL.
func (t *Topology) rewire(m Mutation) error {
	on, signal, found := strings.Cut(m.Value, ":")
	if !found || Outcome(on) != Done && Outcome(on) != Failed {
		on, signal = "", m.Value
	}
	signal, err := CleanSignal(signal)
	if err != nil {
		return fmt.Errorf("value: expected SIGNAL, done:SIGNAL or failed:SIGNAL: %w", err)
	}
	edge := Edge{m.Target, cmp.Or(Outcome(on), Done), signal}
	switch i := slices.Index(t.Edges, edge); {
	case m.Kind == "add_edge" && i < 0:
		t.Edges = append(t.Edges, edge)
	case m.Kind == "remove_edge" && i < 0:
		return fmt.Errorf("value: %s has no edge %s:%s", edge.From, edge.On, edge.Signal)
	case m.Kind == "remove_edge":
		t.Edges = slices.Delete(t.Edges, i, i+1)
	}
	return nil
}

// NoWorkerError says that a mutation's target is not in the topology.
type NoWorkerError struct{ Name string }

func (e *NoWorkerError) Error() string { return fmt.Sprintf("target: no worker is named %q", e.Name) }

// With returns t after each of the mutations. One that no longer applies, as its worker has gone, is passed over.
func (t Topology) With(mutations []Mutation) Topology {
	for _, m := range mutations {
		t, _ = t.Apply(m)
	}
	return t
}
