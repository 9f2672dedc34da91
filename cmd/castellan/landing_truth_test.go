package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"castellan/internal/agenttest"
	"castellan/internal/episode"
)

func TestTasksThatEditTestsAreNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", "extends", "adds<extends")
	s.write("check", `for t in tests/*; do sh $t || { echo "$t:1: fails"; exit 1; }; done`)
	for _, name := range []string{"a", "b", "c"} {
		s.write("tests/"+name+".sh", "test ! -e broken-"+name+"\n")
	}
	s.commitAll()
	run := func(flags ...string) (edits []string, summary string) {
		r := s.run(episode.Met, `case $CASTELLAN_TASK in extends) echo true >tests/d.sh; echo 'test $? = 0' >>tests/a.sh;; adds) echo true >tests/e.sh;;
			weakens) touch broken-b; echo true >>tests/b.sh;; deletes) rm tests/c.sh;; *) touch other;; esac`, append(flags, "--tasks", "--onto", "b", "--check", "sh check")...)
		for _, e := range r.TestEdits {
			edits = append(edits, fmt.Sprint(e.Task, " ", e.Tests[0].Status, " ", e.Tests[0].Path, " ", e.FailureLog != ""))
		}
		return edits, s.castellan("episodes", "show", r.GoalID)
	}
	edits, summary := run()
	s.same("honest edits", []any{edits, strings.Contains(summary, "warning")}, "[[extends modified tests/a.sh false] false]")

	s.add("weakens", "deletes<weakens")
	edits, summary = run()
	s.same("with those of the last run", edits, "[extends modified tests/a.sh false weakens modified tests/b.sh true deletes deleted tests/c.sh false]")
	contains(t, summary, "warning: task weakens (", ") deleted tests/c.sh", "passes only because tests were changed", "edited by 1 task: extends")

	s.add("later")
	_, summary = run("--allow-test-edits")
	s.same("tried, and named", []bool{strings.Contains(summary, "as they were"), strings.Contains(summary, "2 tasks: extends, weakens")}, "[false true]")
}

func TestNoTaskIsBlamedForTestsThatWereMergedIn(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", "first")
	s.write("tests/a.sh", "test ! -e feature\n")
	s.write("tests/b.sh", "true\n")
	s.commitAll()
	flags := []string{"--tasks", "--onto", "b", "--check", "sh tests/a.sh"}
	s.run(episode.Met, "echo true >tests/brief.sh", flags...)
	s.write("feature", "")
	s.write("tests/a.sh", "test -e feature\n")
	s.commitAll()
	s.exec("", "sh", "-c", "git switch -q b && git merge -q -m merged main && git switch -q main")
	s.add("second")
	r := s.run(episode.Met, "echo true >>tests/b.sh; rm tests/brief.sh", flags...)
	s.same("edits, and their failure", []any{len(r.TestEdits), r.TestEdits[0].FailureLog}, "[1 ]")
	if log := s.castellan("episodes", "show", r.GoalID); strings.Contains(log, "cannot tell") {
		t.Error(log)
	}
}

func TestAWakeThatReportsNoCostKeepsItsShare(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tasks.attempts = 9\n", "a", "b<a")
	s.project = s.withClaude(`while [ "$1" != --max-budget-usd ]; do shift; done; echo $2 >>$NOTES/allowed
		call Bash '{}'; [ $CASTELLAN_TASK = a ] || kill -9 $$; touch a; result done 1`)
	r := s.startRun("--id", "r", "--tasks", "--with", "claude", "--workers", "2", "--max-cost", "9", "--max-wakes", "3").finish(episode.BudgetSpent)
	s.same("allowed", strings.Fields(s.notes.read("allowed")), "[4.5 4 4]")
	s.same("partial", []bool{r.Partial, r.TaskUsage["a"].Partial, r.TaskUsage["b"].Partial}, "[true false true]")
	contains(t, s.castellan("episodes", "show", "r")+s.castellan("episodes"), "at least $1.00", "no cost was reported for 2 wakes", "$1.00+")

	r = s.startRun("--tasks", "--with", "claude", "--onto", r.Branch, "--max-cost", "2").finish(episode.BudgetSpent)
	contains(t, fmt.Sprint(len(r.Wakes), r.Reason), "1it has cost $0.00, with up to $2.00 more")
}

