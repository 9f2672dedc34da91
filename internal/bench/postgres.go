package main

import (
	"fmt"
	"os"
	"time"
)

// postgres has clients deposit flat out into one workspace, and gives SQLite's figures beside them.
// It leaves that workspace's rows in the database.
func postgres(b *bench) {
	url := os.Getenv("CASTELLAN_TEST_POSTGRES")
	if url == "" {
		say("Skipped: it needs a scratch database, as from `eval \"$(.ci/postgres)\"`.")
		return
	}
	remote, local := b.newWorkspace(size{}, "CASTELLAN_STORE="+url), b.newWorkspace(size{})
	say("Each client is a process that makes one deposit after another.")
	table("Clients", "PostgreSQL", "p99", "SQLite", "p99")
	for _, n := range []int{1, 8, 64} {
		cells := []any{n}
		for _, w := range []*workspace{remote, local} {
			times, took := w.crowd(n, b.paced(2*time.Second), func(c *client, d *draw, end time.Time) (times sample) {
				for len(times) == 0 || time.Now().Before(end) {
					times = append(times, c.time(d.deposit()))
				}
				return times
			})
			cells = append(cells, rate(len(times), took), times.percentile(99))
		}
		row(cells...)
	}
	t := b.race(3*time.Second, remote.wakeWaiter(), local.wakeWaiter())
	table("Figure", "PostgreSQL", "SQLite", "Target")
	row("From a deposit to another client's wake", t[0], t[1], atMost(t[0], 20*time.Millisecond))
}

func (w *workspace) wakeWaiter() lap {
	waiter, depositor := w.serve(), w.serve()
	return func() time.Duration {
		cell := fmt.Sprintf(`{"zone":%q,"signal":"ready"}`, w.unique())
		must(waiter.in.Write(waiter.callRequest(own("wait_signal", "%s", cell))))
		waiter.ask("ping", "{}") // which is answered once the wait has begun
		time.Sleep(rest)
		deposit := depositor.callRequest(own("deposit_signal", "%s", cell))
		began := time.Now()
		must(depositor.in.Write(deposit))
		waiter.receive()
		defer depositor.receive()
		return time.Since(began)
	}
}
