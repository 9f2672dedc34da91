package checkpoint

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"castellan/internal/git"
	"castellan/internal/workspace"
)

// What is copied of one file, and of all of a checkpoint's files. Those past either are named, and not saved.
const (
	MaxFile  = git.MaxUntracked
	MaxTotal = 512 << 20
	anySize  = math.MaxInt64 - 1
)

// timeGrain is the coarsest clock of a file system. Two writes within it may leave the same time.
const timeGrain = 2 * time.Second

// A version is a file at one moment. The zero version is that of a missing file.
type version struct {
	// Mode is that of a file or a link, or of a folder whose files are not looked at.
	Mode    fs.FileMode `json:"mode,omitzero"`
	Sum     string      `json:"sum,omitzero"`  // names the copy of its content, if there is one
	Blob    string      `json:"blob,omitzero"` // its content in git, for one that was not read
	Size    int64       `json:"size,omitzero"`
	Time    int64       `json:"time,omitzero"`  // when it last changed, in nanoseconds
	Fresh   bool        `json:"fresh,omitzero"` // it was read too soon after Time for that to show the next change
	Ignored bool        `json:"ignored,omitzero"`
}

func (v version) exists() bool { return v != version{} }

// kept reports whether the version can be brought back.
func (v version) kept() bool { return !v.exists() || v.Sum != "" }

// kind is as much of the mode as git would track.
func (v version) kind() fs.FileMode {
	if v.Mode.IsRegular() {
		return v.Mode & 0o100
	}
	return v.Mode.Type()
}

func (v version) same(w version) bool {
	switch {
	case !v.exists() || !w.exists() || v.kind() != w.kind():
		return v == w
	case v.Sum != "" && w.Sum != "":
		return v.Sum == w.Sum
	}
	return v.Mode.IsDir() || v.Time != 0 && v.Time == w.Time && v.Size == w.Size
}

func (c *Checkpoint) contents() string { return filepath.Join(c.dir, "contents") }

func (c *Checkpoint) content(v version) string { return filepath.Join(c.contents(), v.Sum) }

func (c *Checkpoint) abs(file name) string {
	return filepath.Join(c.Top(), filepath.FromSlash(string(file)))
}

// obstacle returns the file or link that stands where one of a path's folders should, or "".
func (c *Checkpoint) obstacle(file name) name {
	for dir := path.Dir(string(file)); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(c.abs(name(dir))); err == nil && !info.IsDir() {
			return name(dir)
		}
	}
	return ""
}

// stat returns the version of a file in the checkout, without reading it. A path through a link names no file of the checkout.
func (c *Checkpoint) stat(file name) version {
	if v := stat(c.abs(file)); v.exists() && c.obstacle(file) == "" {
		return v
	}
	return version{}
}

func stat(path string) version {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink {
		return version{}
	}
	at, err := workspace.ChangeTime(path)
	if err != nil {
		at = info.ModTime()
	}
	return version{Mode: info.Mode(), Size: info.Size(), Time: at.UnixNano(), Fresh: time.Since(at) < timeGrain}
}

// keep copies the content of a version, which is at path, if it is within the limit.
// A file that cannot be read is left unsaved. The error is that of writing the copy.
func (c *Checkpoint) keep(v version, path string, limit int64) (version, error) {
	if !v.exists() || v.Size > limit {
		return v, nil
	}
	var from io.Reader
	if target, err := os.Readlink(path); err == nil {
		from = strings.NewReader(target)
	} else if file, err := os.Open(path); err == nil {
		defer file.Close()
		from = file
	} else {
		return v, nil
	}
	return c.store(v, from, limit)
}

func (c *Checkpoint) store(v version, from io.Reader, limit int64) (version, error) {
	copied, err := os.CreateTemp(c.contents(), "new-")
	if err != nil {
		return v, err
	}
	defer os.Remove(copied.Name())
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(copied, sum), io.LimitReader(from, limit+1))
	if err := cmp.Or(err, copied.Close()); err != nil || size > limit {
		return v, err
	}
	v.Sum, v.Size = hex.EncodeToString(sum.Sum(nil)), size
	if _, err := os.Stat(c.content(v)); err == nil {
		return v, nil
	}
	c.room -= size
	return v, os.Rename(copied.Name(), c.content(v))
}

// write puts a saved version at a path, whole or not at all.
func (c *Checkpoint) write(v version, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	from, err := os.Open(c.content(v))
	if err != nil {
		return err
	}
	defer from.Close()
	file, err := os.CreateTemp(filepath.Dir(to), ".castellan-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if v.Mode.IsRegular() {
		_, err = io.Copy(file, from)
		err = cmp.Or(err, file.Chmod(v.Mode.Perm()), file.Close())
	} else {
		var target []byte
		target, err = io.ReadAll(from)
		err = cmp.Or(err, file.Close(), os.Remove(file.Name()), os.Symlink(string(target), file.Name()))
	}
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), to)
}

// sweep removes the copies that no change needs.
func (c *Checkpoint) sweep() error {
	needed := map[string]bool{}
	for _, change := range c.state.Changes {
		needed[change.Before.Sum], needed[change.After.Sum] = true, true
	}
	entries, err := os.ReadDir(c.contents())
	for _, entry := range entries {
		if !needed[entry.Name()] {
			err = cmp.Or(err, os.Remove(filepath.Join(c.contents(), entry.Name())))
		}
	}
	return err
}
