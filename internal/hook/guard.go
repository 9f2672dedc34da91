package hook

import (
	"context"
	"slices"
	"time"

	"castellan/field"
	"castellan/governance"
	"castellan/internal/board"
	"castellan/internal/fault"
	"castellan/internal/host"
	"castellan/internal/presence"
	"castellan/trace"
)

const (
	// maxGuarded bounds the files of one edit or command that are guarded.
	maxGuarded = 5000
	// maxFiles bounds those that the store is asked about one by one: to deny them, advise on them or mark them.
	maxFiles = 200
)

// A denial is why a tool may not run. The zero value lets it.
type denial struct {
	lines []string // for the model
	zones []string // that it is denied for
}

func (d *denial) add(zone, line string) {
	d.lines, d.zones = append(d.lines, line), append(d.zones, zone)
}

// guardAll asks the guard at each site, and returns those whose store could be read.
// The same transaction reads what decides whether the rest of the hook runs git.
func guardAll(ctx context.Context, p *progress, visit presence.Visit, cmd *command, sites []*site) (readable []*site, denied bool, failure error) {
	e := p.event
	var lines []string
	for _, s := range sites {
		var agent string
		err := presence.Look(ctx, s.session.Session, visit, func(c *presence.Conversation) {
			agent, s.known = c.Name(), c.Known()
			s.zonedNotes = e.Moment == host.Started && e.TakesContext && c.Tx().AnyNoteHasZone()
			if e.Moment == host.BeforeTool {
				if s.denial = guard(c, s.zones); cmd != nil {
					cmd.judge(ctx, c, s)
				}
			} else if cmd != nil {
				cmd.prepare(c, s)
			}
		})
		if err != nil {
			failure = err
			continue
		}
		s.zones = s.zones[:min(maxFiles, len(s.zones))]
		if readable = append(readable, s); len(s.denial.lines) > 0 {
			lines = append(lines, s.denial.lines...)
			p.update(func() { p.verdict = host.Verdict{Deny: true, Text: fitLines(lines, adviceBytes)} })
			s.traceDenial(agent, s.denial.zones[0])
		}
	}
	p.update(func() { p.guarded = failure == nil })
	return readable, len(lines) > 0, failure
}

func (s *site) traceDenial(agent, zone string) {
	s.session.Trace.Write(trace.Event{Event: "edit_denied", Time: time.Now(), Agent: agent, Source: board.SourceHook, Zone: zone})
}

// guard decides whether a conversation may change these files and folders. It only
// reads, so that it never waits for a writer, and it runs before anything optional.
func guard(c *presence.Conversation, zones []string) (d denial) {
	if len(zones) > maxFiles {
		zones = coveredBy(guardedScopes(c, field.Top), zones)
	}
	for _, zone := range zones {
		if len(d.zones) >= maxFiles {
			break
		}
		if err := forbidden(c, zone); err != nil {
			d.add(zone, sayForbidden(zone, fault.As(err, fault.GovernanceDenied)))
			continue
		}
		for _, hold := range c.HoldsHere(zone) {
			if hold.Standing == presence.Binding {
				d.add(zone, sayDenied(zone, hold))
			}
		}
	}
	return d
}

// forbidden returns why policy denies a conversation an edit, if it does.
// While the settings cannot be read it denies none, or nobody could mend them.
func forbidden(c *presence.Conversation, zone string) error {
	s := c.Session()
	_, err := s.Decide(governance.Request{Tools: []string{""}, Effect: governance.Write, Edit: true, Unblocked: true, Zones: []field.Scope{s.ScopeOf(zone)}})
	return err
}

// guardedScopes returns the claims and the policy rules that may keep a conversation out of something in a folder.
func guardedScopes(c *presence.Conversation, folder string) (scopes []field.Scope) {
	for _, hold := range c.HoldsHere(folder) {
		if hold.Standing == presence.Binding {
			scopes = append(scopes, c.Session().ScopeOf(hold.Zone))
		}
	}
	for _, rule := range c.Tx().Settings.Policy {
		if rule.Action == governance.Deny && rule.Zone != "" && rule.Scope.Overlaps(field.Scope{Base: folder}) {
			scopes = append(scopes, rule.Scope)
		}
	}
	return scopes
}

// coveredBy returns the zones that lie in any of the scopes.
func coveredBy(scopes []field.Scope, zones []string) []string {
	return slices.DeleteFunc(slices.Clone(zones), func(zone string) bool {
		return !slices.ContainsFunc(scopes, func(scope field.Scope) bool { return scope.Covers(zone) })
	})
}
