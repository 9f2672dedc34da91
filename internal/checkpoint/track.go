package checkpoint

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"castellan/internal/git"
)

// beat is how often a checkpoint notes that workers are still running.
const beat = 250 * time.Millisecond

// Take saves a checkout's files in dir, and returns those that it could not. It leaves the
// repository and the files alone. What changes from now until Rest is taken for the run's doing.
func Take(ctx context.Context, dir, top string) (c *Checkpoint, unsaved []string, err error) {
	defer func() {
		if err != nil {
			os.RemoveAll(dir)
		}
	}()
	if c, err = create(dir, top); err != nil {
		return nil, nil, err
	}
	c.state.Taken, c.state.Repos, c.state.Seen = time.Now(), map[name]name{}, map[name]version{}
	var found toRead
	if err := c.enter(ctx, "", &found); err != nil {
		return nil, nil, err
	}
	slices.Sort(found.files)
	for i, file := range append(found.files, found.ignored...) { // ignored files last, in case the room runs out
		v, err := c.keep(c.stat(file), c.abs(file), min(MaxFile, c.room))
		if err != nil {
			return nil, nil, err
		} else if !v.exists() {
			continue
		}
		v.Ignored = i >= len(found.files)
		if c.state.Seen[file] = v; !v.kept() {
			unsaved = append(unsaved, string(file))
		}
	}
	c.room = MaxTotal // what the run writes has room of its own
	if err := cmp.Or(os.WriteFile(filepath.Join(dir, beatFile), nil, 0o600), c.setWorking(true)); err != nil {
		c.stopBeat()
		return nil, nil, err
	}
	return c, unsaved, nil
}

// toRead is the files whose contents git does not have.
type toRead struct{ files, ignored []name }

// enter takes in a repository, and those inside it.
func (c *Checkpoint) enter(ctx context.Context, folder name, found *toRead) error {
	l, err := c.list(ctx, folder, true)
	if err != nil {
		return err
	}
	gitDir, err := git.Repo{Dir: c.abs(folder)}.GitDir(ctx)
	if err != nil {
		return err
	}
	if c.state.Repos[folder] = name(gitDir); folder == "" {
		c.state.Staged = l.staged
	}
	for file, v := range l.files {
		if v.exists() {
			c.state.Seen[file] = v
		} else {
			found.files = append(found.files, file)
		}
	}
	for _, entry := range l.ignored {
		if inner, isFolder := strings.CutSuffix(string(entry), "/"); !isFolder {
			found.ignored = append(found.ignored, entry)
		} else if files, ok := c.ignoredFiles(name(inner)); ok {
			found.ignored = append(found.ignored, files...)
		} else {
			c.state.Seen[name(inner)] = version{Mode: fs.ModeDir, Ignored: true}
		}
	}
	for _, inner := range l.nested {
		dotGit := inner + "/.git"
		switch {
		case !c.isOwnRepository(inner):
		case c.enter(ctx, inner, found) != nil: // git cannot read it, so only its loss can be seen
			c.state.Seen[inner] = version{Mode: fs.ModeDir}
		case c.stat(dotGit).exists(): // a submodule's link to its repository
			found.files = append(found.files, dotGit)
		default:
			c.state.Seen[dotGit] = version{Mode: fs.ModeDir}
		}
	}
	return ctx.Err()
}

// Work says that a worker is about to start. What has changed since Rest is not the run's doing.
func (c *Checkpoint) Work(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Working {
		return nil
	}
	return cmp.Or(c.look(ctx), c.setWorking(true))
}

// Update takes in what has changed, while workers go on.
func (c *Checkpoint) Update(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.look(ctx), c.save())
}

// Rest takes in what has changed, and says that the last worker has exited.
func (c *Checkpoint) Rest(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.look(ctx); err != nil {
		return err // so that the next look still counts these changes as the run's
	}
	return c.setWorking(false)
}

func (c *Checkpoint) setWorking(working bool) error {
	if c.state.Working = working; !working {
		c.stopBeat()
		return c.save()
	}
	ctx, stop := context.WithCancel(context.Background())
	c.stopBeat = stop
	go func() {
		for ctx.Err() == nil {
			_ = os.Chtimes(filepath.Join(c.dir, beatFile), time.Time{}, time.Now()) // without it, a killed run's undo leaves more alone
			time.Sleep(beat)
		}
	}()
	return c.save()
}

// Finish takes a last look, and keeps only the files that changed.
// byWorker says whether a worker could have written a file at that time.
func (c *Checkpoint) Finish(ctx context.Context, byWorker func(path string, at time.Time) bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopBeat != nil {
		c.stopBeat()
	}
	if err := c.look(ctx); err != nil {
		return err
	}
	for file, change := range c.state.Changes {
		// A deletion leaves no time, and a file keeps its old one when its folder is moved.
		if at := time.Unix(0, change.After.Time); at.After(c.state.Taken) && !byWorker(string(file), at) {
			change.Foreign = true
		}
	}
	maps.DeleteFunc(c.state.Staged, func(file name, blob string) bool {
		now, _ := git.Repo{Dir: c.Top()}.Resolve(ctx, ":0:"+string(file)) // a file that is not in the index has none
		return now == blob
	})
	c.state = state{Top: c.state.Top, Changes: c.state.Changes, Staged: c.state.Staged}
	if err := c.save(); err != nil {
		return err
	}
	return cmp.Or(c.sweep(), os.RemoveAll(filepath.Join(c.dir, beatFile)))
}

