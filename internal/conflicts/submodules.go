package conflicts

import (
	"context"
	"path"
	"path/filepath"

	"castellan/internal/git"
)

// AddSubmoduleWork brings into a checkout of the merge what its commit cannot hold:
// both worktrees' uncommitted work inside submodules. Where that clashes, it adds to Clashes.
func (m *Merge) AddSubmoduleWork(ctx context.Context, checkout string) error {
	for _, worktree := range []string{m.Against, m.Worktree} {
		if err := m.addWorkBelow(ctx, worktree, checkout, ""); err != nil || len(m.Clashes) > 0 {
			return err
		}
	}
	return nil
}

// addWorkBelow is AddSubmoduleWork for one worktree, and the submodules of the repository at parent.
func (m *Merge) addWorkBelow(ctx context.Context, worktree, checkout, parent string) error {
	for _, name := range (git.Repo{Dir: filepath.Join(checkout, parent)}).Submodules(ctx) {
		name = path.Join(parent, name)
		from, to := git.Repo{Dir: filepath.Join(worktree, name)}, git.Repo{Dir: filepath.Join(checkout, name)}
		if !exists(filepath.Join(from.Dir, ".git")) || !exists(filepath.Join(to.Dir, ".git")) {
			continue
		}
		clashes, err := copyWork(ctx, from, to)
		for _, file := range clashes {
			m.Clashes = append(m.Clashes, valid(path.Join(name, file)))
		}
		if err == nil && len(m.Clashes) == 0 {
			err = m.addWorkBelow(ctx, worktree, checkout, name)
		}
		if err != nil || len(m.Clashes) > 0 {
			return err
		}
	}
	return nil
}

// copyWork merges one repository's uncommitted changes into another's files.
func copyWork(ctx context.Context, from, to git.Repo) (clashes []string, _ error) {
	status, err := from.Status(ctx, nil)
	if err != nil || len(status.Edits) == 0 {
		return nil, err
	}
	work, _, err := from.Snapshot(ctx)
	if err != nil || work == status.Head {
		return nil, err
	}
	// Only the second version of git's protocol serves a commit that no ref names.
	to = to.Configured("protocol.file.allow", "always").Configured("protocol.version", "2")
	if _, err := to.Run(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", from.Dir, work); err != nil {
		return nil, err
	}
	if _, err = to.Run(ctx, "cherry-pick", "--no-commit", work); err != nil {
		if clashes, _ = to.Records(ctx, "diff", "-z", "--name-only", "--diff-filter=U"); len(clashes) > 0 {
			return clashes, nil
		}
	}
	return nil, err
}
