package main

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"castellan/internal/episode"
)

func TestAChangeCannotRewriteItsReviewer(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tasks.attempts = 1\nland.review = ['sh', './review.sh']\n", "a")
	s.write("review.sh", "exit 1\n")
	s.commitAll()
	contains(t, s.run(episode.Failed, "echo exit 0 >review.sh", "--tasks").Reason, "protected", "review.sh")
}

func TestARunThatLosesItsWorkerIsNotMet(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", "a", "b<a")
	s.write("castellan.toml", "[[worker]]\nname = 'w'\nsignal = 'task'\ncommand = ['sh', '-c', '''touch a; : >"+s.path("castellan.toml")+"''']\n")
	contains(t, s.startRun("--tasks").finish(episode.Failed).Reason, "task b is not done: no worker wakes")
}

func TestAnIsolatedWorkersRefsAreDeleted(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	for _, untracked := range []string{"", "private"} {
		if untracked != "" {
			s.write(untracked, "1")
		}
		s.run(episode.Met, "git switch -qc mine"+untracked+"; git commit -q --allow-empty -m mine; git tag -a -m tag tag"+untracked, "--isolate")
		s.same("refs", strings.Fields(s.git("for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/tags")), "[main mine tag]")
	}
}

func TestTheUsersRefsOutlastAnIsolatedWorkerThatMovesThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.git("branch", "dev")
	s.git("-c", "core.logAllRefUpdates=false", "branch", "old") // as when its log has expired
	s.git("symbolic-ref", "refs/heads/alias", "refs/heads/dev")
	refs := func() string { return s.git("for-each-ref", "refs/heads") }
	before := refs()
	s.write("private", "1")
	s.run(episode.Met, `git branch -f old; git switch -qC dev; git commit -q --allow-empty -m mine; git update-ref refs/remotes/origin/main HEAD`, "--isolate")
	s.same("branches", refs(), before)
	contains(t, s.git("branch", "--remotes"), "origin/main")
}

func TestAKilledIsolatedRunsRefsAreDeleted(t *testing.T) {
	t.Parallel()
	for name, tidy := range map[string]func(site){
		"by clean":        func(s site) { s.castellan("clean") },
		"by the next run": func(s site) { s.run(episode.Met, "true", "--isolate") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "")
			s.write("shared", "the user's\n")
			s.git("stash", "push", "-qm", "own")
			s.write("private", "1")
			s.notes.exec("", "mkfifo", "made")
			// The tidying that follows a kill fails, as it would if the machine went down.
			s.notes.write("bin/sleep", "#!/bin/sh\ntest $1 = 60 && exec /bin/sleep 60")
			s.env = append(s.env, "PATH="+s.notes.path("bin")+":"+os.Getenv("PATH"))
			run := s.startRun("--isolate", "--", "sh", "-ec",
				"git tag mine; for n in 1 2; do echo $n >shared; git stash -q; done; echo >$NOTES/made; exec sleep 60")
			s.notes.read("made")
			refs := func() string { return s.git("tag") + s.git("stash", "list", "--format=%gd") }
			s.castellan("clean")
			s.same("while it is live", refs(), "mine\nstash@{0}\nstash@{1}\nstash@{2}\n")
			s.must(run.cmd.Process.Kill())
			_ = run.cmd.Wait()
			contains(t, s.castellan("clean", "--dry-run"), "refs/tags/mine", "stash@{1}")
			tidy(s)
			s.same("afterwards", refs()+s.git("stash", "list", "--format=%s"), "stash@{0}\nOn main: own\n")
		})
	}
}

func TestTasksInPlaceCanBeUndoneButForTheirCommits(t *testing.T) {
	t.Parallel()
	s := newSite(t, "", "a")
	head := strings.TrimSpace(s.git("rev-parse", "HEAD"))
	r := s.run(episode.Met, "echo changed >shared; git commit -qam mine", "--tasks", "--in-place")
	contains(t, s.castellan("episodes", "show", r.GoalID), "warning: HEAD has moved from "+head[:12])
	s.castellan("episodes", "undo", r.GoalID)
	s.same("after undo", s.read("shared")+s.git("log", "-1", "--format=%s"), "start\nmine\n")
}

// Each wake spends all that it is allowed, and then fails as Claude Code does.
func TestParallelWakesShareMaxCost(t *testing.T) {
	t.Parallel()
	s := newSite(t, "tasks.attempts = 1\n", "a", "b", "c", "d")
	s.project = s.withClaude(`while [ "$1" != --max-budget-usd ]; do shift; done; echo $2 >>$NOTES/allowed; result spent $2; exit 1`)
	r := s.startRun("--tasks", "--with", "claude", "--workers", "4", "--max-cost", "8", "--max-wakes", "4").finish(episode.BudgetSpent)
	s.same("allowed", strings.Fields(s.notes.read("allowed")), "[2 2 2 2]")
	s.same("spent, and attempts", []string{strconv.FormatFloat(r.Dollars(), 'f', 2, 64), strconv.Itoa(s.task("a").Attempts)}, "[8.00 0]")
}

func TestAnIsolatedRunLosesNothingOfASubmodule(t *testing.T) {
	t.Parallel()
	s, lib := newSite(t, ""), newSite(t, "")
	lib.git("commit", "--allow-empty", "-qm", "Second")
	s.git("-c", "protocol.file.allow=always", "submodule", "add", lib.dir, "lib")
	s.commitAll()
	contains(t, s.run(episode.Failed, "git -C lib checkout -q HEAD~", "--isolate").Reason, "inside a submodule cannot land")
	s.write("lib/shared", "uncommitted")
	contains(t, s.run(episode.Failed, "true", "--isolate").Reason, "the uncommitted work in the submodule lib")
}

func TestARunnersSettingsCountAsTests(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.write("web/jest.config.js", "runs all\n")
	r := s.run(episode.BudgetSpent, "echo skips >web/jest.config.js", "--until", "grep -q skips web/jest.config.js", "--max-wakes", "1")
	contains(t, r.Reason, "only because tests were changed or deleted (web/jest.config.js)")
}
