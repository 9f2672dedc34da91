package board

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"castellan/field"
	"castellan/internal/mux"
	"castellan/internal/proc"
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

// A Status is who is here, and in which panes.
type Status struct {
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

// arrive records where the maker of a claim is, unless better is known.
func (t *txn) arrive(c store.Claim) {
	if known, ok := t.Agent(c.Agent); !ok || known.State == Unknown && known.Holder != c.Holder {
		t.PutAgent(store.Agent{Name: c.Agent, Host: c.Host, Checkout: t.checkout, Pane: t.machine.mark(os.Getenv("TMUX_PANE")),
			Holder: c.Holder, State: Unknown, Evidence: "made a claim", At: t.Now})
	}
}

// sight records what a hook has just seen an agent do.
func (t *txn) sight(name, state, evidence string) {
	a, _ := t.Agent(name)
	if a.State == Unknown || a.Host != t.machine.host() && a.Machine != "" {
		a = store.Agent{} // its server's end is not the agent's, and its pane may have changed
	}
	a.Machine, _ = os.Hostname()
	a.Name, a.Host, a.Checkout, a.Pane = name, t.machine.host(), t.checkout, cmp.Or(t.machine.mark(os.Getenv("TMUX_PANE")), a.Pane)
	a.State, a.Evidence, a.At = state, evidence, t.Now
	t.PutAgent(a)
}

func (t *txn) showAgent(a store.Agent) Agent {
	shown := Agent{Name: a.Name, Pane: t.machine.show(a.Pane), Sighting: Sighting{a.State, a.Evidence, int(max(t.Now.Sub(a.At), 0).Seconds())}}
	here, _ := os.Hostname()
	if a.State != Dead && (a.Holder != "" && !t.Alive(a.Holder) || a.Machine == here && proc.Ended(t.machine.show(a.Host))) {
		shown.Sighting = Sighting{State: Dead, Evidence: "its process has ended"}
	}
	if a.Checkout != t.checkout {
		shown.Worktree = t.machine.show(a.Checkout)
	}
	return shown
}

// Status returns who is here. A brief one fits in a default reply.
func (b *Board) Status(ctx context.Context, brief bool) (s Status, err error) {
	err = b.do(ctx, store.Read, func(t *txn) error {
		s.Agents = t.agents()
		return nil
	})
	if err != nil {
		return s, err
	}
	panes, err := mux.Panes(ctx)
	if s.Multiplexer = "tmux"; errors.Is(err, mux.ErrNone) {
		s.Multiplexer = "none"
	} else if err != nil {
		return s, err
	}
	for _, p := range panes {
		s.Panes = append(s.Panes, join(p, s.Agents))
	}
	// Panes with an agent come first.
	slices.SortStableFunc(s.Panes, func(a, b Pane) int { return cmp.Compare(min(len(b.Agent), 1), min(len(a.Agent), 1)) })
	if brief {
		total, left := len(s.Panes)+len(s.Agents), 0
		s.Panes, left = fit(s.Panes, replyBytes/2)
		s.Agents, _ = fit(s.Agents, replyBytes/2+left)
		s.Omitted = total - len(s.Panes) - len(s.Agents)
	}
	return s, nil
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

// agents returns those heard of lately, latest first, and then the other holders of claims.
func (t *txn) agents() (agents []Agent) {
	const shownClaims = 5
	index := map[string]int{}
	add := func(a Agent) {
		index[a.Name] = len(agents)
		agents = append(agents, a)
	}
	for _, a := range t.Agents(t.Now.Add(-t.settings.Claims.Idle.Duration)) {
		// A name that only a claim is known by may be another name of a conversation's.
		if a.State != Unknown || len(open(t.ConversationsNamed(a.Name))) != 1 {
			add(t.showAgent(a))
		}
	}
	for _, c := range t.standing(t.ClaimsNear(field.Top)) {
		if holders := t.holders(c); len(holders) == 1 {
			c.Agent = holders[0].Agent
		}
		if _, known := index[c.Agent]; !known {
			add(Agent{Name: c.Agent, Sighting: noEvidence, Worktree: t.showClaim(c).Worktree})
		}
		if a := &agents[index[c.Agent]]; len(a.Claims) < shownClaims {
			a.Claims = append(a.Claims, c.Scope.String())
		}
	}
	return agents
}
