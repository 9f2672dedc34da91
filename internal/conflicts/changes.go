// Package conflicts finds where the work of one worktree or agent meets that of another.
package conflicts

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"castellan/internal/git"
	"castellan/internal/land"
	"castellan/internal/workspace"
)

// maxPathspecs bounds the bytes of paths on git's command line. Past it, git looks at everything.
const maxPathspecs = 8 << 10

// A Change is a file that another worktree has changed, to content that this checkout lacks.
type Change struct {
	Path string
	// Committed is set if the change is in commits since the merge base, with no edit on top.
	Committed bool
	// Diverged is set if this checkout's commits since the merge base change the file too.
	Diverged bool

	contested bool // this checkout may have changed the file too, in a commit or not
	pair      *pair
}

// Work is what one other worktree has changed, or why git could not tell.
type Work struct {
	Worktree, Branch string
	Changes          []Change
	Err              error
}

// Others returns the tops of the other worktrees whose work counts.
func Others(w *workspace.Workspace) []string {
	if w.GitDir == "" {
		return nil
	}
	return slices.DeleteFunc(w.Worktrees(), func(top string) bool {
		return top == w.Checkout || workspace.IsSlot(top) && !land.HoldsWork(top)
	})
}

// OthersWork asks git what other worktrees have changed. Git need look only
// within the given files and folders, if there are any, but may report more.
func OthersWork(ctx context.Context, w *workspace.Workspace, tops, within []string) []Work {
	s := newSurvey(ctx, w, tops)
	return s.compare(s.here, s.others, focus{within: within})
}

// A survey is one look at a repository's worktrees. It remembers what git has said of each.
type survey struct {
	ctx     context.Context
	here    *side
	others  []*side
	filters *filters
	// heads fills in every side's head.
	heads func() error
}

func newSurvey(ctx context.Context, w *workspace.Workspace, tops []string) *survey {
	s := &survey{ctx: ctx, here: &side{top: w.Checkout}, filters: &filters{}}
	for _, top := range tops {
		if w.IsTop(top) { // a deleted worktree's folder may be another repository by now
			s.others = append(s.others, &side{top: top})
		}
	}
	s.heads = sync.OnceValue(func() error {
		heads, err := s.here.git().Heads(ctx)
		for _, side := range append([]*side{s.here}, s.others...) {
			if head, listed := heads[side.top]; listed {
				side.Head = head
			} else if err == nil { // git knows it by another path
				status, _ := side.status(ctx, nil) // whoever needs the rest of it gets the error
				side.Head = git.Head{Commit: status.Head, Branch: status.Branch}
			}
		}
		return err
	})
	return s
}

// Changed returns the files that this checkout has changed: its uncommitted
// work, and its commits that the main worktree does not have.
func Changed(ctx context.Context, w *workspace.Workspace) ([]string, error) {
	if w.GitDir == "" {
		return nil, nil
	}
	return newSurvey(ctx, w, nil).changed()
}

