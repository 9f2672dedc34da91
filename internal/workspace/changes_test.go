package workspace

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// worktree is a real one, which a test edits.
type worktree struct {
	t   *testing.T
	top string
}

// newRepository makes a repository with no commit, and no identity in git's settings.
func newRepository(t *testing.T, flags ...string) worktree {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	w := worktree{t, filepath.Join(dir, "main é")}
	worktree{t, dir}.git(append([]string{"init", "-b", "main", w.top}, flags...)...)
	w.git("config", "user.useConfigOnly", "true")
	return w
}

func (w worktree) git(args ...string) string {
	w.t.Helper()
	out, err := exec.Command("git", append([]string{"-C", w.top, "-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...).CombinedOutput()
	if err != nil {
		w.t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// write takes files as "NAME=CONTENT", and removes one given as "NAME".
func (w worktree) write(files ...string) worktree {
	w.t.Helper()
	for _, file := range files {
		name, content, keep := strings.Cut(file, "=")
		name = filepath.Join(w.top, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.RemoveAll(name))
		if keep && err == nil {
			err = os.WriteFile(name, []byte(content), 0o600)
		}
		if err != nil {
			w.t.Fatal(err)
		}
	}
	return w
}

func (w worktree) commit(files ...string) worktree {
	w.write(files...).git("add", "--all")
	w.git("commit", "-m", "in "+w.top)
	return w
}

func (w worktree) add(path string) worktree {
	other := worktree{w.t, filepath.Join(w.top, path)}
	w.git("worktree", "add", other.top)
	return other
}

func (w worktree) workspace() *Workspace {
	w.t.Helper()
	found, err := Find(w.top, true)
	if err != nil {
		w.t.Fatal(err)
	}
	return found
}

// sees checks the others' work, as "BRANCH PATH [committed] [diverged]".
func (w worktree) sees(within []string, want ...string) {
	w.t.Helper()
	var got []string
	for _, work := range w.workspace().OthersWork(w.t.Context(), within) {
		if work.Err != nil {
			got = append(got, filepath.Base(work.Worktree)+" failed")
		}
		for _, c := range work.Changes {
			got = append(got, work.Branch+" "+c.Path+map[bool]string{true: " committed"}[c.Committed]+map[bool]string{true: " diverged"}[c.Diverged])
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Error(diff)
	}
}

func TestOthersWork(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			main := newRepository(t, "--object-format="+format).commit(".gitignore=*.log", "both=0", "gone=0", "old=0", "ours=0", "same=0", "squashed=0", "src/edit=0", "undone=0")
			other := main.add("../b").commit("both=b", "squashed=1", "src/done=1", "undone=1", "picked=1")
			other.git("mv", "old", "new")
			other.write("gone", "same=1", "src/edit=1", "src/[新] *.txt=1", "undone=0", "x.log=1")
			main.commit("both=main", "ours=1", "squashed=1").write("same=1", "squashed=2", "picked=1")

			main.sees(nil, "b both committed diverged", "b gone", "b new", "b old", "b src/[新] *.txt", "b src/done committed", "b src/edit")
			main.sees([]string{"src/[新] *.txt", "both", "nowhere"}, "b both committed diverged", "b src/[新] *.txt")
			other.sees(nil, "main both committed diverged", "main ours committed", "main squashed diverged")
		})
	}
}

func TestChanged(t *testing.T) {
	main := newRepository(t).commit("a=0", "b=0")
	other := main.add("trees/inner").commit("a=1").write("a=2", "new/file=1")
	main.write("b=1").git("commit", "-am", "theirs")
	for w, want := range map[worktree]string{main: "[]", other: "[a new/file]"} {
		if got, err := w.workspace().Changed(t.Context()); err != nil || fmt.Sprint(got) != want {
			t.Errorf("got %v and %v, want %s", got, err, want)
		}
	}
}

func TestOthersWorkLeavesIndexesAlone(t *testing.T) {
	main := newRepository(t).commit("a=0", "b=0")
	other := main.add("../b")
	main.write("a=0", "b=1") // a's new inode is what git status would record
	index := filepath.Join(main.top, ".git", "index")
	before, _ := os.Stat(index)
	// As in one of git's hooks.
	t.Setenv("GIT_DIR", filepath.Join(main.top, ".git", "worktrees", "b"))
	t.Setenv("GIT_INDEX_FILE", filepath.Join(t.TempDir(), "index"))
	other.sees(nil, "main b")
	if after, _ := os.Stat(index); !os.SameFile(before, after) {
		t.Error("the index was rewritten")
	}
	main.write(".git/index.lock=")
	other.sees(nil, "main b")
}

func TestOthersWorkInOddWorktrees(t *testing.T) {
	main := newRepository(t).commit("a=0")
	main.add("../deleted").commit("a=1")
	main.add("../replaced").write(".git", "a=2").git("init")
	main.add("../damaged")
	main.write("../deleted", ".git/worktrees/damaged/index=junk")
	pages, unborn, merging := main.add("../pages"), main.add("../unborn"), main.add("../merging")
	pages.git("switch", "--orphan", "site")
	pages.commit("index.html=1")
	unborn.git("switch", "--orphan", "fresh")
	unborn.write("b=1")
	merging.commit("a=3")
	if exec.Command("git", "-C", merging.top, "-c", "user.name=t", "-c", "user.email=t@example.com", "merge", "deleted").Run() == nil {
		t.Fatal("the merge had no conflict")
	}
	main.sees(nil, "damaged failed", "merging a", "fresh b")
	unborn.sees([]string{"a"}, "damaged failed", "merging a diverged")
}

func TestCheckpoint(t *testing.T) {
	main := newRepository(t).commit(".gitignore=*.log", "kept=0", "staged=0", "gone=0")
	main.git("config", "commit.gpgSign", "true")
	main.write("staged=1").git("add", "staged")
	main.write("staged=2", "untracked é=1", "x.log=1", "gone", ".git/index.lock=")
	state := func() string {
		index, _ := os.ReadFile(filepath.Join(main.top, ".git", "index"))
		return string(index) + main.git("status", "--porcelain", "--branch") + main.git("stash", "list")
	}
	before := state()
	saved, err := main.workspace().Checkpoint(t.Context(), "run..1")
	if err != nil || saved.Ref != "refs/castellan/run__1" || saved.Unsaved != "" || state() != before {
		t.Fatalf("got %+v and %v", saved, err)
	}
	changes := func(want ...FileChange) {
		t.Helper()
		got, _, err := saved.Changes(t.Context())
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
	changes()

	main.write(".git/index.lock", "staged=3").git("commit", "--no-gpg-sign", "-am", "by a worker")
	main.write("untracked é", "new=1", "x.log=2")
	changes(FileChange{"new", "added"}, FileChange{"staged", "modified"}, FileChange{"untracked é", "deleted"})
	main.git("restore", "--source="+saved.Ref, "--", ".")
	changes(FileChange{"new", "added"})

	if _, err := main.workspace().Checkpoint(t.Context(), "run..1"); err != nil || main.git("rev-parse", saved.Ref+"@{1}") != saved.commit {
		t.Errorf("the earlier checkpoint was lost: %v", err)
	}
}

func TestCheckpointBeforeTheFirstCommit(t *testing.T) {
	name := "a\nb"
	if runtime.GOOS == "windows" {
		name = "a b"
	}
	main := newRepository(t).write(name+"=1", "nested/x=1")
	main.git("init", "nested") // which git cannot add until it has a commit
	saved, err := main.workspace().Checkpoint(t.Context(), "first")
	if err != nil || !strings.Contains(saved.Unsaved, "nested") || main.git("show", saved.Ref+":"+name) != "1" {
		t.Fatalf("got %+v and %v", saved, err)
	}
	if _, err := (worktree{t, t.TempDir()}).workspace().Checkpoint(t.Context(), "x"); !errors.Is(err, ErrNoGit) {
		t.Errorf("outside git: got %v", err)
	}
}
