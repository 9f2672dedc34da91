package episode

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"castellan/internal/fault"
	"castellan/internal/host"
	"castellan/internal/ipc"
	"castellan/internal/live"
	"castellan/internal/workspace"
)

func recordsDir(ws *workspace.Workspace) string { return filepath.Join(ws.StateDir, "episodes") }

// Path returns where the record of a run is kept.
func Path(ws *workspace.Workspace, id string) string {
	return filepath.Join(recordsDir(ws), id+".json")
}

// IsLive reports whether the run with this id is going on.
func IsLive(ws *workspace.Workspace, id string) bool {
	return (&live.Finder{Workspace: ws}).Find(id) != nil
}

// Load returns the record of a run: as it ended or, if it is live or was killed, as it was last saved.
func Load(ws *workspace.Workspace, id string) (r Record, err error) {
	if err := live.CheckID(id); err != nil {
		return r, fault.As(err, fault.InvalidArguments)
	}
	run := (&live.Finder{Workspace: ws}).Find(id)
	if r, err = read[Record](ws, id); err != nil || r.Status != Live {
		return r, err
	}
	var snapshot live.Snapshot
	if run == nil {
		r.died()
	} else {
		snapshot, _ = run.Snapshot() // it adds only what the agents are doing
	}
	for i := range r.Wakes {
		w := &r.Wakes[i]
		if w.Outcome != running {
			continue
		}
		if w.Log = filepath.Join(LogDir(ws, id), wakeLog(w.N)); run == nil {
			w.Outcome, w.Detail = stopped, "the run was killed"
		}
		if at := slices.IndexFunc(snapshot.Running, func(now live.Running) bool { return now.Agent == w.Agent }); at >= 0 {
			w.Doing = snapshot.Running[at].Doing
		}
	}
	return r, nil
}

func (h *Heading) died() {
	h.Status, h.Reason = Killed, "it was killed, or could not write how it ended"
}

func read[T any](ws *workspace.Workspace, id string) (v T, err error) {
	file, err := ipc.OpenFile(Path(ws, id), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return v, fault.New(fault.NotFound, "no run has the id %q", id).WithHint("`castellan episodes` lists them.")
	} else if err != nil {
		return v, err
	}
	defer file.Close()
	if err := json.UnmarshalRead(file, &v, jsontext.AllowInvalidUTF8(true)); err != nil {
		return v, fmt.Errorf("%s: %w", Path(ws, id), err)
	}
	return v, nil
}

// A Listed is a run in a list.
type Listed struct {
	Heading
	Wakes int `json:"wakes"`
}

// List returns the live runs and then the others, newest first. A record that cannot be read is listed as such.
func List(ws *workspace.Workspace) (runs []Listed, _ error) {
	for _, r := range (&live.Finder{Workspace: ws}).Live() {
		s, _ := r.Snapshot() // without one, it is listed by its id alone
		runs = append(runs, Listed{Heading{GoalID: r.ID, Goal: s.Goal, Status: Live, Started: s.Started}, s.WakeStats.Wakes})
		runs[len(runs)-1].Usage = host.Usage{Cost: s.WakeStats.Cost, Partial: s.WakeStats.CostPartial}
	}
	alive := len(runs)
	entries, err := os.ReadDir(recordsDir(ws))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), ".json")
		if !ok || slices.ContainsFunc(runs[:alive], func(r Listed) bool { return r.GoalID == id }) {
			continue
		}
		r, err := read[struct {
			Heading
			Wakes []struct{} `json:"wakes"`
		}](ws, id)
		if err != nil {
			r.Heading = Heading{GoalID: id, Status: "unreadable", Reason: err.Error()}
		} else if r.Status == Live {
			r.died()
		}
		runs = append(runs, Listed{r.Heading, len(r.Wakes)})
	}
	slices.SortFunc(runs[alive:], func(a, b Listed) int { return b.Started.Compare(a.Started) })
	return runs, nil
}

// parts returns the paths that hold what is kept of a run, besides its record.
func parts(ws *workspace.Workspace, id string) []string {
	return []string{LogDir(ws, id), checkpointDir(ws, id)}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// setAside gives all that is kept of a run the first free id of the form ID.N, and returns that. With no such run it returns "".
func setAside(ws *workspace.Workspace, id string) (to string, _ error) {
	taken := func(id string) bool { return slices.ContainsFunc(append(parts(ws, id), Path(ws, id)), exists) }
	if !taken(id) {
		return "", nil
	}
	for n := 1; to == "" || taken(to) || IsLive(ws, to); n++ {
		to = fmt.Sprintf("%.70s.%d", id, n) // which leaves room within an id's length
	}
	for i, from := range parts(ws, id) {
		if err := os.Rename(from, parts(ws, to)[i]); err != nil && exists(from) {
			return "", err
		}
	}
	if !exists(Path(ws, id)) {
		return to, nil
	}
	return to, renameRecord(ws, id, to)
}
