package field

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var (
	epoch     = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	halfLives = rapid.SampledFrom([]HalfLife{HalfLife(time.Second), HalfLife(30 * time.Minute), Never})
	amounts   = rapid.Float64Range(0.01, MaxAmount)
)

// later draws a time up to three half-lives after from.
func later(t *rapid.T, from time.Time, h HalfLife) time.Time {
	return from.Add(time.Duration(rapid.Int64Range(0, 3*int64(min(h, HalfLife(time.Hour)))).Draw(t, "gap")))
}

func TestDecayAgreesWithTheClosedForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, now := Cell{HalfLife: halfLives.Draw(t, "half-life")}, epoch
		var made []Deposit
		for range rapid.IntRange(1, 40).Draw(t, "deposits") {
			made = append(made, Deposit{At: now, Amount: amounts.Draw(t, "amount"), Agent: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "agent")})
			c.Add(made[len(made)-1])
			now = later(t, now, c.HalfLife)
		}
		sum := map[string]float64{}
		for _, d := range made {
			if c.HalfLife != Never {
				d.Amount *= math.Pow(0.5, now.Sub(d.At).Seconds()/time.Duration(c.HalfLife).Seconds())
			}
			sum[d.Agent] += d.Amount
		}
		if got, want := c.StrengthAt(now), sum["a"]+sum["b"]; math.Abs(got-want) > want*1e-9 {
			t.Fatalf("the strength is %v, want %v", got, want)
		}
		if got := c.Others("a", now).Strength; math.Abs(got-sum["b"]) > 2*Floor {
			t.Fatalf("the others' part is %v, want %v", got, sum["b"])
		}
	})
}

func TestRankOrdersAsValueDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := halfLives.Draw(t, "half-life")
		a := Level{amounts.Draw(t, "a"), epoch}
		b := Level{amounts.Draw(t, "b"), later(t, epoch, h)}
		now := later(t, b.At, h)
		if ratio := a.Value(now, h) / b.Value(now, h); math.Abs(ratio-1) > 1e-5 && ratio > 1 != (a.Rank(h) > b.Rank(h)) {
			t.Fatalf("the values are in the ratio %v, and the ranks are %v and %v", ratio, a.Rank(h), b.Rank(h))
		}
	})
}

func TestThresholdAndQuorum(t *testing.T) {
	c := Cell{HalfLife: HalfLife(time.Hour)}
	c.Add(Deposit{At: epoch, Amount: 1, Agent: "a"})
	now := epoch.Add(time.Minute)
	c.Add(Deposit{At: now, Amount: 1, Agent: "a"})
	if !c.Reaches(2, 1, now) || c.Reaches(2.2, 1, now) || c.Reaches(1, 2, now) {
		t.Error("two fresh deposits of 1 by one agent should reach 2, and neither 2.2 nor a quorum of two")
	}
	c.Add(Deposit{At: now.Add(time.Hour), Amount: 1, Agent: "b"})
	if !c.Reaches(0.1, 2, now.Add(2*time.Hour)) || !slices.Equal(c.Agents(now.Add(2*time.Hour+time.Second)), []string{"b"}) {
		t.Error("an agent should count for two half-lives, and no longer")
	}
	if got := c.StrengthAt(epoch); got != c.Strength {
		t.Errorf("a clock that went back made the strength %v", got)
	}
}

func TestInhibitionDoublesUpToABound(t *testing.T) {
	c, now := Cell{HalfLife: DefaultHalfLife(Inhibition)}, epoch
	for _, minutes := range []time.Duration{1, 2, 4, 5, 5} {
		c.Add(Deposit{At: now, Amount: c.Inhibit(AgentBackoff, now)})
		if got := c.InhibitsUntil(now).Sub(now).Round(time.Second); got != minutes*time.Minute {
			t.Fatalf("after %d failures the back-off is %s", c.Deposits, got)
		}
		now = c.InhibitsUntil(now)
	}
}

func TestARunRetriesWithinAMinuteHoweverLongTheOutage(t *testing.T) {
	c, now := Cell{HalfLife: DefaultHalfLife(Inhibition)}, epoch
	var backoff time.Duration
	for range 30 {
		c.Add(Deposit{At: now, Amount: c.Inhibit(RunBackoff, now)})
		backoff, now = c.InhibitsUntil(now).Sub(now), c.InhibitsUntil(now)
	}
	if backoff.Round(time.Second) != time.Minute {
		t.Errorf("the back-off is %s", backoff)
	}
}

func TestACellStoredInAnotherCaseKeepsItsHalfLife(t *testing.T) {
	set := Topology{HalfLives: map[string]HalfLife{Signal("Failure"): Never, Signal("Task"): Never}}
	for _, stored := range []string{"Failure", "Task"} {
		if got := set.HalfLife(stored); got != Never {
			t.Errorf("%s fades by half in %v", stored, got)
		}
	}
}
