package main

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"castellan/field"
	"castellan/internal/bench/sim"
)

// worlds draws some worlds to choose settings on, and others to score them on.
func (b *bench) worlds(workload sim.Workload) (tuning, scoring []sim.World) {
	worlds := make([]sim.World, b.scaled(tuningWorlds)+b.scaled(scoringWorlds))
	for i := range worlds {
		worlds[i] = workload.World(b.seed*1000 + uint64(i))
	}
	return worlds[:b.scaled(tuningWorlds)], worlds[b.scaled(tuningWorlds):]
}

const (
	tuningWorlds  = 8
	scoringWorlds = 50
)

type contender func() sim.Scheduler

func scheduler(b *bench) {
	say("%d workers for an hour of virtual time; a wake takes 30 to 90 s. Means of %d paired worlds. A tuned scheduler has, of its grid of settings, "+
		"the one that wasted least on %d others while arriving no later than FIFO, or else the one that arrived soonest.",
		sim.Workers, b.scaled(scoringWorlds), b.scaled(tuningWorlds))
	for _, workload := range sim.Workloads {
		tuning, scoring := b.worlds(workload)
		signal := scoring[0].Signal
		fifo := func() sim.Scheduler { return &sim.FIFO{} }
		base := mean(scoring, fifo)
		line := func(name string, c contender, judged bool) {
			s, verdict := mean(scoring, c), any("")
			if judged {
				later := s.Arrival.Round(time.Second) - base.Arrival.Round(time.Second)
				verdict = target{"half of FIFO's waste, no later:", max(s.Wasted-base.Wasted/2, later.Seconds())}
			}
			row(name, average(s.Wasted), seconds(s.Arrival.Seconds()), verdict)
		}
		say("**%s**: %s.", workload.Name, workload.About)
		table("Scheduler", "Wasted wakes", "Time to the real fault", "Target")
		line("FIFO", fifo, false)
		queue, pressure := tune(tuning, queues(), mean(tuning, fifo)), tune(tuning, pressures(signal), mean(tuning, fifo))
		line(fmt.Sprintf("Queue, tuned (%v)", queue()), queue, false)
		line("Castellan, defaults", func() sim.Scheduler { return sim.NewPressure(signal) }, true)
		line(fmt.Sprintf("Castellan, tuned (%v)", pressure()), pressure, true)
	}
	loneFaults(b)
}

// loneFaults shows what a default would cost that met the target among flaky failures.
func loneFaults(b *bench) {
	_, worlds := b.worlds(sim.Lone)
	say("No default can halve the waste among flaky failures. Those keep every worker busy, so halving it means leaving workers idle while "+
		"failures are reported. But a flaky failure and a real one that is reported once look alike, so such a rule passes over both. "+
		"Under `--until` the check tells them apart. **%s**: %s.", sim.Lone.Name, sim.Lone.About)
	table("Scheduler", "Faults mended in the hour")
	for _, threshold := range []float64{field.DefaultThreshold, 1.5} {
		s := mean(worlds, func() sim.Scheduler {
			p := sim.NewPressure(field.Failure)
			p.Threshold = threshold
			return p
		})
		row(fmt.Sprintf("Castellan, threshold %v", threshold), share(s.Mended))
	}
}

func mean(worlds []sim.World, c contender) (sum sim.Score) {
	for _, w := range worlds {
		s := sim.Play(w, c())
		sum.Wasted += s.Wasted / float64(len(worlds))
		sum.Mended += s.Mended / float64(len(worlds))
		sum.Arrival += s.Arrival / time.Duration(len(worlds))
	}
	return sum
}

func tune(worlds []sim.World, grid []contender, fifo sim.Score) (best contender) {
	var lead sim.Score
	late := func(s sim.Score) time.Duration { return max(s.Arrival-fifo.Arrival, 0) }
	for _, c := range grid {
		s := mean(worlds, c)
		waste := cmp.Compare(s.Wasted, lead.Wasted)
		if math.Abs(s.Wasted-lead.Wasted) <= lead.Wasted/20 { // a tie, which is not worth a later arrival
			waste = 0
		}
		if best == nil || cmp.Or(cmp.Compare(late(s), late(lead)), waste, cmp.Compare(s.Arrival, lead.Arrival)) < 0 {
			best, lead = c, s
		}
	}
	return best
}

func queues() (grid []contender) {
	for _, debounce := range []time.Duration{0, 5 * time.Second, 30 * time.Second, 2 * time.Minute} {
		for _, backoff := range []time.Duration{2 * time.Second, 15 * time.Second, time.Minute} {
			for _, most := range []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute} {
				grid = append(grid, func() sim.Scheduler { return &sim.Queue{Debounce: debounce, Backoff: backoff, MaxBackoff: most} })
			}
		}
	}
	return grid
}

func pressures(signal string) (grid []contender) {
	for _, threshold := range []float64{0.5, 1.5, 2, 3} {
		for _, halfLife := range []field.HalfLife{field.DefaultHalfLife(signal), field.HalfLife(5 * time.Minute), field.HalfLife(time.Minute)} {
			for _, inhibition := range []time.Duration{time.Minute, 12 * time.Second, 3 * time.Minute} {
				grid = append(grid, func() sim.Scheduler {
					p := sim.NewPressure(signal)
					p.Threshold, p.HalfLife, p.Inhibition = threshold, halfLife, field.HalfLife(inhibition)
					return p
				})
			}
		}
	}
	return grid
}
