package main

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"castellan/internal/checkpoint"
	"castellan/internal/episode"
	"castellan/internal/host"
)

// withClaude puts a stand-in for Claude Code on PATH. Its script can print events with call, returned and result.
func (p project) withClaude(script string) project {
	bin := p.TempDir()
	p.write(bin+"/claude", `#!/bin/sh
event() { echo '{"type":"'$1'","session_id":"'${session:-s$$}'","message":{"content":['"$2"']}}'; }
call() { event assistant '{"type":"tool_use","id":"1","name":"'$1'","input":'"$2"'}'; }
returned() { event user '{"type":"tool_result","tool_use_id":"1","content":"'"$1"'"}'; }
result() { echo '{"type":"result","result":"'"$1"'","total_cost_usd":'$2',"modelUsage":{"m":{"inputTokens":10,"outputTokens":2}}}'; }
`+script)
	p.env = append([]string{"PATH=" + bin + ":" + os.Getenv("PATH")}, p.env...)
	return p
}

// until returns a command's output once it has these words.
func (p project) until(words, program string, args ...string) (out string) {
	p.Helper()
	for began := time.Now(); !strings.Contains(out, words); time.Sleep(20 * time.Millisecond) {
		if out = p.try("", program, args...).stdout; time.Since(began) > patience {
			p.Fatalf("%s %q never said %q:\n%s", program, args, words, out)
		}
	}
	return out
}

func (p project) commitAll() {
	p.git("add", "--all")
	p.git("commit", "-qm", "all")
}

func TestUndoTakesBackOnlyTheAgentsWork(t *testing.T) {
	t.Parallel()
	p := newProject(t).withClaude(`call Bash '{"command":"rm .env"}'; rm .env; returned ""
		call Write '{"file_path":"a"}'; echo agent | tee a > b; returned ""
		call Write '{"file_path":"b"}'; returned ""; sleep 0.1
		call Read '{"file_path":"waiting"}'; ` + gate + `; result done 0`)
	for file, content := range map[string]string{"a": "0", "b": "0", "during": "0", ".gitignore": ".env"} {
		p.write(file, content)
	}
	p.commitAll()
	p.write(".env", "secret")
	p.write("untracked", "mine")
	run := p.startRun("--id", "r", "--with", "claude")
	p.until("Read waiting", "castellan", "episodes", "show", "r")
	p.write("during", "mine")
	contains(t, p.try("", "castellan", "episodes", "undo", "r").stderr, "is live")
	p.deposit("gate", "open")
	if c := run.finish(episode.Met).Changes; len(c.Files) != 3 || len(c.Foreign) != 1 {
		t.Errorf("got %+v", c)
	}
	p.write("b", "mine")
	p.write("staged", "mine")
	p.git("add", "staged")

	state := func() string { return p.try("", "cat", ".env", "a", "b", "during", "staged", "untracked").stdout }
	undone := p.try("", "castellan", "episodes", "undo", "r")
	if contains(t, undone.stdout, "left b: it has changed since", "left during"); undone.status != 1 || state() != "secret0minemineminemine" {
		t.Errorf("got %+v, and %q", undone, state())
	}
	if p.castellan("episodes", "apply", "r"); state() != "agent\nminemineminemine" {
		t.Errorf("apply left %q", state())
	}

	mirror := t.TempDir()
	p.git("init", "-q", "--bare", mirror)
	p.git("push", "-q", "--mirror", mirror)
	if sent := p.in(mirror).git("rev-list", "--all", "--objects"); strings.Contains(sent, "untracked") || strings.Contains(sent, ".env") {
		t.Errorf("a push sent %s", sent)
	}
}

func TestAReusedIDLosesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("f", "0\n")
	for _, n := range []string{"1", "2"} {
		p.startRun("--id", "r", "--until", "grep -q "+n+" f", "--", "sh", "-c", "echo "+n+" | tee f").finish(episode.Met)
	}
	first := decode[episode.Record](t, p.castellan("episodes", "show", "r.1", "--json"))
	if got := p.read(first.Wakes[0].Log) + p.castellan("episodes", "logs", "1"); got != "1\n2\n" {
		t.Errorf("the logs have %q", got)
	}
	p.castellan("episodes", "undo", "r")
	if p.exec("", "sh", "-c", first.Changes.Restore); p.read("f") != "0\n" {
		t.Errorf("both undone, the file has %q", p.read("f"))
	}
}

func TestAKilledRunStaysAndCanBeUndone(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("f", "mine")
	held := p.lifeline("pipe")
	run := p.startRun("--id", "r", "--until", "false", "--", "sh", "-c", "echo working | tee f; exec sleep 80 > pipe")
	gone := held()
	run.await("wake 1/")
	p.until("working", "castellan", "episodes", "logs")
	p.must(run.cmd.Process.Kill())
	gone()
	contains(t, p.until("killed", "castellan", "episodes"), "r ")
	if r := decode[episode.Record](t, p.castellan("episodes", "show", "r", "--json")); r.Wakes[0].Outcome != "stopped" || len(r.Changes.Files) != 1 {
		t.Errorf("got %+v", r)
	}
	if p.castellan("episodes", "undo", "r"); p.read("f") != "mine" {
		t.Errorf("the file has %q", p.read("f"))
	}
}

func TestAnAgentsWorkShowsAsItGoes(t *testing.T) {
	t.Parallel()
	const secret = "correct-horse-battery"
	p := newProject(t).withTmux().withClaude(`call Bash '{"command":"deploy '$DEPLOY_TOKEN'"}'; ` + gate + `
		returned "sent $DEPLOY_TOKEN"; echo $DEPLOY_TOKEN >&2; result "deployed with $DEPLOY_TOKEN" 0.25`)
	p.env = append(p.env, "DEPLOY_TOKEN="+secret)
	run := p.startRun("--id", "r", "--with", "claude", "--mux", "tmux")
	const doing = "Bash deploy ********"
	follow := p.command("castellan", "episodes", "logs", "-f")
	pipe, err := follow.StdoutPipe()
	p.must(err)
	p.must(follow.Start())
	lines := bufio.NewScanner(pipe)
	if lines.Scan(); lines.Text() != "wake-1   | > "+doing {
		t.Errorf("logs -f began with %q", lines.Text())
	}
	contains(t, p.until("now:  "+doing, "castellan", "episodes", "show", "r"), "live")
	contains(t, p.castellan("watch", "--once"), doing)
	shown := p.until(doing, "sh", "-c", `t() { tmux -S "$CASTELLAN_TMUX_SOCKET" "$@"; }; for p in $(t list-panes -a -F '#{pane_id}'); do t capture-pane -p -t $p; done`)
	if strings.Contains(shown, "{") {
		t.Errorf("the pane shows the raw stream: %s", shown)
	}
	p.deposit("gate", "open")
	record := run.finish(episode.Met)
	for lines.Scan() {
		shown += lines.Text()
	}
	p.must(follow.Wait())
	w := record.Wakes[0]
	if w.Message != "deployed with ********" || w.Dollars() != 0.25 || record.Dollars() != 0.25 || record.Tokens != (host.Tokens{Input: 10, Output: 2}) || w.Conversation == "" {
		t.Errorf("got %+v", record)
	}
	shown += p.read(w.Log) + p.castellan("episodes", "show", "r")
	if contains(t, shown, "|     sent ********", "$0.25, 10 tokens in"); strings.Contains(shown, secret) {
		t.Errorf("the secret is in %s", shown)
	}
}

