package workspace

import (
	"os"
	"path/filepath"
	"testing"

	"castellan/internal/fault"
)

// at returns the folder at a path from w's top.
func (w worktree) at(path string) worktree { return worktree{w.t, filepath.Join(w.top, path)} }

// finds checks the checkout that is found from w, and that it is one workspace with first.
func (w worktree) finds(checkout, first worktree) {
	w.t.Helper()
	got, want := w.workspace(), first.workspace()
	if got.Checkout != checkout.top || got.StoreDir != want.StoreDir || got.StateDir != want.StateDir {
		w.t.Errorf("from %s:\ngot  %s, with %s and %s\nwant %s, with %s and %s", w.top, got.Checkout, got.StoreDir, got.StateDir, checkout.top, want.StoreDir, want.StateDir)
	}
	for _, spelt := range []string{"./文 x//a.go", `文 x\a.go`, checkout.at("文 x/a.go").top, first.at("文 x/a.go").top} {
		if zone, err := got.Zone(spelt); zone != "文 x/a.go" {
			w.t.Errorf("from %s, %s is the zone %q, %v", w.top, spelt, zone, err)
		}
	}
}

func TestEveryWayIntoARepositoryIsOneWorkspace(t *testing.T) {
	main := newRepository(t).commit("src/a.go=", "src/.castellan/stray=")
	beside, nested := main.add("../工作"), main.add(".worktrees/nested")
	main.at("src").finds(main, main)
	main.at(".git/refs").finds(main, main)
	beside.at("src").finds(beside, main)
	nested.at("src").finds(nested, main)
	if got := nested.workspace(); got.Main != main.top || got.StoreDir != main.at(".git/castellan").top || len(got.Worktrees()) != 3 {
		t.Errorf("the main worktree is %s, the store %s, and the worktrees %q", got.Main, got.StoreDir, got.Worktrees())
	}
	if zone, err := main.workspace().Zone(main.at("../elsewhere").top); err == nil {
		t.Errorf("a path outside is the zone %q", zone)
	}
	link := main.at("../link")
	if err := os.Symlink(main.top, link.top); err != nil {
		t.Skip(err)
	}
	link.at("src").finds(main, link)
}

func TestRepositoriesWithNoMainWorktree(t *testing.T) {
	origin := newRepository(t).commit("a=")
	origin.git("clone", "--bare", ".", "../bare.git")
	bare := origin.at("../bare.git")
	one, two := bare.add("../one"), bare.add("../two")
	two.finds(two, one)
	bare.finds(bare, one)

	origin.git("clone", "--bare", ".", "../hub/.bare")
	hub := origin.at("../hub").write(".git=gitdir: ./.bare\n")
	hub.finds(hub, hub.add("topic"))

	origin.git("clone", "--separate-git-dir", "../apart.git", ".", "../apart")
	apart := origin.at("../apart")
	apart.finds(apart, apart.add("../apart2"))
}

func TestASubmoduleIsAWorkspaceOfItsOwn(t *testing.T) {
	outer := newRepository(t).commit("a=")
	outer.git("-c", "protocol.file.allow=always", "submodule", "add", newRepository(t).commit("b=").top, "lib")
	sub := outer.at("lib")
	linked := sub.add("../../linked")
	linked.finds(linked, sub)
	if got := linked.workspace(); got.Main != sub.top || got.StoreDir == outer.workspace().StoreDir {
		t.Errorf("the main worktree is %s, and the store %s", got.Main, got.StoreDir)
	}
	if zone, _ := outer.workspace().Zone(sub.at("b").top); zone != "lib/b" {
		t.Errorf("from outside, its file is the zone %q", zone)
	}
}

func TestTheHomeFolderIsAWorkspaceOnlyIfChosen(t *testing.T) {
	home := newRepository(t).write("plain/a=", "marked/.castellan/a=", "marked/sub/a=") // as when dotfiles are kept in git
	t.Setenv("HOME", home.top)
	t.Setenv("USERPROFILE", home.top)
	for _, dir := range []string{home.top, filepath.VolumeName(home.top) + "/", home.at("missing").top} {
		if _, err := Find(dir, false); !fault.Is(err, fault.NoWorkspace) {
			t.Errorf("%s: %v", dir, err)
		}
	}
	home.finds(home, home)
	home.at("plain").finds(home.at("plain"), home.at("plain"))
	home.at("marked/sub").finds(home.at("marked"), home.at("marked"))
}
