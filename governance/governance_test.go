package governance

import (
	"strings"
	"testing"
	"time"

	"castellan/field"
)

func scope(zone string) field.Scope {
	s, _ := field.ParseScope(zone, func(string) field.Kind { return field.Missing })
	return s
}

func TestDecide(t *testing.T) {
	p := Policy{Rules: []Rule{
		{Zone: "secrets/public", Action: Allow},
		{Zone: "Secrets/**", Action: Deny},
		{Tool: "Deposit_Signal", Agent: "BOT*", Action: Allow, MaxAmount: 2},
		{Tool: "mcp__*", Source: "Episode", Action: Deny},
		{Tool: "read_field", Zone: "private", Action: Deny},
	}}
	for i := range p.Rules {
		if r := &p.Rules[i]; r.Zone != "" {
			r.Scope = scope(r.Zone)
		}
	}
	for _, c := range []struct {
		tool, agent, zones string
		amount             float64
		denied             string
	}{
		{"castellan_claim_zone", "a", "src secrets2", 0, ""},
		{"castellan_claim_zone", "a", "src secrets/key.pem", 0, "rule 2"},
		{"castellan_claim_zone", "a", "SECRETS", 0, "rule 2"},
		{"castellan_claim_zone", "a", "**/*.pem", 0, "rule 2"},
		{"castellan_claim_zone", "a", "secrets/public/a.md", 0, ""},
		{"castellan_claim_zone", "a", "secrets", 0, "rule 2"}, // the first rule allows only a part of it
		{"castellan_deposit_signal", "bot/1", "src", 2, ""},
		{"castellan_deposit_signal", "bot/1", "src", 3, "rule 3"},
		{"castellan_deposit_signal", "a", "src", 3, ""},
		{"castellan_read_field", "a", "secrets/key.pem", 0, ""},
		{"castellan_read_field", "a", "private/a", 0, "rule 5"},
		{"mcp__db__drop", "a", "", 0, "rule 4"},
	} {
		req := Request{Tools: []string{c.tool}, Effect: Write, Agent: c.agent, Source: "episode", Amount: c.amount}
		if c.tool == "castellan_read_field" {
			req.Effect = Read
		}
		for zone := range strings.FieldsSeq(c.zones) {
			req.Zones = append(req.Zones, scope(zone))
		}
		if got := p.Decide(req).Denied; (got == "") != (c.denied == "") || !strings.Contains(got, c.denied) {
			t.Errorf("%+v: denied is %q", c, got)
		}
	}
}

func TestRateAllowsABurstAndThenItsPace(t *testing.T) {
	var r Rate
	if err := r.UnmarshalText([]byte("3 / Minute")); err != nil {
		t.Fatal(err)
	}
	start, debt := time.Unix(1e9, 0), time.Time{}
	for _, c := range []struct{ at, wait time.Duration }{{0, 0}, {0, 0}, {0, 0}, {0, 20}, {15, 5}, {20, 0}, {20, 20}, {-1e6, 20}} {
		var wait time.Duration
		if debt, wait = r.Spend(debt, start.Add(c.at*time.Second)); wait != c.wait*time.Second {
			t.Fatalf("at %d s the wait is %s, want %d s", c.at, wait, c.wait)
		}
	}
}
