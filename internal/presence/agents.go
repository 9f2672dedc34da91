// Package presence knows who is here: the agents, what each is doing, and the conversations in editors that they are.
package presence

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/board"
	"castellan/internal/claims"
	"castellan/internal/mux"
	"castellan/internal/proc"
	"castellan/internal/reply"
	"castellan/internal/store"
)

// What an agent may be doing. Without evidence it is Unknown.
const (
	Working = "working"
	Waiting = "waiting"
	Idle    = "idle"
	Dead    = "dead"
	Unknown = "unknown"
)

// StatusResult is who is here, and in which panes.
type StatusResult struct {
	Multiplexer string  `json:"multiplexer" jsonschema:"tmux or none"`
	Panes       []Pane  `json:"panes"`
	Agents      []Agent `json:"agents"`
	Omitted     int     `json:"omitted,omitzero"`
}

// A Sighting is a state with its evidence.
type Sighting struct {
	State    string `json:"state" jsonschema:"working, waiting, idle, dead or unknown"`
	Evidence string `json:"evidence"`
	Age      int    `json:"evidence_age_seconds"`
}

// A Pane is a tmux pane, joined to the agent in it.
type Pane struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	Sighting
	Command string   `json:"command,omitzero"`
	Claims  []string `json:"claims,omitzero"`
}

// An Agent is one that has been heard of lately, or holds a claim.
type Agent struct {
	Name string `json:"name"`
	Sighting
	Pane     string   `json:"pane,omitzero"`
	Claims   []string `json:"claims,omitzero"`
	Worktree string   `json:"worktree,omitzero" jsonschema:"where it works, if not in this checkout"`
}

var noEvidence = Sighting{State: Unknown, Evidence: "none"}

// agentLife is how long a silent agent is remembered.
const agentLife = 24 * time.Hour

// Arrive records where the session's agent is, once it has made a claim that ends with this process, unless better is known.
func Arrive(tx *board.Tx) {
	s := tx.Session
	if known, ok := tx.Agent(s.Agent); !ok || known.State == Unknown && known.Holder != tx.Holder {
		put(tx, store.Agent{Name: s.Agent, Host: tx.Host, Checkout: tx.Checkout, Pane: tx.Stored(s.Pane), Holder: tx.Holder, State: Unknown, Evidence: "made a claim", At: tx.Now})
	}
}

// Start records that the session's agent is a run's worker, which is working until Leave or the end of this process.
func Start(tx *board.Tx, evidence string) {
	put(tx, store.Agent{Name: tx.Session.Agent, Checkout: tx.Checkout, Holder: tx.Holder, State: Working, Evidence: evidence, At: tx.Now})
}

// Rest records that a run's worker has exited, and that the run holds its work and may wake it again.
func Rest(tx *board.Tx, agent, evidence string) {
	if a, ok := tx.Agent(agent); ok {
		put(tx, store.Agent{Name: agent, Checkout: a.Checkout, Holder: a.Holder, State: Idle, Evidence: evidence, At: tx.Now})
	}
}

// SetPane records the pane that the session's agent runs in.
func SetPane(tx *board.Tx, pane string) {
	if a, ok := tx.Agent(tx.Session.Agent); ok {
		a.Pane = tx.Stored(pane)
		tx.PutAgent(a)
	}
}

// Leave forgets the session's agent.
func Leave(tx *board.Tx) { tx.DeleteAgent(tx.Session.Agent) }

func put(tx *board.Tx, a store.Agent) {
	if tx.PutAgent(a); board.PruneDue() {
		tx.PruneAgents(tx.Now.Add(-agentLife))
		tx.PruneConversations(tx.Now.Add(-conversationLife))
	}
}

// LastIn returns, by checkout as the store names it, the agent that was last heard of there.
func LastIn(tx *board.Tx) map[string]string {
	last := map[string]string{}
	for _, a := range slices.Backward(tx.Agents(tx.Now.Add(-agentLife))) {
		last[a.Checkout] = a.Name
	}
	return last
}

