package watch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"castellan/field"
	"castellan/internal/claims"
	"castellan/internal/live"
	"castellan/internal/presence"
	"castellan/internal/text"
)

// A section is a titled list.
type section struct {
	name  sectionName
	size  int    // how many rows it could fill
	empty string // what it says with no rows; without this it is then left out
	title func(width int) line
	rows  func(height int) []row
}

type sectionName int

// The sections, in the order that they are drawn.
const (
	zonesSection sectionName = iota
	agentsSection
	claimsSection
	clashesSection
	tasksSection
	runsSection
	mutationsSection
	eventsSection
)

// A row is one line of a section. Opening it goes into its zone, or else shows its facts.
type row struct {
	key      string // by which the cursor follows it from scene to scene
	draw     func(width int) line
	zone     string
	facts    []string // names and values, in turn
	mutation *live.Mutation
}

func list[T any](name sectionName, title line, empty string, items []T, each func(T) row) section {
	return section{name, len(items), empty, func(int) line { return title }, func(int) (rows []row) {
		for _, item := range items {
			rows = append(rows, each(item))
		}
		return rows
	}}
}

// widest returns the width of a column for these items' texts, up to a limit.
func widest[T any](items []T, limit int, text func(T) string) (width int) {
	for _, item := range items[:min(len(items), 100)] {
		width = max(width, words(normal, text(item)).width())
	}
	return min(width, limit)
}

func clock(t time.Time) string { return t.Local().Format(time.TimeOnly) }

// unlessFiltered keeps a section from saying that there is nothing, when a filter only hides it.
func (s *screen) unlessFiltered(empty string) string {
	if s.scene.query.filter != "" {
		return "None matches the filter."
	}
	return empty
}

func (s *screen) agents() section {
	names := widest(s.scene.Agents, 32, func(a presence.Agent) string { return a.Name })
	return list(agentsSection, words(strong, "AGENTS"), s.unlessFiltered("Nobody is here."), s.scene.Agents, func(a presence.Agent) row {
		look := cmp.Or(map[string]span{presence.Working: {"●", good}, presence.Waiting: {"!", urgent}, presence.Idle: {"○", normal}, presence.Dead: {"×", faint}}[a.State], span{"?", faint})
		age := minutes(a.Age)
		if a.State == presence.Dead || a.Evidence == "none" {
			age = ""
		}
		return row{
			key: a.Name,
			draw: func(width int) line {
				l := words(look.tone, look.text+" ").column(min(names, max(width-19, 8)), words(normal, a.Name)).
					column(7, words(look.tone, a.State)).add(faint, fmt.Sprintf("%3s %-4s", age, a.Pane))
				if width-l.width() > 12 {
					l = l.add(faint, " "+a.Evidence)
				}
				return l
			},
			facts: []string{"agent", a.Name, "state", a.State, "evidence", a.Evidence, "age", age, "pane", a.Pane,
				"claims", strings.Join(a.Claims, "\n"), "worktree", a.Worktree},
		}
	})
}

func (s *screen) claims() section {
	zones := widest(s.scene.Claims, 48, func(c claims.Claim) string { return c.Zone })
	names := widest(s.scene.Claims, 32, func(c claims.Claim) string { return c.Agent })
	return list(claimsSection, words(strong, "CLAIMS"), s.unlessFiltered("Nothing is claimed."), s.scene.Claims, func(c claims.Claim) row {
		until, left := "its process ends", ""
		switch c.Lifetime {
		case claims.WhileWake:
			until = "its wake ends"
		case claims.UntilTTL:
			until, left = minutes(c.ExpiresIn)+" from now", minutes(c.ExpiresIn)+" left "
		}
		return row{
			key: c.Zone + "\n" + c.Agent,
			draw: func(width int) line {
				zones := min(zones, width*2/5)
				return words(held, "◆ ").column(zones, path(normal, c.Zone, zones)).column(min(names, width/3), words(held, c.Agent)).add(faint, left+c.Reason)
			},
			facts: []string{"claim", c.Zone, "agent", c.Agent, "reason", c.Reason, "until", until, "worktree", c.Worktree},
		}
	})
}

