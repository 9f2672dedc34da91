package main

import (
	"fmt"
	"sync/atomic"
	"time"
)

// crowd starts n servers, has each worked at once for a span, and returns all the times and how long it took.
func (w *workspace) crowd(n int, span time.Duration, work func(c *client, d *draw, end time.Time) sample) (sample, time.Duration) {
	clients, draws := make([]*client, n), make([]*draw, n)
	for i := range n {
		clients[i], draws[i] = w.serve(), w.corpus.draw(w.seed, w.Uint64())
		defer clients[i].stop()
		clients[i].time(w.deposit()) // opens the store
	}
	began := time.Now()
	times := together(n, func(i int) sample { return work(clients[i], draws[i], began.Add(span)) })
	return times, time.Since(began)
}

// routine is what a busy agent does, over and over.
var routine = []func(*draw) call{
	func(*draw) call { return own("read_field", "{}") },
	(*draw).recall,
	func(d *draw) call { return own("claim_zone", `{"zones":[%q]}`, d.zone()) },
	(*draw).deposit, (*draw).readZone, (*draw).deposit, (*draw).deposit, (*draw).note,
	func(*draw) call { return own("release_zone", "{}") },
	(*draw).deposit,
}

func load(b *bench) {
	const processes = 32
	w := b.sharedWorkspace(usual)
	say("%d processes each make calls at a steady pace: of ten, four deposits, two reads, a claim, a release, a note and a search. The workspace has %v.", processes, w.size)
	table("Calls a second, each", "In all", "Failed", "Target", "Round trip", "p99", "Target")
	for _, pace := range []time.Duration{10, 50} {
		var failed atomic.Int64
		interval := time.Second / pace
		times, took := w.crowd(processes, b.paced(10*time.Second)+interval, func(c *client, d *draw, end time.Time) (times sample) {
			step := d.IntN(len(routine))
			for due := time.Now().Add(time.Duration(d.Int64N(int64(interval)))); due.Before(end); due = due.Add(interval) {
				late := max(time.Since(due), 0) // a call that a slow one has held up counts the wait
				time.Sleep(time.Until(due))
				step++
				if err := try(func() { times = append(times, late+c.time(routine[step%len(routine)](d))) }); err != nil && failed.Add(1) == 1 {
					progress("%v", err)
				}
			}
			return times
		})
		p99 := times.percentile(99)
		row(fmt.Sprint(int(pace)), rate(len(times), took), failed.Load(), atMost(failed.Load(), 0), times.median(), p99, atMost(p99, 10*time.Millisecond))
	}
}
