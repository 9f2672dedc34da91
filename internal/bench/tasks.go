package main

import (
	"fmt"
	"strings"
	"time"
)

// importTasks adds n tasks of a random graph, and returns how long that took.
func (w *workspace) importTasks(n int) time.Duration {
	var file strings.Builder
	for i := range n {
		var after []string
		for range w.IntN(min(i, 2) + 1) {
			after = append(after, fmt.Sprintf(`"t%d"`, w.IntN(i)))
		}
		fmt.Fprintf(&file, `{"id":"t%d","title":"Change part %d of the service","body":%q,"zones":["src/p%d/f%d.go"],"priority":%d,"after":[%s]}`+"\n",
			i, i, strings.Repeat("What to do, and why. ", 20), w.IntN(50), w.IntN(n), w.IntN(5), strings.Join(after, ","))
	}
	_, took := w.exec(file.String(), w.castellan, "tasks", "import")
	return took
}

// landSome has a run land a few of the tasks with a worker and a check that take no time, and returns its time for each.
func (w *workspace) landSome() time.Duration {
	const tasks = 10
	run := w.command(w.castellan, "run", "--tasks", "--check", "true", "--max-wakes", fmt.Sprint(tasks), "--", "sh", "-c", "echo 1 >$CASTELLAN_TASK.txt")
	began := time.Now()
	out, _ := run.CombinedOutput() // it spends its budget, and so exits 1
	took := time.Since(began)
	if !strings.Contains(string(out), fmt.Sprintf("%d tasks landed", tasks)) {
		fail("a run did not land %d tasks: %.2000s", tasks, out)
	}
	return took / tasks
}

func backlog(b *bench) {
	var cycles []lap
	var takes, imports, landings []time.Duration
	var reply int
	least := max(b.scaled(1000), 40) // enough to outlast the laps below
	sizes := []int{least, 10 * least, 100 * least}
	for _, n := range sizes {
		w := b.newWorkspace(size{})
		took, c := w.importTasks(n), w.serve()
		imports, reply = append(imports, took), max(reply, len(c.text(own("task_search", `{}`))))
		landings = append(landings, w.landSome())
		if n == sizes[1] {
			takes = b.race(time.Second, func() time.Duration {
				out, took := w.exec("", w.castellan, "call", "claim_zone", "hottest=task", "--agent", "a")
				if !strings.Contains(string(out), granted) {
					fail("no task was granted: %s", out)
				}
				w.exec("", w.castellan, "call", "release_zone", "--agent", "a")
				return took
			}, w.startLap(b.mcpgo))
		}
		cycles = append(cycles, func() time.Duration {
			return c.timeExpecting(own("claim_zone", `{"hottest":"task"}`), granted) + c.timeExpecting(own("release_zone", `{}`), `"done"`)
		})
	}
	besidePeer("mcp-go's start")
	compare(fmt.Sprintf("`castellan call claim_zone hottest=task`, with %d tasks", sizes[1]), takes[0], takes[1], 1.5)

	// Few enough laps that the smallest backlog does not run out.
	samples := make([]sample, len(sizes))
	for range sizes[0] / 2 {
		for i, cycle := range cycles {
			samples[i] = append(samples[i], cycle())
		}
	}
	table("Tasks", "Import", "Land one, in a run", "Take and finish", "Growth", "Target")
	row(fmt.Sprint(sizes[0]), imports[0], landings[0], samples[0].median(), "", "")
	for i := 1; i < len(sizes); i++ {
		growth := over(samples[i].median(), samples[i-1].median())
		row(fmt.Sprint(sizes[i]), imports[i], landings[i], samples[i].median(), growth, atMost(growth, 1.5))
	}
	alone()
	bound("A default list of tasks", byteCount(reply), 4096)
}
