package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"castellan/internal/git"
	"castellan/internal/workspace"
)

// Saved is what a worker left in its slot.
type Saved struct {
	Change        // with no Files if nothing differs from the tip that it began at
	Ref    string // what keeps it
	// Unfit, if set, is why it cannot land as it is.
	Unfit *Feedback
}

// Save commits the worker's change on the tip that Begin was given, whatever the worker did with git meanwhile.
func (s *Slot) Save(ctx context.Context) (saved Saved, err error) {
	a := *s.state.Unsaved
	saved.Change = Change{Task: a.Task, Message: a.Message, Base: a.Base}
	tree, err := s.writeTree(ctx, a, &saved)
	if err == nil {
		tree, err = s.putOnBase(ctx, tree, &saved)
	}
	if err == nil && (len(saved.Files) > 0 || a.Resumed) {
		err = s.commit(ctx, a, tree, &saved)
	}
	if err != nil {
		return saved, fmt.Errorf("cannot commit the work in %s, where it stays: %w", s.Dir, err)
	}
	if slices.ContainsFunc(saved.Files, isLockFile) {
		s.state.Setup = "" // the worker may have installed other dependencies
	}
	s.state.Unsaved = nil
	return saved, s.store()
}

func (s *Slot) commit(ctx context.Context, a attempt, tree string, saved *Saved) (err error) {
	if saved.Commit, err = s.pool.repo.commit(ctx, tree, a.Base, a.Message, false); err != nil {
		return err
	}
	if saved.Ref, err = s.pool.keep(ctx, a, saved.Commit); err != nil {
		return err
	}
	left, err := s.marked(ctx, a.Base, tree)
	if len(left) > 0 {
		saved.Unfit = &Feedback{Conflict, "conflict markers are left in " + nameFiles(left), left}
	}
	return err
}

// writeTree returns the tree of the worker's files, and fills in which have changed and what could not go in.
func (s *Slot) writeTree(ctx context.Context, a attempt, saved *Saved) (string, error) {
	gitDir := s.gitDir()
	if gitDir == "" {
		return "", errors.New("it is no longer a worktree of this repository")
	}
	if err := s.Unstamp(); err != nil {
		return "", err
	}
	breakLocks(ctx, gitDir)
	edits, err := s.stage(ctx, a, saved)
	if err != nil {
		return "", err
	}
	var placed []string
	for _, edit := range edits {
		if edit.From == "" && s.placed(edit.Path) {
			placed = append(placed, edit.Path)
		} else {
			saved.Files = append(saved.Files, edit.Path)
		}
	}
	if err := s.unstage(ctx, placed); err != nil {
		return "", err
	}
	return s.git.Run(ctx, "write-tree")
}

// stage puts all of the worker's files in the index, and returns how that differs from the attempt's base.
func (s *Slot) stage(ctx context.Context, a attempt, saved *Saved) ([]git.Edit, error) {
	var refused []string
	_, err := s.git.Configured("core.safecrlf", "false").Run(ctx, "add", "--all", "--sparse", "--ignore-errors")
	if git.Exited(err, 1) {
		saved.Unfit = &Feedback{Kind: Check, Text: "some files cannot be committed: " + err.Error()}
		refused, err = s.git.Records(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	}
	if err != nil {
		return nil, err
	}
	if inner, err := s.setAsideSubmodules(ctx, a); err != nil {
		return nil, err
	} else if len(inner) > 0 {
		saved.Unfit = &Feedback{Kind: Check, Text: "a change inside a submodule cannot land from this repository: " + nameFiles(inner)}
	}
	edits, err := s.git.Diff(ctx, []string{"--cached", a.Base}, nil)
	if err != nil {
		return nil, err
	}
	repositories := s.newRepositories(ctx, edits, refused)
	if len(repositories) == 0 {
		return edits, nil
	}
	// Git commits no file of another repository, and the slot's next use would delete them.
	for _, folder := range repositories {
		if err := os.RemoveAll(filepath.Join(s.Dir, folder, ".git")); err != nil {
			return nil, err
		}
	}
	saved.Unfit = &Feedback{Check, "a repository of its own cannot land, so its .git is gone from " + nameFiles(repositories) +
		": keep its files if they belong to the change, or else delete them", repositories}
	if err := s.unstage(ctx, repositories); err != nil {
		return nil, err
	}
	return s.stage(ctx, a, saved)
}

// newRepositories returns the repositories that a worker has made or cloned in the slot, but for submodules.
// Git has added each that has a commit, and refused the others.
func (s *Slot) newRepositories(ctx context.Context, edits []git.Edit, refused []string) (folders []string) {
	for _, edit := range edits {
		if edit.From == "" {
			refused = append(refused, edit.Path)
		}
	}
	for _, entry := range refused {
		folder := path.Clean(entry)
		at := filepath.Join(s.Dir, folder)
		if info, err := os.Lstat(at); err == nil && info.IsDir() && workspace.GitDirOf(at) != "" && !s.placed(folder+"/.git") &&
			!slices.Contains(s.git.Submodules(ctx), folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

func (s *Slot) unstage(ctx context.Context, files []string) error {
	if len(files) == 0 {
		return nil
	}
	_, err := s.git.Feed(ctx, strings.Join(files, "\x00")+"\x00", "update-index", "--force-remove", "-z", "--stdin")
	return err
}

// putOnBase returns the tree that the worker would have made, had it stayed on the base. If it has switched or
// reset to a commit that lacks some of the base, its files lack that too, and committing them would revert it.
func (s *Slot) putOnBase(ctx context.Context, tree string, saved *Saved) (string, error) {
	if head, _ := os.ReadFile(filepath.Join(s.gitDir(), "HEAD")); strings.TrimSpace(string(head)) == saved.Base {
		return tree, nil
	}
	fork, _ := s.git.Run(ctx, "merge-base", "HEAD", saved.Base) // there is none on a branch with no history
	if fork == "" || fork == saved.Base {
		return tree, nil
	}
	repo := s.pool.repo
	own, err := repo.commit(ctx, tree, fork, saved.Message, false)
	if err != nil {
		return "", err
	}
	tree, conflicts, err := repo.merge(ctx, Change{Base: fork, Commit: own, Files: saved.Files}, saved.Base)
	if err != nil {
		return "", err
	} else if len(conflicts) > 0 {
		saved.Unfit = cmp.Or(saved.Unfit, conflictIn(conflicts))
	}
	saved.Files, err = repo.Records(ctx, "diff-tree", "-r", "-z", "--name-only", saved.Base, tree)
	return tree, err
}
