package git

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"castellan/internal/git/gittest"
)

func TestAWorktreeThatIsBeingAddedIsWaitedFor(t *testing.T) {
	main := gittest.New(t).Commit("a=0")
	main.Add("other")
	commondir := filepath.Join(main.Top, ".git", "worktrees", "other", "commondir")
	if err := os.Truncate(commondir, 0); err != nil {
		t.Fatal(err)
	}
	g := Repo{Dir: main.Top}
	if _, err := g.runOnce(t.Context(), "", []string{"worktree", "list"}); !metHalfMadeWorktree(err) {
		t.Fatalf("git answered %v", err)
	}
	time.AfterFunc(20*time.Millisecond, func() { _ = os.WriteFile(commondir, []byte("../..\n"), 0o600) }) // as git goes on to do
	if heads, err := g.Heads(t.Context()); err != nil || len(heads) != 2 {
		t.Errorf("got %v and %v", heads, err)
	}
}