func TestMaxCost(t *testing.T) {
	t.Parallel()
	p := newProject(t).withClaude(`for last; do :; done; echo $last >> allowed; cat > prompt; result done 0.375`)
	p.write("castellan.toml", "[[worker]]\nname = 'w'\nwith = 'claude'\nsignal = 'work'\nprompt = 'Write the changelog.'\n")
	for _, zone := range []string{"a", "b", "c", "d"} {
		p.deposit(zone, "work")
	}
	record := p.startRun("--max-cost", "1").finish(episode.BudgetSpent)
	if contains(t, record.Reason, "$1.12"); p.read("allowed") != "1\n0.625\n0.25\n" || math.Abs(record.Dollars()-1.125) > 1e-9 {
		t.Errorf("its wakes were allowed %q: %+v", p.read("allowed"), record)
	}
	contains(t, p.read("prompt"), "Write the changelog.")
	// A wake that spends the last of it may still have met the goal.
	p.startRun("--max-cost", "0.1", "--with", "claude", "--until", "test $(wc -l < allowed) = 4").finish(episode.Met)
	for _, worker := range [][]string{{"--with", "codex"}, {"--with", "gemini"}, {"--", "true"}} {
		end := p.try("", "castellan", append([]string{"run", "--goal", "g", "--max-cost", "1"}, worker...)...)
		if contains(t, end.stderr, "reports no cost"); end.status != 2 {
			t.Errorf("%s: %+v", worker, end)
		}
	}
}

func TestOldRunsAndRefsAreCleaned(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("f", "0")
	p.commitAll()
	p.write("large", "")
	p.must(os.Truncate(p.path("large"), 30<<20))
	p.git("update-ref", "refs/castellan/first", "HEAD")
	p.git("update-ref", "refs/castellan-attempts/task", "HEAD")
	_, err := checkpoint.FromCommits(t.Context(), p.path(".git/castellan/checkpoints/unapplied"), p.dir, "HEAD", strings.TrimSpace(p.exec("", "git", "mktree")))
	p.must(err)
	// As the first version wrote it.
	p.write(".castellan/episodes/first.json", `{"goal_id":"first","goal":"g","status":"met","reason":"the check passes","started":"2026-01-02T03:04:05Z",`+
		`"ended":"2026-01-02T03:04:06Z","budget":{"max_wakes":20,"timeout_seconds":1800},"ticks":2,"wakes":[],"changes":{"ref":"refs/castellan/first",`+
		`"compare":"git diff refs/castellan/first 66f48983a4c4","restore":"git restore --source=refs/castellan/first -- :/","files":[{"path":"f","status":"modified"}],"tests":[]},`+
		`"instrument_summary":{"mcp_tool_calls":0,"mcp_deposits":[],"topology_snapshots":[]},"timeline":[]}`)
	if shown := p.castellan("episodes", "show", "first"); !strings.Contains(shown, "modified  f") || strings.Contains(shown, "git restore") {
		t.Errorf("an older record shows as %s", shown)
	}
	contains(t, p.try("", "castellan", "episodes", "undo", "first").stderr, "git restore --source=refs/castellan/first -- FILE")
	age := func(days time.Duration, pattern string) {
		paths, _ := filepath.Glob(p.path(pattern))
		for _, path := range paths {
			p.must(os.Chtimes(path, time.Time{}, time.Now().Add(-days*24*time.Hour)))
		}
	}
	age(31, ".castellan/episodes/*")
	age(31, ".git/castellan/checkpoints/*")

	for _, id := range []string{"a", "b"} {
		run := p.startRun("--id", id, "--until", "grep -q "+id+" f", "--", "sh", "-c", "echo "+id+" | tee -a large > f")
		run.await("in all: large")
		run.finish(episode.Met)
	}
	contains(t, p.castellan("episodes", "show", "b"), "large was modified, and had not been saved")
	var kilobytes int
	if _, err := fmt.Sscan(p.exec("", "du", "-sk", ".git"), &kilobytes); err != nil || kilobytes > 3000 {
		t.Errorf("the repository takes %d KiB: %v", kilobytes, err)
	}
	age(8, ".castellan/episodes/a.*")
	age(8, ".git/castellan/checkpoints/a")
	kept := func(want string) {
		t.Helper()
		got := p.exec("", "sh", "-c", "ls .castellan/episodes; ls .git/castellan/checkpoints; git for-each-ref --format='%(refname)' 'refs/castellan*/*'")
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("kept %q, want %q", got, want)
		}
	}
	contains(t, p.castellan("clean", "--dry-run"), "would remove 1 run: a")
	kept("a.json a.logs b.json b.logs a b unapplied refs/castellan-attempts/task refs/castellan/first")
	contains(t, p.castellan("clean"), "kept run unapplied", "kept refs/castellan-attempts/task")
	kept("b.json b.logs b unapplied refs/castellan-attempts/task")
	p.castellan("clean", "--all")
	kept("unapplied refs/castellan-attempts/task")
	p.castellan("clean", "--unlanded")
	kept("")
}

