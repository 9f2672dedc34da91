package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// MaxUntracked is the size of the largest untracked file that a snapshot takes in.
const MaxUntracked = 16 << 20

// Snapshot returns a commit of the worktree's files as they stand, on top of HEAD, or HEAD
// itself if nothing differs. It has the untracked files too, but for those that are ignored or
// too large, so no ref may lead to it. The index, the stash and the files are left alone.
func (g Repo) Snapshot(ctx context.Context) (commit string, tooLarge []string, _ error) {
	dir, err := os.MkdirTemp("", "castellan-index-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(dir)
	gitDir, err := g.GitDir(ctx)
	if err != nil {
		return "", nil, err
	}
	index, err := filepath.Abs(filepath.Join(dir, "index"))
	if err == nil {
		err = copyIndex(filepath.Join(gitDir, "index"), index)
	}
	if err != nil {
		return "", nil, err
	}
	// A split index would write its shared half into the repository.
	g = g.With("GIT_INDEX_FILE="+index).Configured("core.splitIndex", "false").Configured("core.safecrlf", "false")
	if tooLarge, err = g.addAll(ctx); err != nil {
		return "", nil, err
	}
	tree, err := g.Run(ctx, "write-tree")
	if err != nil {
		return "", nil, err
	}
	head, err := g.Head(ctx)
	if err != nil {
		return "", nil, err
	}
	args := []string{"commit-tree", "--no-gpg-sign", "-m", "The checkout as it stood", tree}
	if head != "" { // a new repository has no commit
		if same, err := g.Resolve(ctx, head+"^{tree}"); err != nil || same == tree {
			return head, tooLarge, err
		}
		args = append(args, "-p", head)
	}
	commit, err = g.With(OwnIdentity()...).Run(ctx, args...)
	return commit, tooLarge, err
}

// OwnIdentity returns the variables that make a commit Castellan's.
func OwnIdentity() []string {
	return []string{
		"GIT_AUTHOR_NAME=Castellan", "GIT_AUTHOR_EMAIL=castellan@localhost",
		"GIT_COMMITTER_NAME=Castellan", "GIT_COMMITTER_EMAIL=castellan@localhost",
	}
}

// addAll is `git add --all`, which also reads the files that are assume-unchanged, and leaves out large untracked ones.
func (g Repo) addAll(ctx context.Context) (tooLarge []string, _ error) {
	files, err := g.Records(ctx, "ls-files", "-z", "-v", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	var assumed strings.Builder
	wanted := []string{"."}
	for _, entry := range files { // a tag, a space, and the path
		switch file := entry[2:]; entry[0] {
		case 'h':
			assumed.WriteString(file + "\x00")
		case '?':
			if info, err := os.Lstat(filepath.Join(g.Dir, file)); err == nil && info.Size() > MaxUntracked {
				tooLarge, wanted = append(tooLarge, file), append(wanted, ":(exclude,literal)"+file)
			}
		}
	}
	if assumed.Len() > 0 {
		if _, err := g.Feed(ctx, assumed.String(), "update-index", "--no-assume-unchanged", "-z", "--stdin"); err != nil {
			return nil, err
		}
	}
	_, err = g.With("GIT_LITERAL_PATHSPECS=0").Feed(ctx, strings.Join(wanted, "\x00"),
		"add", "--all", "--ignore-errors", "--no-warn-embedded-repo", "--pathspec-from-file=-", "--pathspec-file-nul")
	if Exited(err, 1) { // some cannot be read
		err = nil
	}
	return tooLarge, err
}

// copyIndex spares git from reading every file again. It keeps the index's
// time, by which git spots an edit made within the same tick of the clock.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