func TestAnUndoneEditOfTheUsersOutlastsClean(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.run(episode.Met, "touch done; echo mine >shared", "--id", "r", "--until", "test -e done") // the run cannot tell who wrote which
	contains(t, s.castellan("episodes", "undo", "r"), "modified  shared", "If an edit of yours went too")
	contains(t, s.castellan("clean", "--all"), "kept run r")
	s.castellan("episodes", "apply", "r", "shared")
	s.same("brought back", s.read("shared"), "mine\n")
	s.castellan("episodes", "apply", "r")
	contains(t, s.castellan("clean", "--all"), "removed 1 run: r")
}

func TestAKilledRunLeavesNoRefAndNoWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("private", "1")
	run := s.startRun("--isolate", "--", "sh", "-ec", "git update-ref refs/odd/mine HEAD; git switch -qc mine; exec sleep 60")
	s.until("mine", "git", "branch")
	s.must(run.cmd.Process.Kill())
	s.until("[]", "sh", "-c", "echo [$(git log --all --format= --name-only -- private)]")
	contains(t, s.castellan("agents"), "dead")
	s.run(episode.Met, "true")
	s.same("listed after the next run", strings.Contains(s.castellan("agents"), "dead"), false)
}

func TestAWorkerLeavesNoTraceOfItsSlotOrOfTheRunsPane(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", "a")
	s.env = append(s.env, "TMUX_PANE=%7")
	s.run(episode.Met, `test -z "$TMUX_PANE"; echo a >shared; castellan call deposit_signal zone=shared signal=editing`, "--tasks", "--max-wakes", "1")
	s.same("conflicts", strings.Contains(s.castellan("call", "check_conflicts", "paths=shared"), "recent_edit"), false)
}

func TestAKilledRunSavesNoStamp(t *testing.T) {
	t.Parallel()
	s, bin := newSite(t, "", "a"), t.TempDir()
	s.write("opencode.json", "{\"theme\":\"a\"}")
	s.commitAll()
	s.write(bin+"/opencode", `#!/bin/sh
grep -q schema opencode.json || printf '{\n  "$schema": "https://opencode.ai/config.json","theme":"a"}' >opencode.json
if mkdir $NOTES/first; then touch half; echo started >&2; exec sleep 60; fi; touch whole`)
	s.env = append(s.env, "PATH="+bin+":"+os.Getenv("PATH"))
	run := s.startRun("--tasks", "--with", "opencode")
	s.until("started", "castellan", "episodes", "logs")
	s.must(run.cmd.Process.Kill())
	_ = run.cmd.Wait()
	r := s.startRun("--tasks", "--with", "opencode").finish(episode.Met)
	s.same("what landed", strings.Fields(s.git("diff", "--name-only", "main", r.Branch)), "[half whole]")
}

func TestRealOpencodeLeavesTheUsersSettingsAlone(t *testing.T) {
	var dir string
	agenttest.Run(t, func(c agenttest.Conversation) agenttest.Step {
		if w := latestTurn(c); w.dir != "" {
			return w.edit("shared", "changed\n")
		}
		return c.Next(c.Write(dir+"/new", "x\n"))
	}, func(rig *agenttest.Rig) {
		s := newSite(t, "", "a")
		dir = s.dir
		s.write("opencode.json", "\ufeff\r\n{\r\n\t\"autoupdate\": false\r\n}\r\n")
		s.write(".opencode/opencode.jsonc", "{ // mine\n}")
		s.commitAll()
		r := s.runOnRig(rig, episode.Met, "--tasks", "--with", "opencode")
		s.same("what landed", s.git("diff", "--name-only", "main", r.Branch), "shared\n")
		r = s.runOnRig(rig, episode.Met, "--goal", "g", "--with", "opencode")
		s.same("in the checkout", []any{len(r.Changes.Files), r.Changes.Foreign, s.git("status", "--porcelain")}, "[1 [] ?? new\n]")
	})
}
