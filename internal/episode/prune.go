package episode

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"castellan/internal/board"
	"castellan/internal/checkpoint"
	"castellan/internal/live"
	"castellan/internal/presence"
	"castellan/internal/workspace"
)

// What each run leaves of the runs before it.
const (
	keptRuns = 100
	keptFor  = 30 * 24 * time.Hour
)

// A Retention says which runs are old. A live run never is.
type Retention struct {
	OlderThan time.Duration
	// Unapplied takes in the runs whose work has been undone, or has never been in the checkout.
	Unapplied bool
}

// OldRuns returns the runs that may be removed, and those that are spared for their unapplied work.
func OldRuns(ws *workspace.Workspace, r Retention) (old, spared []string) {
	ended := endedRuns(ws)
	newestFirst := slices.SortedFunc(maps.Keys(ended), func(a, b string) int { return ended[b].Compare(ended[a]) })
	for i, id := range newestFirst {
		switch {
		case i < keptRuns && time.Since(ended[id]) < r.OlderThan:
		case !r.Unapplied && checkpoint.Pending(checkpointDir(ws, id)):
			spared = append(spared, id)
		default:
			old = append(old, id)
		}
	}
	return old, spared
}

// endedRuns returns each run that is not live and of which anything is kept, with when that was last written.
func endedRuns(ws *workspace.Workspace) map[string]time.Time {
	runs := map[string]time.Time{}
	for _, dir := range []string{recordsDir(ws), checkpointsDir(ws)} {
		entries, _ := os.ReadDir(dir) // there may be none
		for _, entry := range entries {
			id := entry.Name()
			if ending := filepath.Ext(id); dir == recordsDir(ws) {
				if !slices.Contains([]string{".json", ".logs", ".reserve", ".new"}, ending) {
					continue
				}
				id = strings.TrimSuffix(id, ending)
			}
			if info, err := entry.Info(); err == nil && live.CheckID(id) == nil && info.ModTime().After(runs[id]) {
				runs[id] = info.ModTime()
			}
		}
	}
	for _, r := range (&live.Finder{Workspace: ws}).Live() {
		delete(runs, r.ID)
	}
	return runs
}

// Remove deletes all that is kept of a run.
func Remove(ws *workspace.Workspace, id string) (err error) {
	for _, path := range append(parts(ws, id), reservePath(ws, id), draftPath(ws, id), Path(ws, id)) {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}

// tidy removes old runs, and finishes the checkpoints of killed ones before this
// run's changes can be taken for theirs. It also forgets their workers. What fails here is tried again by the next run.
func (e *Engine) tidy(ctx context.Context) {
	killed, _ := board.Get(ctx, e.Tools.Read, func(tx *board.Tx) ([]string, error) { return presence.KilledWorkers(tx), nil })
	for _, agent := range killed {
		_ = e.Tools.As(agent).Write(ctx, func(tx *board.Tx) error {
			presence.Leave(tx)
			return nil
		})
	}
	old, _ := OldRuns(e.ws, Retention{OlderThan: keptFor})
	for _, id := range old {
		_ = Remove(e.ws, id)
	}
	entries, _ := os.ReadDir(checkpointsDir(e.ws))
	for _, entry := range entries {
		if dir := checkpointDir(e.ws, entry.Name()); checkpoint.Unfinished(dir) && !IsLive(e.ws, entry.Name()) {
			if _, done, err := checkpoint.Open(ctx, dir); err == nil {
				done()
			}
		}
	}
}
