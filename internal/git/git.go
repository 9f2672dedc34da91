// Package git runs git, and reads what it prints.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A Repo runs git in one worktree, or in a bare repository.
type Repo struct {
	Dir string
	Env []string // added to this process's environment

	options  []string
	shielded bool
}

// An Error is git's own complaint.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return "git: " + e.Message }

// Exited reports whether err is git's exit with that status. Many commands answer "no" with 1.
func Exited(err error, status int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == status
}

// With returns a Repo that also sets these variables, each given as NAME=VALUE.
func (g Repo) With(env ...string) Repo {
	g.Env = slices.Concat(g.Env, env)
	return g
}

// Shielded returns a Repo whose commands finish even if this process is interrupted or
// killed. It is for brief changes, such as to a ref, that would otherwise leave a lock behind.
func (g Repo) Shielded() Repo {
	g.shielded = true
	return g
}

// Run returns what git printed, without the last line break. It does so even if git failed.
func (g Repo) Run(ctx context.Context, args ...string) (string, error) {
	return g.Feed(ctx, "", args...)
}

// Feed is Run with input on git's stdin.
func (g Repo) Feed(ctx context.Context, input string, args ...string) (string, error) {
	if g.shielded {
		ctx = context.WithoutCancel(ctx)
	}
	for pause := 10 * time.Millisecond; ; pause *= 2 {
		out, err := g.runOnce(ctx, input, args)
		if pause > time.Second/2 || !metHalfMadeWorktree(err) {
			return out, err
		}
		time.Sleep(pause)
	}
}

// metHalfMadeWorktree reports whether git gave up while it listed the worktrees, which it does before it changes anything.
// For a moment, one that another process is adding has an empty commondir file.
func metHalfMadeWorktree(err error) bool {
	return Exited(err, 128) && strings.Contains(err.Error(), "fatal: failed to read ") && strings.Contains(err.Error(), "/commondir: ")
}

func (g Repo) runOnce(ctx context.Context, input string, args []string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-C", g.Dir}, g.options, args)...)
	// Inside one of git's hooks, these would point every worktree's query at the hook's own.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}, name)
	})
	// Without optional locks, git status never takes the index lock from under an agent's commit.
	cmd.Env = append(append(cmd.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1", "LC_ALL=C"), g.Env...)
	cmd.WaitDelay = time.Second
	if g.shielded {
		shield(cmd)
	}
	if input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = &Error{exit.ExitCode(), cmp.Or(strings.TrimSpace(stderr.String()), exit.Error())}
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// Records runs a command that was given -z, and splits what it printed.
func (g Repo) Records(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.Run(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// Resolve returns the id that a revision names, or "" if it names nothing.
func (g Repo) Resolve(ctx context.Context, revision string) (string, error) {
	id, err := g.Run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision)
	if Exited(err, 1) {
		return "", nil
	}
	return id, err
}

// Head returns the commit that is checked out, or "" before the first one.
func (g Repo) Head(ctx context.Context) (string, error) { return g.Resolve(ctx, "HEAD") }

// GitDir returns the absolute path of git's own folder for the worktree.
func (g Repo) GitDir(ctx context.Context) (string, error) {
	return g.Run(ctx, "rev-parse", "--absolute-git-dir")
}

// Contains reports whether commit is tip or one of its ancestors. A commit that the repository lacks is neither.
func (g Repo) Contains(ctx context.Context, tip, commit string) (bool, error) {
	if id, err := g.Resolve(ctx, commit+"^{commit}"); id == "" {
		return false, err
	}
	_, err := g.Run(ctx, "merge-base", "--is-ancestor", commit, tip)
	if Exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// Configured returns a Repo whose commands have one more setting, as `git -c` gives it.
func (g Repo) Configured(key, value string) Repo {
	g.options = slices.Concat(g.options, []string{"-c", key + "=" + value})
	return g
}
