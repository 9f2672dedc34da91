package land

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"castellan/internal/git"
	"castellan/internal/workspace"
)

// A private commit holds the user's uncommitted files, so no ref that a push could send may lead to it.

// KeptRef has the commits that Keep was given in its log, and itself names an empty commit.
const KeptRef = "refs/castellan-kept"

// Keep saves a commit from git's pruning, for the 30 days that a reflog lasts, with no ref that a push could send.
func (r *Repo) Keep(ctx context.Context, commit string) error {
	tree, err := r.Run(ctx, "mktree")
	if err != nil {
		return err
	}
	empty, err := r.With(git.OwnIdentity()...).Run(ctx, "commit-tree", "-m", "See this ref's log", tree)
	if err != nil {
		return err
	}
	const update = "start\nupdate " + KeptRef + " %s\ncommit\n"
	_, err = r.Configured("core.filesRefLockTimeout", "5000").Shielded().Feed(ctx, fmt.Sprintf(update+update, commit, empty), "update-ref", "--create-reflog", "--stdin")
	return err
}

func privateDir(ws *workspace.Workspace) string { return filepath.Join(ws.StoreDir, "private") }

// MarkPrivate records a private commit. Unname passes over it until done is called, or the process dies.
func MarkPrivate(ws *workspace.Workspace, commit string) (done func() error, _ error) {
	if err := os.MkdirAll(privateDir(ws), 0o700); err != nil {
		return nil, err
	}
	mark := flock.New(filepath.Join(privateDir(ws), commit))
	return mark.Close, mark.RLock()
}

// A Ref is a branch, a tag or another ref, or an entry of the stash such as stash@{1}.
type Ref struct {
	Name   string `json:"name"`
	Commit string `json:"commit"`
	// Earlier is where the ref was before it led to a private commit. Such a ref may be the user's, so it is moved back and not deleted.
	Earlier string `json:"moved_back_to,omitzero"`
}

// Unname deletes or moves back the refs that workers put on private commits which no run uses now, and returns them.
// Keep has their commits afterwards. A dry run only finds them.
func (r *Repo) Unname(ctx context.Context, ws *workspace.Workspace, dryRun bool) (deleted []Ref, err error) {
	marks, _ := os.ReadDir(privateDir(ws)) // there is none before the first isolated run
	for _, entry := range marks {
		mark := flock.New(filepath.Join(privateDir(ws), entry.Name()))
		if free, _ := mark.TryLock(); !free {
			continue
		}
		refs, failure := r.leadingTo(ctx, entry.Name())
		for _, ref := range refs {
			if failure == nil && !dryRun {
				failure = r.unname(ctx, ref)
			}
			if failure == nil {
				deleted = append(deleted, ref)
			}
		}
		if err = errors.Join(err, failure, mark.Close()); failure == nil && !dryRun {
			_ = os.Remove(mark.Path()) // or it is looked at again
		}
	}
	return deleted, err
}

// leadingTo returns the refs that lead to a commit. It leaves out a branch that the user has checked out,
// a ref that only names another, and a remote's branch, which says what has been sent already.
// The stash's oldest entry comes first, so that dropping one renumbers none that follows.
func (r *Repo) leadingTo(ctx context.Context, commit string) (refs []Ref, _ error) {
	if id, err := r.Resolve(ctx, commit+"^{commit}"); id == "" { // as when git has pruned it
		return nil, err
	}
	named, err := r.Run(ctx, "for-each-ref", "--contains", commit,
		"--format=%(if)%(symref)%(then)%(else)%(refname) %(objectname) %(worktreepath)%(end)")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(named) {
		words := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		if len(words) < 3 || words[0] == "refs/stash" || words[0] == KeptRef || strings.HasPrefix(words[0], "refs/remotes/") ||
			words[2] != "" && !workspace.IsSlot(words[2]) {
			continue
		}
		earlier, err := r.lastWithout(ctx, words[0], commit)
		if err != nil {
			return nil, err
		}
		refs = append(refs, Ref{words[0], words[1], earlier})
	}
	stash, err := r.Run(ctx, "stash", "list", "--format=%H")
	for i, entry := range slices.Backward(strings.Fields(stash)) {
		if leads, err := r.Contains(ctx, entry, commit); err != nil {
			return nil, err
		} else if leads {
			refs = append(refs, Ref{Name: fmt.Sprintf("stash@{%d}", i), Commit: entry})
		}
	}
	return refs, err
}

// lastWithout returns the latest value in a ref's log that does not lead to a commit, or "".
func (r *Repo) lastWithout(ctx context.Context, ref, commit string) (string, error) {
	for n := 1; ; n++ {
		earlier, _ := r.Resolve(ctx, fmt.Sprintf("%s@{%d}", ref, n)) // it fails past the log's start
		if earlier == "" {
			return "", ctx.Err()
		}
		if leads, err := r.Contains(ctx, earlier, commit); err != nil || !leads {
			return earlier, err
		}
	}
}

func (r *Repo) unname(ctx context.Context, ref Ref) error {
	if err := r.Keep(ctx, ref.Commit); err != nil {
		return err
	}
	if ref.Earlier != "" {
		_, err := r.Shielded().Run(ctx, "update-ref", "-m", "castellan: moved back off uncommitted files", ref.Name, ref.Earlier, ref.Commit)
		return err
	}
	if strings.HasPrefix(ref.Name, "refs/") {
		_, err := r.Shielded().Run(ctx, "update-ref", "-d", ref.Name, ref.Commit)
		return err
	}
	if now, _ := r.Resolve(ctx, ref.Name); now != ref.Commit {
		return errors.New("the stash has changed meanwhile")
	}
	_, err := r.Shielded().Run(ctx, "stash", "drop", ref.Name)
	return err
}
