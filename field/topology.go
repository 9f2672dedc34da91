package field

import (
	"fmt"
	"hash/fnv"
	"time"
)

// Outcome says how a piece of work ended.
type Outcome string

// The outcomes of a claim. An edge follows Done or Failed.
const (
	Done      Outcome = "done"
	Failed    Outcome = "failed"
	HandedOff Outcome = "handoff"
	Blocked   Outcome = "blocked" // a task has to wait for others
)

// A Node is a worker, as far as scheduling knows it: what wakes it, and how often.
type Node struct {
	Name      string
	Scope     Scope
	Signal    string
	Threshold float64
	Quorum    int
	Parallel  int
	Capped    bool          // Parallel was chosen, and is not the default
	Cooldown  time.Duration // between the end of a wake and the next on that zone
	Paused    bool
}

// An Edge deposits a signal on the zone where a node's wake has ended.
type Edge struct {
	From   string
	On     Outcome
	Signal string
}

// A Topology is the workers of a workspace, their edges, and how signals fade.
type Topology struct {
	Nodes     []Node
	Edges     []Edge
	HalfLives map[string]HalfLife
}

// HalfLife returns the half-life of a signal.
func (t Topology) HalfLife(signal string) HalfLife {
	for _, name := range []string{signal, Signal(signal)} { // the first version stored cells such as Failure as they were spelt
		if h, ok := t.HalfLives[name]; ok && signal != Task { // a task is owed until it is finished
			return h
		}
	}
	return DefaultHalfLife(signal)
}

// Watchers returns the names of the nodes that a signal can wake.
func (t Topology) Watchers(signal string) []string {
	var names []string
	for _, n := range t.Nodes {
		if n.Signal == signal {
			names = append(names, n.Name)
		}
	}
	return names
}

// Version names the content of t: it changes when anything in t does.
func (t Topology) Version() string {
	h := fnv.New32a()
	fmt.Fprint(h, t) // fmt sorts a map's keys
	return fmt.Sprintf("%08x", h.Sum32())
}

// Follow returns the signals that a node's outcome deposits.
func (t Topology) Follow(node string, on Outcome) []string {
	var signals []string
	for _, e := range t.Edges {
		if e.From == node && e.On == on {
			signals = append(signals, e.Signal)
		}
	}
	return signals
}

// Capacity returns how many wakes the nodes allow at once.
func (t Topology) Capacity() (wakes int) {
	for _, n := range t.Nodes {
		if !n.Paused {
			wakes += n.Parallel
		}
	}
	return wakes
}
