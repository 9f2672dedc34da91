package episode

import (
	"context"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"castellan/field"
	"castellan/internal/text"
)

const untilWoken = time.Duration(math.MaxInt64)

// saving is how long a run outlasts a change of topology. While an editor
// saves castellan.toml, the file may be empty or gone, and so seem to have no work.
const saving = 500 * time.Millisecond

// decide does what is left once no wake can start: it checks, waits or ends the
// run. It returns how long the run may sleep.
func (e *Engine) decide(work context.Context, plan field.Plan) time.Duration {
	spent := len(e.record.Wakes) >= e.maxWakes
	switch {
	case len(e.shifts) > 0 || e.check != nil && e.check.running:
		return untilWoken
	case len(plan.Wakes) > 0: // someone else was quicker, so there is a new situation to plan for
		return 10 * breath
	case e.check != nil && e.check.stale:
		e.startCheck(work)
		return untilWoken
	case e.check != nil && e.check.passed: // what is still due is not needed for the goal
	case spent && len(plan.Waiting) > 0:
		e.end(BudgetSpent, "all %d wakes are spent, and there is still work in %s", e.maxWakes, zones(plan.Waiting))
		return 0
	case len(plan.Waiting) > 0:
		e.noteOnce("waiting", "waiting on %s: claimed by others, inhibited after a failure, or cooling down", zones(plan.Waiting))
		return untilWoken
	}
	if left := max(e.linger-time.Since(e.active), saving-time.Since(e.rewired)); left > 0 {
		return left
	}
	if e.check != nil && !e.check.passed && e.active.After(e.check.ended) { // an attached client may have mended it
		e.startCheck(work)
		return untilWoken
	}
	e.conclude()
	return 0
}

// conclude ends a run that has nothing left to do.
func (e *Engine) conclude() {
	switch {
	case e.check != nil && e.check.passed:
		e.end(Met, "the check passes")
	case e.check != nil:
		e.end(Failed, "the check fails in %s, and no worker wakes for that", list(maps.Keys(e.check.named)))
	case len(e.lastFailed) > 0:
		e.end(Failed, "the last wake failed in %s", list(maps.Keys(e.lastFailed)))
	case len(e.record.Wakes) == 0:
		e.end(Met, "there was nothing to do")
	default:
		e.end(Met, "every zone's last wake succeeded")
	}
}

// timeUp ends the run at its deadline. One that was only lingering has lost nothing by it.
func (e *Engine) timeUp() {
	working := len(e.shifts)+len(e.unreleased) > 0 || e.trouble != ""
	if e.check == nil && len(e.situation.Waiting) == 0 && !working || e.check != nil && e.check.passed && !e.check.stale && !working {
		e.conclude()
	}
	e.end(BudgetSpent, "its %s are up", short(e.timeout))
}

func zones(waiting map[field.Post]int) string {
	return list(func(yield func(string) bool) {
		for post := range waiting {
			yield(post.Zone)
		}
	})
}

func list(zones iter.Seq[string]) string {
	return text.Clip(strings.Join(slices.Compact(slices.Sorted(zones)), ", "), 200)
}
