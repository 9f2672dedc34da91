package live

import (
	"os"
	"os/exec"
	"testing"

	"castellan/internal/workspace"
)

func TestDeletingTheStateFolderLosesNoEntry(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	must(exec.Command("git", "init", "-q", dir).Run())
	ws, err := workspace.Find(dir, true)
	must(err)
	host, err := Start(t.Context(), ws, Snapshot{GoalID: "r"})
	must(err)
	for range 3 { // the run reads nothing in between
		must(host.Post(t.Context(), func() ([]Entry, error) { return []Entry{{Op: OpDeposit}}, nil }))
		must(os.RemoveAll(ws.StateDir))
	}
	must(host.Publish(Snapshot{}))
	_, err = os.Stat(host.shownQueue())
	must(err)
	if entries, err := host.End(t.Context()); err != nil || len(entries) != 3 {
		t.Errorf("got %d entries: %v", len(entries), err)
	}
}
