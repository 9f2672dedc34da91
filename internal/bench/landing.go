package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var history = flag.String("history", "../..", "the `repository` whose commits the landing section replays")

const landingWorkers = 8

// A task is a line of `castellan tasks import`.
type task struct {
	ID    string   `json:"id"`
	Title string   `json:"title"`
	After []string `json:"after,omitempty"`

	script     string // what its worker does
	file, line string // what the branch must then have, if a file is named
}

// A site is tasks in a repository of their own, with one script as the worker of them all.
type site struct {
	*workspace
	tasks  []task
	worker string
}

// landing times backlogs on their way to a branch. Git is real, and workers and checks sleep.
func landing(b *bench) {
	count, long := max(b.scaled(40), 10), b.paced(3*time.Second)
	say("%d tasks of %s each, and %d workers.", count, long, landingWorkers)
	table("Backlog", "Castellan", "Beside", "Which takes", "Ratio", "Target")
	replay(b, count, long)

	faster := func(name string, ours time.Duration, baseline string, theirs time.Duration, limit ratio) {
		row(name, ours, baseline, theirs, over(theirs, ours), atLeast(over(theirs, ours), limit))
	}
	clashing := func() site { return b.newWorkspace(size{}).with(clashingTasks(b.seed, count, long)) }
	failing := func() site { return b.newWorkspace(size{}).with(failingTasks(b.seed, count, long)) }
	short, slow := sleep(long/10), sleep(long/2)+"; ! grep -qs bad *.txt"
	ours := []time.Duration{clashing().run(landingWorkers, "true"), clashing().run(landingWorkers, short), failing().run(landingWorkers, slow)}

	// One worker sleeps nearly all the time, so it runs beside the other baselines.
	single, ended := clashing(), make(chan error, 1)
	var oneWorker time.Duration
	go func() { ended <- try(func() { oneWorker = single.run(1, "true") }) }()
	theirs := []time.Duration{clashing().mergeAtTheEnd("true"), clashing().mergeAtTheEnd(short), failing().checkOneAtATime(slow)}
	check(<-ended)

	faster("One in five clashes", ours[0], "Castellan with one worker", oneWorker, 6)
	faster("The same", ours[0], "worktrees merged at the end", theirs[0], 1.6)
	faster("The same, with a check a tenth as long as a task", ours[1], "the same, checking each merge", theirs[1], 1.6)
	faster("One in ten fails a check half as long as a task", ours[2], "a queue that checks one at a time", theirs[2], 2)
	ownCost(b, count)
}

func sleep(d time.Duration) string { return fmt.Sprintf("sleep %.3f", d.Seconds()) }

// clashingTasks each add a line to a file. One in five adds it to another task's file.
func clashingTasks(seed uint64, count int, long time.Duration) []task {
	tasks, order := make([]task, count), rand.New(rand.NewPCG(seed, 0)).Perm(count)
	for nth, i := range order {
		file := fmt.Sprintf("%d.txt", i)
		if nth%5 == 4 {
			file = fmt.Sprintf("%d.txt", order[nth-1])
		}
		tasks[i] = task{ID: fmt.Sprint("t", i), Title: "Add to " + file, file: file, line: fmt.Sprint(i), script: fmt.Sprintf(
			"if grep -qs '^<<<<<<<' %[1]s; then %[2]s; kept=$(grep -v '^[<=>]' %[1]s); echo \"$kept\" >%[1]s; else %[3]s; echo %[4]d >>%[1]s; fi",
			file, sleep(long/4), sleep(long), i)}
	}
	return tasks
}

// failingTasks each write a file. One in ten writes it wrong at first.
func failingTasks(seed uint64, count int, long time.Duration) []task {
	tasks := make([]task, count)
	for nth, i := range rand.New(rand.NewPCG(seed, 0)).Perm(count) {
		first := "good"
		if nth%10 == 9 {
			first = "bad"
		}
		tasks[i] = task{ID: fmt.Sprint("t", i), Title: "Write a file", file: fmt.Sprint(i, ".txt"), line: "good", script: fmt.Sprintf(
			"if [ -f %[1]d.txt ]; then %[2]s; echo good >%[1]d.txt; else %[3]s; echo %[4]s >%[1]d.txt; fi", i, sleep(long/4), sleep(long), first)}
	}
	return tasks
}

// with imports tasks, and writes their worker.
func (w *workspace) with(tasks []task) site {
	var lines, script strings.Builder
	for _, t := range tasks {
		check(json.NewEncoder(&lines).Encode(t))
		fmt.Fprintf(&script, "%s) %s ;;\n", t.ID, t.script)
	}
	l := site{w, tasks, filepath.Join(w.home, "worker.sh")}
	writeFile(l.worker, "set -e\ncase $CASTELLAN_TASK in\n"+script.String()+"esac\n")
	w.exec(lines.String(), w.castellan, "tasks", "import")
	return l
}

