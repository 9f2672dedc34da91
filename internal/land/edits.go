package land

import (
	"context"
	"strings"

	"castellan/internal/git"
)

// A TaskCommit is one task's commit on a branch.
type TaskCommit struct {
	Task, Commit, Parent string
	Edits                []git.Edit
}

// TaskCommits returns the tasks' commits that tip has and head lacks, oldest first. With no head, it returns all.
func (r *Repo) TaskCommits(ctx context.Context, tip, head string) (commits []TaskCommit, _ error) {
	args := []string{"rev-list", "--reverse", "--no-merges", "--min-parents=1", "--no-commit-header", "--grep=^" + Trailer + ": ",
		"--format=%H %P %(trailers:key=" + Trailer + ",valueonly,separator=%x20)", tip}
	if head != "" {
		args = append(args, "--not", head)
	}
	listed, err := r.Run(ctx, append(args, "--")...)
	if err != nil {
		return nil, err
	}
	var spans []git.Span
	for line := range strings.Lines(listed) {
		if words := strings.Fields(line); len(words) >= 3 {
			commits = append(commits, TaskCommit{Commit: words[0], Parent: words[1], Task: words[2]})
			spans = append(spans, git.Span{From: words[1], To: words[0]})
		}
	}
	diffs, err := r.Diffs(ctx, spans, nil)
	for i, span := range spans {
		for _, edit := range diffs[span] {
			commits[i].Edits = append(commits[i].Edits, edit)
		}
	}
	return commits, err
}

// PutBack makes some of the slot's files as a commit has them, until the next Reset. It deletes those that the commit lacks.
func (s *Slot) PutBack(ctx context.Context, commit string, files []string) error {
	_, err := s.git.Feed(ctx, strings.Join(files, "\x00"), "restore", "--source", commit, "--staged", "--worktree",
		"--ignore-skip-worktree-bits", "--pathspec-from-file=-", "--pathspec-file-nul")
	return err
}