// finishKilled finishes for a run that could not. Its workers ended with it, soon after its last beat.
func (c *Checkpoint) finishKilled(ctx context.Context) error {
	last := c.state.Taken
	if info, err := os.Stat(filepath.Join(c.dir, beatFile)); err == nil {
		last = info.ModTime()
	}
	return c.Finish(ctx, func(_ string, at time.Time) bool { return at.Before(last.Add(2 * beat)) })
}

// look compares the checkout with what was last seen, and records the differences.
func (c *Checkpoint) look(ctx context.Context) error {
	listed, err := c.listAll(ctx)
	if err != nil {
		return err
	}
	now, inGit := map[name]version{}, map[name]map[name]version{}
	for file, entry := range listed {
		seen := c.state.Seen[file]
		if seen.Blob != "" && seen.Blob == entry.Blob && seen.kind() == entry.kind() {
			continue
		}
		v, err := c.read(file, seen, entry)
		if err != nil {
			return err
		} else if v == seen {
			continue
		}
		if now[file] = v; seen.Blob != "" {
			repo := c.repoOf(file)
			if inGit[repo] == nil {
				inGit[repo] = map[name]version{}
			}
			inGit[repo][file] = seen
		}
	}
	before := map[name]version{}
	for repo, versions := range inGit {
		if err := c.fetch(ctx, repo, c.state.Repos[repo], versions); err != nil {
			return err
		}
		maps.Copy(before, versions)
	}
	for file, v := range now {
		was := cmp.Or(before[file], c.state.Seen[file])
		// If git has lost its copy, the file's time still shows whether it has been written.
		if untouched := was.Blob != "" && !was.kept() && v.exists() && v.Time < c.state.Taken.Add(-timeGrain).UnixNano(); !untouched && !v.same(was) {
			c.changed(file, was, v)
		}
		if c.state.Seen[file] = v; !v.exists() {
			delete(c.state.Seen, file)
		}
	}
	return nil
}

// listAll returns every file that is known or new, with its version where git has that.
// New ignored files are left out: they are what builds make.
func (c *Checkpoint) listAll(ctx context.Context) (map[name]version, error) {
	all := make(map[name]version, len(c.state.Seen))
	for file := range c.state.Seen {
		all[file] = version{}
	}
	for folder := range c.state.Repos {
		l, err := c.list(ctx, folder, false)
		if err != nil && (folder == "" || ctx.Err() != nil) { // the files of an inner one that has gone are read one by one
			return nil, err
		}
		for file, v := range l.files {
			if _, known := all[file]; known || !c.inUnreadFolder(file) {
				all[file] = v
			}
		}
		for _, inner := range l.nested {
			if _, known := c.state.Repos[inner]; !known && c.isOwnRepository(inner) && !c.inUnreadFolder(inner) {
				all[inner] = version{Mode: fs.ModeDir}
			}
		}
	}
	return all, nil
}

// inUnreadFolder reports whether a file may have been there all along, and shows now because the rules for ignoring have changed.
func (c *Checkpoint) inUnreadFolder(file name) bool {
	for dir := path.Dir(string(file)); dir != "."; dir = path.Dir(dir) {
		if c.state.Seen[name(dir)].Mode.IsDir() {
			return true
		}
	}
	return false
}

// read returns a file's version now, and copies its content if that may be new.
func (c *Checkpoint) read(file name, seen, listed version) (version, error) {
	if seen.Mode.IsDir() || listed.Mode.IsDir() {
		if entries, _ := os.ReadDir(c.abs(file)); len(entries) > 0 {
			return version{Mode: fs.ModeDir, Ignored: seen.Ignored}, nil
		}
	}
	v := c.stat(file)
	if !v.exists() {
		return v, nil
	}
	if v.Mode == seen.Mode && v.Size == seen.Size && v.Time == seen.Time && (!seen.Fresh || seen.Sum == "") {
		return seen, nil
	}
	v.Ignored = seen.Ignored
	return c.keep(v, c.abs(file), min(MaxFile, max(c.room, seen.Size)))
}

// repoOf returns the innermost repository that has a file.
func (c *Checkpoint) repoOf(file name) (repo name) {
	for folder := range c.state.Repos {
		if file.within(folder) && len(folder) > len(repo) {
			repo = folder
		}
	}
	return repo
}

// changed records one file's move between two looks.
func (c *Checkpoint) changed(file name, from, to version) {
	ours, known := c.state.Working, c.state.Changes[file]
	switch {
	case known == nil:
		known = &change{Before: from, Foreign: !ours}
	case known.Foreign && ours: // undoing the worker's change goes back to the other's, unless that would drop the only copy
		known.Before, known.Foreign = cmp.Or(from, known.Before), false
	case ours:
		known.Mixed = known.Mixed || !from.same(known.After)
	case !known.Foreign:
		return // After stays as the run left it, so undo will find that the file has changed since
	}
	known.After = to
	if c.state.Changes[file] = known; known.Before.same(to) {
		delete(c.state.Changes, file)
	}
}
