package land

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"castellan/internal/git/gittest"
	"castellan/internal/workspace"
)

// A project is a repository with its pool.
type project struct {
	gittest.Worktree
	t    *testing.T
	repo *Repo
	pool *Pool
}

func newProject(t *testing.T, files ...string) *project {
	cache := t.TempDir()
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, cache)
	}
	p := &project{Worktree: gittest.New(t).Commit(files...), t: t}
	p.open()
	return p
}

// open starts as a new run would.
func (p *project) open() {
	ws, err := workspace.Find(p.Top, true)
	p.must(err)
	p.repo = Open(p.t.Context(), p.Top)
	p.pool = NewPool(p.t.Context(), p.repo, ws)
}

func (p *project) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) want(what string, got any, want string) {
	p.t.Helper()
	if fmt.Sprint(got) != want {
		p.t.Errorf("%s: got %q, want %q", what, fmt.Sprint(got), want)
	}
}

// attempt has work done on a task in a slot, at the tip of main.
func (p *project) attempt(task string, work func(slot gittest.Worktree, conflicts []string)) Saved {
	p.t.Helper()
	s, err := p.pool.Take(ForWork, 0)
	p.must(err)
	defer s.Release()
	conflicts, err := s.Begin(p.t.Context(), task, Message(task, "Do "+task), p.Git("rev-parse", "main"))
	p.must(err)
	work(gittest.Folder(p.t, s.Dir), conflicts)
	saved, err := s.Save(p.t.Context())
	p.must(err)
	return saved
}

func (p *project) change(task string, files ...string) Change {
	p.t.Helper()
	return p.attempt(task, func(slot gittest.Worktree, _ []string) { slot.Write(files...) }).Change
}

func read(w gittest.Worktree, file string) string {
	data, err := os.ReadFile(w.At(file).Top)
	if err != nil {
		return "missing"
	}
	return string(data)
}

func TestASlotIsReusedCleanWhateverAWorkerDidWithGit(t *testing.T) {
	p := newProject(t, ".gitignore=deps/", "a=0", "b=0")
	var first string
	saved := p.attempt("..odd.lock", func(slot gittest.Worktree, _ []string) {
		first = slot.Top
		slot.Git("switch", "-c", "mine")
		slot.Commit("a=1").Write("b", "new/é=1", "deps/x=1")
		gitDir := gittest.Folder(t, workspace.GitDirOf(slot.Top)).Write("index.lock=", "rebase-merge/x=")
		p.must(os.Chtimes(gitDir.At("index.lock").Top, time.Time{}, time.Now().Add(-time.Minute)))
	})
	p.want("files", saved.Files, "[a b new/é]")
	p.want("the attempt's parent", p.Git("rev-parse", saved.Ref+"^"), p.Git("rev-parse", "main"))
	saved = p.attempt("next", func(slot gittest.Worktree, _ []string) {
		p.want("the slot", slot.Top, first)
		p.want("what is left", []string{read(slot, "a"), read(slot, "new/é"), read(slot, "deps/x")}, "[0 missing 1]")
		p.want("a rebase", strings.Contains(slot.Git("status"), "rebas"), "false")
	})
	p.want("an attempt that did nothing", []any{saved.Files, saved.Ref}, "[[] ]")
	p.must(os.RemoveAll(first))
	p.want("after its folder was deleted", p.change("last", "a=2").Files, "[a]")
	removed, err := RemoveIdle(t.Context(), p.pool.ws)
	p.want("removed", []any{len(removed), err, strings.Count(p.Git("worktree", "list"), "\n")}, "[1 <nil> 0]")
}

func TestAConflictComesBackAsMarkersWhichCannotLand(t *testing.T) {
	p := newProject(t, "a=0\n", "old=<<<<<<< a fixture\n")
	p.change("t", "a=mine\n", "title=Heading\n=======\n", "old")
	p.Commit("a=theirs\n")
	for range 2 {
		saved := p.attempt("t", func(slot gittest.Worktree, conflicts []string) {
			p.want("conflicts", conflicts, "[a]")
			p.want("the sides", regexp.MustCompile(` \S+`).ReplaceAllString(read(slot, "a"), ""), "<<<<<<<\ntheirs\n=======\nmine\n>>>>>>>\n")
		})
		p.want("left as it was", saved.Unfit, "&{conflict conflict markers are left in a [a]}")
	}
	saved := p.attempt("t", func(slot gittest.Worktree, _ []string) { slot.Write("a=both\n") })
	p.want("mended", []any{saved.Unfit, saved.Files}, "[<nil> [a old title]]")
}

func TestAKilledRunsWorkIsRecovered(t *testing.T) {
	p := newProject(t, "a=0")
	s, err := p.pool.Take(ForWork, 0)
	p.must(err)
	_, err = s.Begin(t.Context(), "t", Message("t", "T"), p.Git("rev-parse", "main"))
	p.must(err)
	gittest.Folder(t, s.Dir).Write("half=1")
	s.Release()
	p.open()
	var told string
	p.pool.Recovered = func(task, ref string) { told = task + " " + p.Git("show", ref+":half") }
	p.must(p.pool.Recover(t.Context()))
	p.want("recovered", told, "t 1")
	p.want("its next attempt", p.change("t", "rest=1").Files, "[half rest]")
}

