package workspace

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

// git runs git in one worktree.
type git struct {
	top string
	env []string
}

// gitError is git's own complaint.
type gitError struct {
	status  int
	message string
}

func (e *gitError) Error() string { return "git: " + e.message }

// run returns what git printed, without the last line break.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", g.top}, args...)...)
	// Inside one of git's hooks, these would point every worktree's query at the hook's own.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}, name)
	})
	// Without optional locks, git status never takes the index lock from under an agent's commit.
	cmd.Env = append(append(cmd.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1", "LC_ALL=C"), g.env...)
	cmd.WaitDelay = time.Second
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = &gitError{exit.ExitCode(), cmp.Or(strings.TrimSpace(stderr.String()), exit.Error())}
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// records runs a command that was given -z, and splits what it printed.
func (g git) records(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.run(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// head returns the commit that is checked out, or "" before the first one.
func (g git) head(ctx context.Context) (string, error) {
	commit, err := g.run(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	if failure, ok := errors.AsType[*gitError](err); ok && failure.status == 1 {
		return "", nil
	}
	return commit, err
}

// An edit is one path's move between two blobs. A missing file's blob is "".
type edit struct{ path, from, to string }

// diff compares commits or trees. A rename is a deletion and an addition.
func (g git) diff(ctx context.Context, revisions, within []string) ([]edit, error) {
	args := []string{"diff", "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=dirty"}
	records, err := g.records(ctx, slices.Concat(args, revisions, []string{"--"}, within)...)
	var edits []edit
	for pair := range slices.Chunk(records, 2) { // ":MODE MODE FROM TO STATUS", then the path
		if words := strings.Fields(pair[0]); len(pair) == 2 && len(words) == 5 {
			edits = append(edits, edit{pair[1], blob(words[2]), blob(words[3])})
		}
	}
	return edits, err
}

// blob turns the all-zero id, which stands for a missing file, into "".
func blob(id string) string {
	if strings.Trim(id, "0") == "" {
		return ""
	}
	return id
}

// status is a worktree's uncommitted work. Each edit is from the blob in head, and has no to.
type status struct {
	head, branch string
	edits        []edit
}

// status reads "Porcelain Format Version 2" of git-status(1).
func (g git) status(ctx context.Context, within []string) (status, error) {
	records, err := g.records(ctx, append([]string{
		"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
		"--untracked-files=all", "--ignore-submodules=dirty", "--",
	}, within...)...)
	var s status
	for _, record := range records {
		switch kind, rest, _ := strings.Cut(record, " "); kind {
		case "#":
			if head, ok := strings.CutPrefix(rest, "branch.oid "); ok && head != "(initial)" {
				s.head = head
			} else if branch, ok := strings.CutPrefix(rest, "branch.head "); ok && branch != "(detached)" {
				s.branch = branch
			}
		case "?":
			// A folder here is another repository, such as a worktree kept inside this one.
			if !strings.HasSuffix(rest, "/") {
				s.edits = append(s.edits, edit{path: rest})
			}
		case "1": // XY SUB MODE MODE MODE HEAD INDEX PATH
			if words := strings.SplitN(rest, " ", 8); len(words) == 8 {
				s.edits = append(s.edits, edit{path: words[7], from: blob(words[5])})
			}
		case "u": // XY SUB MODE MODE MODE MODE BASE OURS THEIRS PATH
			if words := strings.SplitN(rest, " ", 10); len(words) == 10 {
				s.edits = append(s.edits, edit{path: words[9], from: blob(words[7])})
			}
		}
	}
	return s, err
}