func (s *survey) changed() ([]string, error) {
	paths, err := s.here.uncommitted(s.ctx)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(filepath.Join(s.here.top, ".git")); err != nil || !info.IsDir() {
		// This fails where the two share no history, and then there is nothing to add.
		committed, _ := s.here.git().Diff(s.ctx, []string{"main-worktree/HEAD...HEAD"}, nil)
		for _, e := range committed {
			paths = append(paths, e.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// A focus is the part of the worktrees that is compared.
type focus struct {
	within []string // files and folders; with none, and unless diverged, everything
	// diverged adds, for each other worktree, the files that our commits change since the merge base.
	// The main worktree needs it, having no branch point of its own from which to tell what it has changed.
	diverged bool
}

// pathspecs returns what limits git's view of commits.
func (f focus) pathspecs() []string {
	if f.diverged {
		return nil
	}
	return fitted(f.within)
}

func fitted(pathspecs []string) []string {
	if len(strings.Join(pathspecs, " ")) > maxPathspecs {
		return nil
	}
	return pathspecs
}

// A pair is our worktree and another, or the two copies of a submodule, with what their commits say.
type pair struct {
	ours, theirs *side
	repo         git.Repo // has the commits of both
	prefix       string   // the submodule's path and a slash
	outer        *pair    // of the repositories around the submodule
	related      bool     // they have a merge base
	// Since the merge base, by path.
	ourEdits, theirEdits map[string]git.Edit
	ourBlobs             func() (map[string]string, error) // in our head
}

// outermost returns the pair of the worktrees themselves.
func (p *pair) outermost() *pair {
	for p.outer != nil {
		p = p.outer
	}
	return p
}

// compare returns what each of the others has changed, as seen from ours.
func (s *survey) compare(ours *side, others []*side, f focus) []Work {
	if len(others) == 0 {
		return nil
	}
	var pairs []*pair
	err := s.heads()
	if err == nil {
		pairs, err = s.pairs(ours.git(), ours, others, f)
	}
	submodules := ours.git().Submodules(s.ctx)
	work := make([]Work, len(others))
	inParallel(len(work), func(i int) {
		w := &work[i]
		w.Worktree, w.Branch, w.Err = others[i].top, others[i].Branch, err
		if err == nil {
			w.Changes, w.Err = s.changes(pairs[i], f, submodules)
		}
		if w.Err != nil && !exists(filepath.Join(w.Worktree, ".git")) { // it was just deleted
			w.Err = nil
		}
		slices.SortFunc(w.Changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	})
	return work
}

func inParallel(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(min(2*runtime.NumCPU(), 16))
	for i := range n {
		group.Go(func() error { do(i); return nil })
	}
	_ = group.Wait()
}

// pairs reads the history of ours and each of the others. It runs git twice, however many they are.
func (s *survey) pairs(repo git.Repo, ours *side, others []*side, f focus) ([]*pair, error) {
	var heads []string
	for _, theirs := range others {
		if ours.Commit != "" && theirs.Commit != "" && theirs.Commit != ours.Commit {
			heads = append(heads, theirs.Commit)
		}
	}
	bases, err := repo.MergeBases(s.ctx, ours.Commit, heads)
	if err != nil {
		return nil, err
	}
	var spans []git.Span
	for head, base := range bases {
		spans = append(spans, git.Span{From: base, To: head}, git.Span{From: base, To: ours.Commit})
	}
	diffs, err := repo.Diffs(s.ctx, spans, f.pathspecs())
	if err != nil {
		return nil, err
	}
	blobs := sync.OnceValues(func() (map[string]string, error) {
		if ours.Commit == "" {
			return nil, nil
		}
		return repo.Blobs(s.ctx, ours.Commit, f.pathspecs())
	})
	bases[ours.Commit] = ours.Commit
	pairs := make([]*pair, len(others))
	for i, theirs := range others {
		base := bases[theirs.Commit]
		pairs[i] = &pair{ours: ours, theirs: theirs, repo: repo, related: base != "", ourBlobs: blobs,
			ourEdits: diffs[git.Span{From: base, To: ours.Commit}], theirEdits: diffs[git.Span{From: base, To: theirs.Commit}]}
	}
	return pairs, nil
}

// changes returns what their side of a pair has changed, in its own files and in its submodules.
func (s *survey) changes(p *pair, f focus, submodules []string) ([]Change, error) {
	changes, err := s.ownChanges(p, f)
	for _, path := range submodules {
		if err == nil {
			var inner []Change
			inner, err = s.submoduleChanges(p, f, path)
			changes = append(changes, inner...)
		}
	}
	return changes, err
}

func (s *survey) ownChanges(p *pair, f focus) (changes []Change, _ error) {
	uncommitted, err := s.theirUncommitted(p, f)
	if err != nil || len(uncommitted)+len(p.theirEdits) == 0 {
		return nil, err
	}
	blobs, err := p.ourBlobs()
	if err != nil {
		return nil, err
	}
	edits := map[string]git.Edit{}
	maps.Copy(edits, uncommitted)
	maps.Copy(edits, p.theirEdits)
	onDisk, err := p.ours.ids(s.ctx, s.filters, slices.Collect(maps.Keys(edits)), func(path string) string { return blobs[path] })
	if err != nil {
		return nil, err
	}
	// Where there is nothing of ours to match, a heap of untracked files goes unread.
	unmatched := func(path string) bool {
		return blobs[path] == "" && onDisk[path] == "" && exists(filepath.Join(p.theirs.top, path))
	}
	theirs, err := p.theirs.ids(s.ctx, s.filters, slices.DeleteFunc(slices.Collect(maps.Keys(uncommitted)), unmatched),
		func(path string) string { return uncommitted[path].From })
	if err != nil {
		return nil, err
	}
	for path, e := range edits {
		_, edited := uncommitted[path]
		if id, read := theirs[path]; read {
			e.To = id
		} else if edited {
			e.To = unread
		}
		if e.To == unread || e.To != blobs[path] && e.To != onDisk[path] {
			diverged := e.From != blobs[path]
			changes = append(changes, Change{Path: p.prefix + path, Committed: !edited, Diverged: diverged, contested: diverged || onDisk[path] != blobs[path], pair: p})
		}
	}
	return changes, nil
}

// theirUncommitted returns the files that their side has changed since its head, each with the blob that it has there.
func (s *survey) theirUncommitted(p *pair, f focus) (map[string]git.Edit, error) {
	if f.diverged {
		if f.within = slices.AppendSeq(slices.Clone(f.within), maps.Keys(p.ourEdits)); len(f.within) == 0 {
			return nil, nil
		}
	}
	if edits, ok := s.glance(p, f); ok {
		return edits, nil
	}
	status, err := p.theirs.status(s.ctx, fitted(f.within))
	edits := make(map[string]git.Edit, len(status.Edits))
	for _, e := range status.Edits {
		edits[e.Path] = e
	}
	return edits, err
}

// submoduleChanges compares the two copies of a submodule. Each is a repository of its own.
func (s *survey) submoduleChanges(outer *pair, f focus, path string) ([]Change, error) {
	inner, wanted := focus{diverged: f.diverged}, f.diverged || len(f.within) == 0
	for _, asked := range f.within {
		if rest, ok := strings.CutPrefix(asked, path+"/"); ok {
			inner.within, wanted = append(inner.within, rest), true
		} else if asked == "." || strings.HasPrefix(path+"/", asked+"/") {
			inner, wanted = focus{}, true
			break
		}
	}
	if !wanted {
		return nil, nil
	}
	theirs, err := outer.theirs.submodule(s.ctx, path)
	if theirs == nil {
		return nil, err
	}
	ours, err := outer.ours.submodule(s.ctx, path)
	if err != nil {
		return nil, err
	}
	repo := theirs.git()
	if ours != nil {
		repo = repo.With(alternates + objectsOf(ours.top))
	} else { // it is not checked out here, so we have the commit that our head names
		blobs, err := outer.repo.Blobs(s.ctx, outer.ours.Commit, []string{path})
		if err != nil || blobs[path] == "" {
			return nil, nil
		}
		ours = &side{top: theirs.top, Head: git.Head{Commit: blobs[path]}, staged: map[string]string{}}
	}
	pairs, err := s.pairs(repo, ours, []*side{theirs}, inner)
	if err != nil {
		return nil, err
	}
	pairs[0].outer, pairs[0].prefix = outer, outer.prefix+path+"/"
	within := &survey{ctx: s.ctx, filters: &filters{}}
	return within.changes(pairs[0], inner, theirs.git().Submodules(s.ctx))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