// sight records what a hook has just seen an agent do.
func sight(tx *board.Tx, c store.Conversation, state, evidence string) {
	name, pane := c.Agent, tx.Stored(tx.Session.Pane)
	if c.Guest || c.Parent != "" { // the pane shows another conversation
		pane = ""
	}
	a, _ := tx.Agent(name)
	if a.State == Unknown || a.Host != tx.Host && a.Machine != "" {
		a = store.Agent{} // its server's end is not the agent's, and its pane may have changed
	}
	a.Machine, _ = os.Hostname()
	a.Name, a.Host, a.Checkout, a.Pane = name, tx.Host, tx.Checkout, cmp.Or(pane, a.Pane)
	a.State, a.Evidence, a.At = state, evidence, tx.Now
	put(tx, a)
}

// heardLately returns the agents that have not idled out, latest first, ready for showAgent.
func heardLately(tx *board.Tx) []store.Agent {
	agents := tx.Agents(tx.Now.Add(-tx.Settings.Claims.Idle.Duration))
	holders := make([]string, len(agents))
	for i, a := range agents {
		holders[i] = a.Holder
	}
	tx.ExpectHolders(holders...)
	return agents
}

func showAgent(tx *board.Tx, a store.Agent) Agent {
	shown := Agent{Name: a.Name, Pane: tx.Local(a.Pane), Sighting: Sighting{a.State, a.Evidence, int(max(tx.Now.Sub(a.At), 0).Seconds())}}
	here, _ := os.Hostname()
	if a.State != Dead && (a.Holder != "" && !tx.Alive(a.Holder) || a.Machine == here && proc.Ended(tx.Local(a.Host))) {
		shown.Sighting = Sighting{State: Dead, Evidence: "its process has ended"}
	}
	if !tx.Here(a.Checkout) {
		shown.Worktree = tx.Local(a.Checkout)
	}
	return shown
}

// Status returns who is here. A brief one fits in a default reply.
func Status(ctx context.Context, s board.Session, brief bool) (r StatusResult, err error) {
	err = s.Read(ctx, func(tx *board.Tx) error {
		r.Agents = List(tx)
		return nil
	})
	if err != nil {
		return r, err
	}
	panes, err := mux.Panes(ctx)
	if r.Multiplexer = "tmux"; errors.Is(err, mux.ErrNone) {
		r.Multiplexer = "none"
	} else if err != nil {
		return r, err
	}
	for _, p := range panes {
		r.Panes = append(r.Panes, join(p, r.Agents))
	}
	// Panes with an agent come first.
	slices.SortStableFunc(r.Panes, func(a, b Pane) int { return cmp.Compare(min(len(b.Agent), 1), min(len(a.Agent), 1)) })
	if brief {
		total, left := len(r.Panes)+len(r.Agents), 0
		r.Panes, left = reply.Fit(r.Panes, reply.Room/2)
		r.Agents, _ = reply.Fit(r.Agents, reply.Room/2+left)
		r.Omitted = total - len(r.Panes) - len(r.Agents)
	}
	return r, nil
}

func join(p mux.Pane, agents []Agent) Pane {
	pane := Pane{ID: p.ID, Command: p.Command, Sighting: noEvidence}
	if i := slices.IndexFunc(agents, func(a Agent) bool { return a.Pane == p.ID }); i >= 0 {
		pane.Agent, pane.Sighting, pane.Claims = agents[i].Name, agents[i].Sighting, agents[i].Claims
	}
	if p.Dead {
		pane.Sighting = Sighting{Dead, "tmux says that its process has exited", int(time.Since(p.Activity).Seconds())}
	}
	return pane
}

// List returns those heard of lately, latest first, and then the other holders of claims.
func List(tx *board.Tx) (agents []Agent) {
	const shownClaims = 5
	index := map[string]int{}
	add := func(a Agent) {
		index[a.Name] = len(agents)
		agents = append(agents, a)
	}
	for _, a := range heardLately(tx) {
		// A name that only a claim is known by may be another name of a conversation's.
		if a.State != Unknown || len(open(tx.ConversationsNamed(a.Name))) != 1 {
			add(showAgent(tx, a))
		}
	}
	for _, c := range claims.On(tx, field.Scope{Base: field.Top}) {
		c.Agent = Owner(tx, c)
		if _, known := index[c.Agent]; !known {
			add(Agent{Name: c.Agent, Sighting: noEvidence, Worktree: claims.Show(tx, c)[0].Worktree})
		}
		if a := &agents[index[c.Agent]]; len(a.Claims) < shownClaims {
			a.Claims = append(a.Claims, c.Scope.String())
		}
	}
	return agents
}
