package sim

import (
	"fmt"
	"slices"
	"time"
)

// FIFO makes a job of every report, and puts one that fails at the back.
type FIFO struct{ jobs []string }

// Report implements Scheduler.
func (q *FIFO) Report(_ time.Duration, r Report) { q.jobs = append(q.jobs, r.Zone) }

// Next implements Scheduler.
func (q *FIFO) Next(_ time.Duration, free int) (zones []string) {
	n := min(free, len(q.jobs))
	zones, q.jobs = q.jobs[:n], q.jobs[n:]
	return zones
}

// Finish implements Scheduler.
func (q *FIFO) Finish(_ time.Duration, zone string, ok bool) {
	if !ok {
		q.jobs = append(q.jobs, zone)
	}
}

// A Queue holds a zone once at most, as a controller's work queue does. It waits
// Debounce after the report that queues a zone, queues it again if it is reported
// during its wake, and after failures waits Backoff, doubling up to MaxBackoff.
type Queue struct {
	Debounce, Backoff, MaxBackoff time.Duration

	jobs     []job
	busy     []string
	failures map[string]int
}

type job struct {
	zone string
	from time.Duration
}

func (q *Queue) String() string {
	return fmt.Sprintf("debounce %v, back-off %v to %v", q.Debounce, q.Backoff, q.MaxBackoff)
}

// Report implements Scheduler.
func (q *Queue) Report(now time.Duration, r Report) {
	if !slices.ContainsFunc(q.jobs, func(j job) bool { return j.zone == r.Zone }) {
		q.jobs = append(q.jobs, job{r.Zone, now + q.Debounce})
	}
}

// Next implements Scheduler.
func (q *Queue) Next(now time.Duration, free int) (zones []string) {
	q.jobs = slices.DeleteFunc(q.jobs, func(j job) bool {
		take := len(zones) < free && j.from <= now && !slices.Contains(q.busy, j.zone)
		if take {
			zones, q.busy = append(zones, j.zone), append(q.busy, j.zone)
		}
		return take
	})
	return zones
}

// Finish implements Scheduler.
func (q *Queue) Finish(now time.Duration, zone string, ok bool) {
	q.busy = slices.DeleteFunc(q.busy, func(z string) bool { return z == zone })
	if ok {
		delete(q.failures, zone)
		return
	}
	if q.failures == nil {
		q.failures = map[string]int{}
	}
	q.jobs = slices.DeleteFunc(q.jobs, func(j job) bool { return j.zone == zone })
	q.jobs = append(q.jobs, job{zone, now + min(q.Backoff<<min(q.failures[zone], 20), q.MaxBackoff)})
	q.failures[zone]++
}
