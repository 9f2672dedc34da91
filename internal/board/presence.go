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
		t.PutAgent(store.Agent{Name: c.Agent, Host: c.Host, Checkout: t.checkout, Pane: os.Getenv("TMUX_PANE"),
			Holder: c.Holder, State: Unknown, Evidence: "made a claim", At: t.Now})
	}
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
	add := func(a Agent, checkout string) {
		if checkout != t.checkout {
			a.Worktree = checkout
		}
		index[a.Name] = len(agents)
		agents = append(agents, a)
	}
	for _, a := range t.Agents(t.Now.Add(-t.settings.Claims.Idle.Duration)) {
		seen := Sighting{a.State, a.Evidence, int(max(t.Now.Sub(a.At), 0).Seconds())}
		if a.Holder != "" && !t.Alive(a.Holder) {
			seen = Sighting{State: Dead, Evidence: "its process has ended"}
		}
		add(Agent{Name: a.Name, Sighting: seen, Pane: a.Pane}, a.Checkout)
	}
	for _, c := range t.standing(t.ClaimsNear(field.Top)) {
		if _, known := index[c.Agent]; !known {
			add(Agent{Name: c.Agent, Sighting: noEvidence}, c.Checkout)
		}
		if a := &agents[index[c.Agent]]; len(a.Claims) < shownClaims {
			a.Claims = append(a.Claims, c.Scope.String())
		}
	}
	return agents
}
