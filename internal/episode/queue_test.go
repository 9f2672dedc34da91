package episode

import (
	"testing"
	"time"

	"castellan/internal/tasks"
)

func TestWorkersWaitOnlyForAQuickLanding(t *testing.T) {
	for check, waits := range map[time.Duration]bool{0: true, 59 * time.Second: true, 61 * time.Second: false} {
		now, a := time.Now(), &assignment{task: &tasks.Task{}, last: &activeWake{wake: Wake{N: 1}}}
		e := &Engine{assignments: map[string]*assignment{"queued": a, "at work": {}}}
		e.record.Wakes, e.record.Checks = []Wake{{Started: now.Add(-10 * time.Minute), Ended: now}}, []Check{{Millis: check.Milliseconds()}}
		e.expectLanding(a)
		if ids, left := e.aboutToLand(); (len(ids) == 1) != waits || (left > 0) != waits || left > time.Minute {
			t.Errorf("after a wake of ten minutes and a check of %v, they wait %v for %q", check, left, ids)
		}
	}
}
