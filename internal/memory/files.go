package memory

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"castellan/internal/board"
	"castellan/internal/fault"
	"castellan/internal/ipc"
	"castellan/internal/store"
	"castellan/internal/workspace"
)

const (
	// maxCitedFile keeps hashing, which a search waits for, short.
	maxCitedFile = 64 << 20
	// maxHashedInHook spares a hook's deadline, and the writers that wait for it. A larger file is judged by its time.
	maxHashedInHook = 1 << 20
)

// hashes spares reading a file again while it is unchanged. It holds an *ipc.Cache[string] for each path.
var hashes sync.Map

// cite records what each file holds now, and returns those that do not exist.
func cite(ws *workspace.Workspace, files []store.Citation) (missing []string, err error) {
	for i, c := range files {
		if files[i].SHA256, err = hash(ws, c.Path); err != nil {
			return nil, fault.Invalid("files: %s: %v", c.Path, err).WithHint("Cite only files. A folder can be the note's zone.")
		}
		if files[i].SHA256 == "" {
			missing = append(missing, c.Path)
		}
	}
	return missing, nil
}

// changed returns the files that, in this checkout, no longer hold what was cited.
func changed(s board.Session, n store.Note) (paths []string) {
	for _, c := range n.Files {
		if differs(s, c, n.At) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

func differs(s board.Session, c store.Citation, cited time.Time) bool {
	if s.Source == board.SourceHook {
		path := filepath.Join(s.Workspace.Checkout, c.Path)
		if info, err := os.Stat(path); err == nil && info.Size() > maxHashedInHook {
			replaced, _ := workspace.ChangeTime(path) // a file that is moved in or unpacked has an old time
			return c.SHA256 == "" || info.ModTime().After(cited) || replaced.After(cited)
		}
	}
	sum, err := hash(s.Workspace, c.Path)
	return err != nil || sum != c.SHA256
}

// hash returns the SHA-256 of a file in the checkout, or nothing if there is no such file.
func hash(ws *workspace.Workspace, zone string) (string, error) {
	if ws == nil {
		return "", nil
	}
	path := filepath.Join(ws.Checkout, zone)
	cache, _ := hashes.LoadOrStore(path, new(ipc.Cache[string]))
	return cache.(*ipc.Cache[string]).Get(path, func() (string, error) { return hashFile(path) })
}

func hashFile(path string) (string, error) {
	switch info, err := os.Stat(path); {
	case os.IsNotExist(err) || errors.Is(err, syscall.ENOTDIR):
		return "", nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular(): // opening a pipe would block
		return "", errors.New("expected a regular file")
	case info.Size() > maxCitedFile:
		return "", fmt.Errorf("expected at most %d MiB", maxCitedFile>>20)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return hex.EncodeToString(sum.Sum(nil)), err
}
