package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A size is what a workspace holds, before -size is applied.
type size struct{ deposits, zones, notes, tasks, claims, worktrees, tools int }

var (
	usual   = size{deposits: 100_000, zones: 10_000, notes: 3_000, tasks: 1_000, claims: 200, worktrees: 8, tools: 500}
	tenfold = size{deposits: 1_000_000, zones: 100_000, notes: 30_000, tasks: 10_000, claims: 2_000, worktrees: 80, tools: 5_000}
)

func (s size) String() string {
	return fmt.Sprintf("%d deposits over %d zones, %d notes, %d tasks, %d claims, %d worktrees and %d external tools",
		s.deposits, s.zones, s.notes, s.tasks, s.claims, s.worktrees, s.tools)
}

// A workspace is a git repository with a home folder of its own, filled through the real tools.
type workspace struct {
	*bench
	*draw
	size       size
	repo, home string
	env        []string
	aide       *client // makes the calls that prepare a timed one
}

// Only the wake section deposits the signal "ring". The worker "fix" gives a run, and a mutation's preview, a busy signal to weigh, but never wakes.
const settings = `signals.chore.half_life = "never"

[[worker]]
name = "ring"
command = ["sh", "-c", "echo >../bell"]
signal = "ring"

[[worker]]
name = "fix"
command = ["true"]
signal = "failure"
threshold = 1e6
`

// A filling is all that decides what a workspace is filled with.
type filling struct {
	seed uint64
	size size
}

// sharedWorkspace returns the workspace of a size that is slow to fill.
func (b *bench) sharedWorkspace(s size) *workspace {
	key := filling{b.seed, s}
	if b.shared[key] == nil {
		b.shared[key] = b.newWorkspace(s)
	}
	return b.shared[key]
}

func (b *bench) newWorkspace(s size, env ...string) *workspace {
	dir := must(os.MkdirTemp(b.dir, "workspace"))
	w := &workspace{bench: b, repo: filepath.Join(dir, "repo"), home: filepath.Join(dir, "home"), env: env}
	w.size = size{b.scaled(s.deposits), b.scaled(s.zones), b.scaled(s.notes), b.scaled(s.tasks), b.scaled(s.claims), b.scaled(s.worktrees), b.scaled(s.tools)}
	w.draw = newCorpus(b.seed, max(w.size.zones, 1000)).draw(b.seed, 1)
	if s != (size{}) {
		progress("filling %s with %v", filepath.Base(dir), w.size)
	}
	w.commit()
	w.fill()
	w.listServers()
	return w
}

// commit makes the repository. Its commonest zones are real files, and each worktree has changed some.
func (w *workspace) commit() {
	change := func(tree string) { writeFile(filepath.Join(tree, w.realFile()), w.words(50)) }
	check(os.MkdirAll(w.home, 0o755))
	writeFile(filepath.Join(w.repo, "castellan.toml"), settings)
	for _, zone := range w.zones[:realFiles] {
		writeFile(filepath.Join(w.repo, zone), w.words(50))
	}
	w.git("init", "-q", "-b", "main")
	w.git("add", ".")
	w.git("commit", "-qm", w.repo) // a first commit like no other, since that names the workspace in a shared database
	for i := 1; i < w.size.worktrees; i++ {
		tree := fmt.Sprint(w.repo, i)
		w.git("worktree", "add", "-q", tree)
		change(tree)
		w.git("-C", tree, "commit", "-qam", "work")
		change(tree)
	}
	change(w.repo)
}

func (w *workspace) fill() {
	c := w.serve()
	defer c.stop()
	reached := 0
	c.pour(w.size.deposits, func() call {
		if reached++; reached <= w.size.zones {
			return w.depositOn(w.zones[reached-1])
		}
		return w.deposit()
	})
	c.pour(w.size.notes, w.note)
	w.importTasks(w.size.tasks)
	unclaimed := w.Perm(len(w.zones))
	c.pour(w.size.claims, func() call {
		zone := w.zones[unclaimed[0]]
		unclaimed = unclaimed[1:]
		return own("claim_zone", `{"zones":[%q],"reason":%q,"agent":%q,"ttl_seconds":86400}`, zone, w.words(5), w.agent())
	})
}

// external is a tool of the first of a workspace's other servers.
var external = call{"mcp__s0__empty", "{}"}

// listServers spreads the external tools over up to ten servers, and waits until all are known.
func (w *workspace) listServers() {
	servers := make([]string, min(w.size.tools, 10))
	if len(servers) == 0 {
		return
	}
	for i := range servers {
		catalogue := filepath.Join(w.home, fmt.Sprintf("s%d.json", i))
		writeFile(catalogue, w.catalogue(w.size.tools/len(servers)-1)) // beside the one named empty
		servers[i] = fmt.Sprintf(`"s%d":{"command":%q,"args":[%q]}`, i, w.gosdk, catalogue)
	}
	writeFile(filepath.Join(w.home, ".config", "castellan", "mcp.json"), `{"mcpServers":{`+strings.Join(servers, ",")+`}}`)
	if list, _ := w.exec("", w.castellan, "mcp", "list"); strings.Count(string(list), "__empty") != len(servers) {
		fail("not every server is listed: %.1000s", list)
	}
}

// prepare makes a call that is not timed, and returns its result.
func (w *workspace) prepare(k call) []byte {
	if w.aide == nil || w.aide.gone() {
		w.aide = w.serve()
	}
	return w.aide.text(k)
}

// startRun starts a run that stays live, and returns once a client can attach to it.
func (w *workspace) startRun() *process {
	run := w.spawn(w.command(w.castellan, "run", "--goal", "stay live", "--plugin", "shell", "--mcp", "--linger", "1h", "--max-wakes", "1000000"))
	for w.command(w.castellan, "mcp", "--attach", "auto").Run() != nil {
		if time.Sleep(10 * time.Millisecond); run.gone() {
			fail("the run has ended: %.1000s", run.stop())
		}
	}
	return run
}
