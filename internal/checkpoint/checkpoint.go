// Package checkpoint keeps a checkout's files as they were before a run and as the run
// left them, so that its changes can be shown, undone and made again.
//
// A checkpoint is a private folder, with a list of files and copies of their contents. It has no
// ref and adds no object to the repository, so no push can send it. A file that git already
// has is copied only once it changes, and a finished checkpoint keeps only the files that did.
package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"castellan/internal/ipc"
)

// A Checkpoint is one run's saved files. Its methods are safe for concurrent use.
type Checkpoint struct {
	dir string

	mu       sync.Mutex
	state    state
	room     int64 // bytes that may still be copied
	stopBeat func()
}

// state is what a checkpoint's folder says in stateFile.
type state struct {
	Top     name             `json:"top"`
	Changes map[name]*change `json:"changes"`
	// Pending is set while it holds work that was made elsewhere, and has never been in the checkout.
	Pending bool `json:"pending,omitzero"`
	// Staged has the blob of each file that was staged and then edited again. Once finished, it has those that are no longer staged.
	Staged map[name]string `json:"staged,omitzero"`

	// The rest is dropped when the checkpoint is finished.
	Taken   time.Time        `json:"taken,omitzero"`
	Working bool             `json:"working,omitzero"` // a worker may be changing files
	Repos   map[name]name    `json:"repos,omitzero"`   // the top, as "", and each repository inside it, to git's folder
	Seen    map[name]version `json:"seen,omitzero"`    // every file, as it was at the last look
}

const (
	stateFile = "state.json"
	// beatFile exists until the checkpoint is finished. Its time is when a worker was last known to run.
	beatFile = "beat"
)

// A name is a path, which need not be UTF-8. Those of files are from the top, with slashes.
type name string

func (n name) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(n))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (n *name) UnmarshalText(text []byte) error {
	s, err := strconv.Unquote(`"` + string(text) + `"`)
	*n = name(s)
	return err
}

// within reports whether n is folder, or lies inside it. All lie within "" and ".".
func (n name) within(folder name) bool {
	return folder == "" || folder == "." || n == folder || strings.HasPrefix(string(n), string(folder)+"/")
}

type change struct {
	Before  version `json:"before,omitzero"`
	After   version `json:"after,omitzero"`
	Foreign bool    `json:"foreign,omitzero"` // no worker made it
	Mixed   bool    `json:"mixed,omitzero"`   // it includes an edit that no worker made
	Out     bool    `json:"out,omitzero"`     // it has been undone, or never applied
}

// A Change is one file that differs from how it was before the run.
type Change struct {
	Path    string `json:"path"`
	Status  string `json:"status"` // "added", "modified" or "deleted"
	Ignored bool   `json:"ignored,omitzero"`
	Lost    bool   `json:"lost,omitzero"` // what it held before was not saved
}

func (c *change) describe(path name) Change {
	d := Change{Path: string(path), Status: "modified", Ignored: c.Before.Ignored, Lost: !c.Before.kept()}
	if !c.Before.exists() {
		d.Status = "added"
	} else if !c.After.exists() {
		d.Status = "deleted"
	}
	if c.Before.Mode.IsDir() || c.After.Mode.IsDir() {
		d.Path += "/"
	}
	return d
}

// Changes returns what the run had changed at the last look, by path.
func (c *Checkpoint) Changes() []Change { return c.changes(false) }

// Foreign returns what changed during the run, though no worker changed it.
func (c *Checkpoint) Foreign() []Change { return c.changes(true) }

func (c *Checkpoint) changes(foreign bool) (list []Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(c.state.Changes)) {
		if change := c.state.Changes[path]; change.Foreign == foreign {
			list = append(list, change.describe(path))
		}
	}
	return list
}

// Unstaged returns the blobs, by path, that only the index had before the run, and that it has lost. The checkpoint must be finished.
func (c *Checkpoint) Unstaged() map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	blobs := map[string]string{}
	for file, blob := range c.state.Staged {
		blobs[string(file)] = blob
	}
	return blobs
}

// CopyBefore writes a changed file, as it was before the run, at another path.
func (c *Checkpoint) CopyBefore(path, to string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	change := c.state.Changes[name(path)]
	if change == nil || change.Before.Sum == "" {
		return fmt.Errorf("%s was not saved", path)
	}
	return c.write(change.Before, to)
}

// Top returns the checkout that the checkpoint is of.
func (c *Checkpoint) Top() string { return string(c.state.Top) }

func create(dir, top string) (*Checkpoint, error) {
	c := &Checkpoint{dir: dir, room: MaxTotal, state: state{Top: name(top), Changes: map[name]*change{}}}
	return c, os.MkdirAll(c.contents(), 0o700)
}

// Open returns the checkpoint of a run that is over, for this process alone until it calls done.
// If the run was killed, it is finished first. With no checkpoint, the error is fs.ErrNotExist.
func Open(ctx context.Context, dir string) (c *Checkpoint, done func(), err error) {
	if done, err = ipc.Lock(ctx, filepath.Join(dir, "lock")); err != nil {
		return nil, nil, err
	}
	c = &Checkpoint{dir: dir, room: MaxTotal}
	if err = c.load(); err == nil && c.state.Seen != nil {
		err = c.finishKilled(ctx)
	}
	if err != nil {
		done()
		return nil, nil, err
	}
	return c, done, nil
}

// Unfinished reports whether a checkpoint's run is live, or was killed.
func Unfinished(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, beatFile))
	return err == nil
}

// Pending reports whether a checkpoint holds work that has never been in the checkout, or a file's content
// that was undone, which may have an edit of the user's in it. One that cannot be read is taken to.
func Pending(dir string) bool {
	c := &Checkpoint{dir: dir}
	err := c.load()
	for _, change := range c.state.Changes {
		if change.Out && change.After.exists() {
			return true
		}
	}
	return c.state.Pending || err != nil && !errors.Is(err, fs.ErrNotExist)
}

func (c *Checkpoint) load() error {
	path := filepath.Join(c.dir, stateFile)
	data, err := ipc.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &c.state); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (c *Checkpoint) save() error {
	file, err := os.CreateTemp(c.dir, "state-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(json.MarshalWrite(file, &c.state), file.Close()); err != nil {
		return err
	}
	return ipc.Rename(file.Name(), filepath.Join(c.dir, stateFile))
}