func TestWhatCastellanPutsInASlotNeverLands(t *testing.T) {
	p := newProject(t, ".gitignore=.env\nother.log", IncludeFile+"=\ufeff# secrets\r\n.env\r\nloose\r\n", "go.sum=1", "tracked=0")
	p.Write(".env=secret", "sub/.env=inner", "other.log=1", "loose=1")
	setups := 0
	p.pool.Setup, p.pool.RunSetup = "install", func(_ context.Context, s *Slot) error {
		setups++
		gittest.Folder(t, s.Dir).Write("vendor/dep=1", "tracked=by setup")
		return nil
	}
	saved := p.attempt("t", func(slot gittest.Worktree, _ []string) {
		p.want("copies", []string{read(slot, ".env"), read(slot, "sub/.env"), read(slot, "other.log"), read(slot, "loose")}, "[secret inner missing missing]")
		slot.Commit(".gitignore", ".env=spoilt", "vendor/mine=1")
	})
	p.want("the commit", p.Git("diff", "--name-only", "main", saved.Commit), ".gitignore\nvendor/mine")
	p.attempt("u", func(slot gittest.Worktree, _ []string) {
		p.want("after reuse", []any{read(slot, ".env"), read(slot, "vendor/dep"), read(slot, "vendor/mine"), setups}, "[secret 1 missing 1]")
	})
	p.Write("loose").Commit("go.sum=2")
	p.change("v")
	p.want("setups after a lock file changed", setups, "2")
}

func TestSubmodulesSparseCheckoutsAndFilters(t *testing.T) {
	p := newProject(t, "in/a=0", "out/b=0")
	lib := gittest.New(t).Commit("lib.c=0")
	p.Git("-c", "protocol.file.allow=always", "submodule", "add", lib.Top, "in/lib")
	p.Git("config", "filter.big.clean", "sed s/content/pointer/") // as LFS works
	p.Git("config", "filter.big.smudge", "sed s/pointer/content/")
	p.Commit(".gitattributes=*.bin filter=big", "in/x.bin=content 1")
	p.must(os.RemoveAll(lib.Top))
	p.Git("sparse-checkout", "set", "in")
	config := read(p.Worktree, ".git/config")
	saved := p.attempt("t", func(slot gittest.Worktree, _ []string) {
		p.want("the slot", []string{read(slot, "in/lib/lib.c"), read(slot, "out/b"), read(slot, "in/x.bin")}, "[0 missing content 1]")
		slot.Write("in/x.bin=content 2", "in/lib/lib.c=1", "elsewhere/c=1")
	})
	p.want("files", []any{saved.Files, p.Git("show", saved.Commit+":in/x.bin")}, "[[elsewhere/c in/x.bin] pointer 2]")
	p.want("the submodule's work", p.Git("show", regexp.MustCompile(`refs/[^)]+`).FindString(saved.Unfit.Text)+":lib.c"), "1")
	p.want("the user's settings", read(p.Worktree, ".git/config"), config)
	p.Git("sparse-checkout", "disable")
	saved = p.attempt("u", func(slot gittest.Worktree, _ []string) {
		p.want("afterwards", []string{read(slot, "in/lib/lib.c"), read(slot, "out/b")}, "[0 0]")
	})
	p.want("untouched", []any{saved.Files, saved.Unfit}, "[[] <nil>]")
}

func TestAPrivateAttemptHasNoRefAndOutlastsPruning(t *testing.T) {
	p := newProject(t, "a=0")
	p.pool.Private = true
	c := p.change("t", "a=1")
	p.Git("gc", "--quiet", "--prune=now")
	p.want("refs that hold it", p.Git("for-each-ref", "--contains", c.Commit), "")
	p.want("its next attempt", p.change("t", "b=1").Files, "[a b]")
}

func TestSlotsOfARepositoryThatHasGone(t *testing.T) {
	p := newProject(t, "a=0")
	busy, err := p.pool.Take(ForWork, 0)
	p.must(err)
	_, err = busy.Begin(t.Context(), "t", "T", p.Git("rev-parse", "main"))
	p.must(err)
	gittest.Folder(t, busy.Dir).Write("half=1")
	p.change("u", "a=1")
	busy.Release()
	p.Write(".git").Git("init", "-b", "main")
	p.Commit("a=2")
	p.want("orphans removed", removeOrphans(), "["+filepath.Join(p.pool.dir, "slot-2")+"]")
	p.pool.Recovered = func(_, folder string) { p.want("the work set aside", read(gittest.Folder(t, folder), "half"), "1") }
	p.want("a new task", p.change("v", "b=1").Files, "[b]")
}

func TestASlotThatAKillLeftHalfMadeIsRemoved(t *testing.T) {
	p := newProject(t, "a=0")
	s, err := p.pool.Take(ForWork, 0)
	p.must(err)
	p.Git("worktree", "add", "--detach", s.Dir)
	p.must(os.Truncate(filepath.Join(workspace.GitDirOf(s.Dir), "commondir"), 0))
	s.Release()
	p.must(p.pool.Recover(t.Context()))
	p.want("worktrees", strings.Count(p.Git("worktree", "list"), "\n"), "0")
}