// runs has a row for each run, with its wakes in progress below it.
func (s *screen) runs() section {
	var rows []row
	for _, r := range s.scene.Runs {
		stats := words(normal, fmt.Sprintf("  %d/%d wakes", r.WakeStats.Wakes, r.Budget.MaxWakes)).add(good, fmt.Sprintf("  %d done", r.WakeStats.Done))
		if r.WakeStats.Failed > 0 {
			stats = stats.add(bad, fmt.Sprintf("  %d failed", r.WakeStats.Failed))
		}
		if cost := r.WakeStats.Cost; cost != nil {
			stats = stats.add(normal, "  "+text.Dollars(*cost)+map[bool]string{true: "+"}[r.WakeStats.CostPartial])
		}
		stats = stats.add(faint, "  "+minutes(int(r.Budget.Deadline.Sub(s.scene.Time).Seconds()))+" left")
		facts := []string{"run", r.GoalID, "goal", r.Goal, "so far", strings.TrimSpace(stats.plain()), "tick", fmt.Sprint(r.Tick)}
		for _, n := range r.Topology.Nodes {
			facts = append(facts, "worker", fmt.Sprintf("%s: %s in %s, from %v, %d at once%s", n.Name, n.Signal, n.Zone, n.Threshold, n.Parallel, map[bool]string{true: ", paused"}[n.Paused]))
		}
		rows = append(rows, row{key: r.GoalID, facts: facts, draw: func(width int) line {
			shown := stats
			for len(shown) > 1 && shown.width() > width*2/3 { // or spread would leave them all out
				shown = shown[:len(shown)-1]
			}
			return spread(words(lively, "▶ ").add(strong, cmp.Or(r.Goal, r.GoalID)), shown, width)
		}})
		nodes := widest(r.Running, 16, func(w live.Running) string { return w.Node })
		work := func(w live.Running) string { return cmp.Or(w.Task, w.Zone) }
		zones := widest(r.Running, 36, work)
		for i, w := range r.Running {
			fork := map[bool]string{false: "├ ", true: "└ "}[i == len(r.Running)-1]
			doing := words(faint, "since "+clock(w.Started)+" as "+w.Agent)
			if w.Doing != "" {
				doing = words(faint, "since "+clock(w.Started)+" ").add(normal, w.Doing)
			}
			rows = append(rows, row{key: w.Agent, zone: w.Zone, draw: func(int) line {
				return slices.Concat(words(faint, fork).column(nodes, words(lively, w.Node)).column(zones, path(normal, work(w), zones)), doing)
			}})
		}
	}
	return list(runsSection, words(strong, "EPISODE"), "", rows, func(r row) row { return r })
}

func (s *screen) mutations() section {
	return list(mutationsSection, words(strong, "MUTATIONS").add(urgent, " to decide"), "", s.scene.Mutations, func(m live.Mutation) row {
		return row{
			key:      fmt.Sprint(m.ID),
			mutation: &m,
			draw: func(int) line {
				return words(urgent, fmt.Sprintf("#%d ", m.ID)).add(normal, m.String()).add(faint, "  "+strings.TrimSuffix(m.Proposer+": "+m.Reason, ": "))
			},
			facts: []string{"mutation", fmt.Sprint(m.ID), "change", m.String(), "proposer", m.Proposer, "reason", m.Reason, "preview", m.Preview},
		}
	})
}

func (s *screen) events() section {
	names := widest(s.scene.Events, 24, func(e Event) string { return e.Agent })
	verbs := widest(s.scene.Events, 18, func(e Event) string { return e.What })
	return list(eventsSection, words(strong, "EVENTS"), "Nothing has happened.", s.scene.Events, func(e Event) row {
		return row{
			key: fmt.Sprint(e.Time.UnixNano(), e.What, e.Zone),
			draw: func(width int) line {
				when := clock(e.Time)
				if s.scene.Time.Sub(e.Time) > 12*time.Hour {
					when = e.Time.Local().Format("Jan _2  ")
				}
				l := words(faint, when+" ").column(min(names, width/5), words(normal, e.Agent)).column(min(verbs, width/5), words(e.tone, e.What))
				if e.Zone == "" {
					return l.add(normal, e.Detail)
				}
				return slices.Concat(l, path(normal, e.Zone, width-l.width()-2)).add(faint, strings.TrimRight("  "+e.Detail, " "))
			},
			facts: []string{"event", e.What, "time", e.Time.Local().Format(time.DateTime), "agent", e.Agent, "zone", e.Zone, "detail", e.Detail},
		}
	})
}

func (s *screen) header() line {
	l := words(inverted, " castellan ").add(strong, " "+s.project)
	if s.query.scope != (field.Scope{Base: field.Top}) {
		l = l.add(faint, " › ").add(strong, s.query.scope.String())
	}
	if s.query.filter != "" {
		l = l.add(urgent, "  /"+s.query.filter)
	}
	count := func(n int, thing string) string {
		return fmt.Sprintf("  %d %s%s", n, thing, map[bool]string{true: "s"}[n != 1])
	}
	states := map[string]int{}
	for _, a := range s.scene.Agents {
		states[a.State]++
	}
	var right line
	if states[presence.Waiting] > 0 {
		right = words(urgent, fmt.Sprintf("  %d waiting", states[presence.Waiting]))
	}
	right = right.add(faint, count(len(s.scene.Agents)-states[presence.Dead], "agent")+count(len(s.scene.Claims)+s.scene.Unlisted, "claim")+count(len(s.scene.Cells)+s.scene.Omitted, "cell"))
	return spread(l, right, s.width)
}