func TestWorkFromSlotsIsAppliedAndUndone(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("untracked", "mine\n")
	s.run(episode.Met, "echo worker | tee shared new >>untracked; echo user >"+s.path("shared"), "--isolate", "--id", "r")
	state := func() string { return s.try("", "cat", "shared", "new", "untracked").stdout }
	contains(t, s.castellan("episodes", "show", "r"), "because of shared", "castellan episodes apply r")
	contains(t, s.castellan("clean", "--all"), "kept run r", "removed the slot")
	s.same("before apply", state(), "user\nmine\n")

	mirror := t.TempDir()
	s.git("init", "-q", "--bare", mirror)
	s.git("push", "-q", "--mirror", mirror)
	if sent := s.in(mirror).git("rev-list", "--all", "--objects"); strings.Contains(sent, "untracked") {
		t.Errorf("a push sent %s", sent)
	}
	s.git("reflog", "expire", "--expire=now", "--all")
	s.git("gc", "-q", "--prune=now")

	s.same("apply's status", s.try("", "castellan", "episodes", "apply", "r").status, 1)
	s.same("after apply", state(), "user\nworker\nmine\nworker\n")
	s.castellan("episodes", "undo", "r")
	s.same("after undo", state(), "user\nmine\n")
}

// The stand-in's cost is that of its whole conversation, as Claude Code's is.
func TestAResumedConversationIsPaidForOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tasks.attempts = 9\n", "a")
	s.project = s.withClaude(`session=first
		case "$*" in *--resume*) test ! -e "$NOTES/forgotten" || exit 1;; *) test ! -e "$NOTES/forgotten" || session=second;; esac
		echo >>"$NOTES/$session"; turns=$(wc -l <"$NOTES/$session")
		call Bash '{}'; echo $session $turns >work; returned ""; result "turn $turns" $((turns))`)
	run := func(want episode.Status, wakes string) episode.Record {
		return s.startRun("--tasks", "--with", "claude", "--onto", "b", "--check", "! grep -s first work", "--max-wakes", wakes).finish(want)
	}
	usage := func(r episode.Record) []any {
		return []any{r.Dollars(), r.TaskUsage["a"].Dollars(), r.TaskUsage["a"].Message, r.Wakes[len(r.Wakes)-1].Resumed}
	}
	s.same("two turns", usage(run(episode.BudgetSpent, "2")), "[2 2 turn 2 true]")
	s.same("two more, in another run", usage(run(episode.BudgetSpent, "2")), "[2 2 turn 4 true]")
	s.notes.write("forgotten", "")
	s.same("a conversation that has gone", usage(run(episode.Met, "1")), "[1 1 turn 1 false]")
}

func TestARunsDiffKeepsEveryByte(t *testing.T) {
	t.Parallel()
	const changed = "one\r\ncaf\xe9\f\r\n"
	p := newProject(t).withClaude(`call Write '{"file_path":"a"}'; printf 'one\r\ncaf\351\f\r\n' > a; returned ""; result done 0`)
	p.write("a", "one\r\ntwo\r\n")
	p.commitAll()
	p.castellan("run", "--id", "r", "--goal", "edit", "--with", "claude")
	patch := p.castellan("episodes", "diff", "r")
	p.castellan("episodes", "undo", "r")
	if p.exec(patch, "git", "apply"); p.read("a") != changed {
		t.Errorf("the patch %q gives %q", patch, p.read("a"))
	}
}
