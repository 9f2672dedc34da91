package episode

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"castellan/internal/checkpoint"
	"castellan/internal/culprit"
)

// The limits on savedTests. A test past the first two is watched, but cannot be put back.
const (
	maxSavedTest  = 1 << 20
	maxSavedTests = 64 << 20
	maxWalked     = 200_000
)

// dependencyFolders are what a project would have git ignore, if it had git.
var dependencyFolders = []string{"node_modules", ".venv", "venv", ".tox", "site-packages"}

// savedTests are a folder's tests, by path. They stand in for the checkpoint outside git.
type savedTests map[string]savedTest

type savedTest struct {
	sum  string
	data *bytes.Buffer // nil if it was not saved
	mode fs.FileMode
}

// readTests saves as many of the tests as fit in room bytes, and takes the sum of all.
func readTests(dir string, room int64) (savedTests, error) {
	tests, walked := savedTests{}, 0
	return tests, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch walked++; {
		case walked > maxWalked:
			return fmt.Errorf("outside git, a folder may have %d files", maxWalked)
		case err != nil: // what cannot be read is no part of the check
		case entry.IsDir() && (slices.Contains(dependencyFolders, entry.Name()) || slices.Contains(buildOutputs, entry.Name())):
			return fs.SkipDir
		case entry.Type().IsRegular() && culprit.IsTest(name):
			if test, err := readTest(filepath.Join(dir, name), min(room, maxSavedTest)); err == nil {
				if tests[name] = test; test.data != nil {
					room -= int64(test.data.Len())
				}
			}
		}
		return nil
	})
}

func readTest(path string, limit int64) (test savedTest, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return test, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return test, err
	}
	sum := sha256.New()
	to := io.Writer(sum)
	if info.Size() <= limit {
		test.data = bytes.NewBuffer(make([]byte, 0, info.Size()))
		to = io.MultiWriter(sum, test.data)
	}
	_, err = io.Copy(to, file)
	test.sum, test.mode = string(sum.Sum(nil)), info.Mode().Perm()
	return test, err
}

// siteOutsideGit saves a folder's tests as they are now.
func siteOutsideGit(dir string) *checkSite {
	before, unsaved := readTests(dir, maxSavedTests)
	return &checkSite{
		dir: dir,
		changes: func(context.Context) (changes []checkpoint.Change, _ error) {
			now, err := readTests(dir, 0)
			for _, name := range slices.Sorted(maps.Keys(before)) {
				if test, kept := now[name]; !kept {
					changes = append(changes, checkpoint.Change{Path: name, Status: "deleted"})
				} else if test.sum != before[name].sum {
					changes = append(changes, checkpoint.Change{Path: name, Status: "modified"})
				}
				delete(now, name)
			}
			for name := range now {
				changes = append(changes, checkpoint.Change{Path: name, Status: "added"})
			}
			return changes, cmp.Or(unsaved, err)
		},
		copyBefore: func(_ context.Context, file, folder string) error {
			if before[file].data == nil {
				return fmt.Errorf("%s was too large to save", file)
			}
			return os.WriteFile(filepath.Join(folder, file), before[file].data.Bytes(), before[file].mode)
		},
	}
}