// verify fails unless the tasks' files on the branch out have the tasks' lines, and no others.
func (l site) verify() {
	want := map[string][]string{}
	for _, t := range l.tasks {
		if t.file != "" {
			want[t.file] = append(want[t.file], t.line)
		}
	}
	for file, lines := range want {
		got := strings.Split(l.git("show", "out:"+file), "\n")
		slices.Sort(got)
		slices.Sort(lines)
		if !slices.Equal(got, lines) {
			fail("%s landed with the lines %q, and not %q", file, got, lines)
		}
	}
}

// run lands the backlog on the branch out, and returns how long the whole command took.
func (l site) run(workers int, check string) time.Duration {
	_, took := l.exec("", l.castellan, "run", "--tasks", "--onto", "out", "--check", check, "--workers", fmt.Sprint(workers), "--", "sh", l.worker)
	l.verify()
	return took
}

// replay makes a task of each commit in a stretch of history that the seed picks, after those that last changed its files.
func replay(b *bench, count int, long time.Duration) {
	w := b.newWorkspace(size{})
	w.git("fetch", "--quiet", "--update-shallow", must(filepath.Abs(*history)), "HEAD:refs/heads/history")
	commits := strings.Fields(w.git("rev-list", "--first-parent", "--min-parents=1", "--reverse", fmt.Sprint("-", 4*count), "history"))
	commits = commits[rand.New(rand.NewPCG(b.seed, 0)).IntN(max(len(commits)-count, 0)+1):]
	commits = commits[:min(count, len(commits))]
	w.git("checkout", "--quiet", "--force", "--detach", commits[0]+"^")
	var tasks []task
	lastChanged, depth := map[string]string{}, map[string]int{}
	longest := 0
	for _, commit := range commits {
		t := task{ID: commit[:12], Title: w.git("log", "-1", "--format=%s", commit),
			script: fmt.Sprintf("%s; git diff-tree --binary -p %[2]s^ %[2]s | git apply --index", sleep(long), commit)}
		files := strings.FieldsFunc(w.git("diff-tree", "-r", "-z", "--name-only", commit+"^", commit), func(r rune) bool { return r == 0 })
		for _, file := range files {
			if before := lastChanged[file]; before != "" && !slices.Contains(t.After, before) {
				t.After, depth[t.ID] = append(t.After, before), max(depth[t.ID], depth[before])
			}
			lastChanged[file] = t.ID
		}
		if len(files) > 0 {
			depth[t.ID]++
			tasks, longest = append(tasks, t), max(longest, depth[t.ID])
		}
	}
	took := w.with(tasks).run(landingWorkers, "true")
	if w.git("rev-parse", "out^{tree}") != w.git("rev-parse", commits[len(commits)-1]+"^{tree}") {
		fail("the replay did not give history's tree")
	}
	ideal := long * time.Duration(max(longest, (len(tasks)+landingWorkers-1)/landingWorkers))
	row(fmt.Sprintf("%d commits replayed, to history's tree", len(tasks)), took, "the ideal for their dependencies", ideal,
		over(took, ideal), atMost(over(took, ideal), 1.15))
}

// ownCost times tasks that take no time, in a large tree, once the slots are there.
func ownCost(b *bench, count int) {
	w, files := b.newWorkspace(size{}), b.scaled(10_000)
	for i := range files {
		writeFile(filepath.Join(w.repo, fmt.Sprintf("tree/%d/%d.txt", i/20, i)), strings.Repeat(fmt.Sprintln("line of file", i), 500))
	}
	w.git("add", "--all")
	w.git("commit", "--quiet", "-m", "A large tree")
	quick := func(prefix string, n int) (tasks []task) {
		for i := range n {
			id := fmt.Sprint(prefix, i)
			tasks = append(tasks, task{ID: id, Title: "Write a file", file: id + ".txt", line: "1", script: "echo 1 >$CASTELLAN_TASK.txt"})
		}
		return tasks
	}
	w.with(quick("first", 4)).run(1, "true")
	slots := w.home // which holds the cache folder, and little else
	before := diskUse(slots)
	ours := w.with(quick("more", count)).run(1, "true") / time.Duration(count)
	theirs := b.race(0, func() time.Duration {
		_, took := w.exec("", "sh", "-c", "git worktree add --quiet --detach ../once && git worktree remove ../once")
		return took
	})[0]
	say("A tree of %d files, one worker, and tasks and a check that take no time.", files)
	table("Figure", "Castellan", "Beside", "Which takes", "Ratio", "Target")
	row("A task", ours, "adding and removing a worktree", theirs, over(ours, theirs), atMost(over(ours, theirs), 0.33))
	after := diskUse(slots)
	row(fmt.Sprintf("The slots after %d tasks", count+4), after, "after 4", before, over(after, before), atMost(over(after, before), 1.01))
}
