package main

import (
	"fmt"
	"path/filepath"
	"time"
)

// The ways in which other tools take a backlog to a branch, with the same workers and checks.

// shell runs a script in a folder, and reports whether it succeeded.
func (l site) shell(dir string, t task, script string) bool {
	cmd := l.command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "CASTELLAN_TASK="+t.ID, "WORKER="+l.worker)
	return cmd.Run() == nil
}

func (l site) mustShell(dir string, t task, script string) {
	if !l.shell(dir, t, script) {
		fail("task %s: %s", t.ID, script)
	}
}

// worktrees adds one for merging, at the branch out, and returns it with one for each worker.
func (l site) worktrees() (merging string, workers []string) {
	merging = filepath.Join(l.home, "merging")
	l.git("worktree", "add", "--quiet", "-b", "out", merging)
	for i := range landingWorkers {
		workers = append(workers, filepath.Join(l.home, fmt.Sprint("worker", i)))
		l.git("worktree", "add", "--quiet", "--detach", workers[i])
	}
	return merging, workers
}

// attempt has the worker do a task, on top of its last attempt or else of out, and leaves that on the task's branch.
const attempt = `git checkout -q --detach $CASTELLAN_TASK || git checkout -q --detach out
git reset -q --soft $(git merge-base HEAD out)
sh "$WORKER"; git add -A; git commit -qm $CASTELLAN_TASK; git branch -f $CASTELLAN_TASK`

// startWorkers has each worker take tasks from todo until it is closed, and send them on done.
// A task whose attempt failed has no branch, which its merge then reports.
func (l site) startWorkers(workers []string) (todo, done chan task) {
	todo, done = make(chan task, len(l.tasks)), make(chan task, len(l.tasks))
	for _, t := range l.tasks {
		todo <- t
	}
	for _, dir := range workers {
		go func() {
			for t := range todo {
				l.shell(dir, t, attempt)
				done <- t
			}
		}()
	}
	return todo, done
}

// mergeAtTheEnd does every task on a branch of its own, and then merges and checks them in turn.
func (l site) mergeAtTheEnd(check string) time.Duration {
	began := time.Now()
	merging, workers := l.worktrees()
	todo, done := l.startWorkers(workers)
	close(todo)
	for range l.tasks {
		<-done
	}
	for _, t := range l.tasks {
		l.mustShell(merging, t, `git rev-parse $CASTELLAN_TASK; git merge -q --no-edit $CASTELLAN_TASK || { sh "$WORKER"; git commit -qam mended; }; `+check)
	}
	took := time.Since(began)
	l.verify()
	return took
}

// checkOneAtATime puts each change on the tip as it comes, checks it there, and sends it back if that fails.
func (l site) checkOneAtATime(check string) time.Duration {
	began := time.Now()
	merging, workers := l.worktrees()
	todo, done := l.startWorkers(workers)
	defer close(todo)
	for landed := 0; landed < len(l.tasks); {
		t := <-done
		l.mustShell(merging, t, "git checkout -q --detach out; git cherry-pick $CASTELLAN_TASK")
		if l.shell(merging, t, check) {
			l.mustShell(merging, t, "git branch -f out")
			landed++
		} else {
			todo <- t
		}
	}
	took := time.Since(began)
	l.verify()
	return took
}
