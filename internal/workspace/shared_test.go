package workspace

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryCloneHasOneName(t *testing.T) {
	origin := newRepository(t)
	name := func(w worktree) string {
		ws, err := Find(w.top, true)
		if err != nil {
			t.Fatal(err)
		}
		name, err := ws.Name(t.Context())
		if err != nil {
			return err.Error()
		}
		return name
	}
	clone := func(flags ...string) worktree {
		w := worktree{t, t.TempDir()}
		origin.git(append([]string{"clone", "file://" + filepath.ToSlash(origin.top), w.top}, flags...)...)
		return w
	}
	want := func(what string, w worktree, want string) {
		t.Helper()
		if got := name(w); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", what, got, want)
		}
	}
	want("outside git", worktree{t, t.TempDir()}, "not a git repository")
	want("before the first commit", origin, "no commit yet")

	origin.git("commit", "--allow-empty", "-m", "first\n\nparent of all")
	first := origin.git("rev-parse", "HEAD")
	want("a shallow clone that has the first commit", clone("--depth=1"), first)

	origin.git("checkout", "--orphan", "pages")
	origin.git("commit", "--allow-empty", "-m", "another root")
	origin.git("checkout", "main")
	origin.git("merge", "--allow-unrelated-histories", "-m", "merge", "pages")
	want("after another history was merged in", origin, first)
	want("on a branch with a root of its own", clone("--branch=pages"), first)

	shallow := clone("--depth=1")
	want("a shallow clone", shallow, "shallow")
	shallow.git("fetch", "--unshallow")
	want("once it is deepened", shallow, first)
	want("with a name in its settings", clone("--depth=1").write(SettingsName+`=workspace = "our app"`), "our app")

	t.Setenv("PATH", "")
	want("asked again, with no git to run", origin, first)
}
