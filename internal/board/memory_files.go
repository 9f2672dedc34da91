package board

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"castellan/internal/fault"
	"castellan/internal/ipc"
	"castellan/internal/store"
)

// maxCitedFile keeps hashing, which a search waits for, short.
const maxCitedFile = 64 << 20

// cite records what each file holds now, and returns those that do not exist.
func (b *Board) cite(files []store.Citation) (missing []string, err error) {
	for i, c := range files {
		if files[i].SHA256, err = b.hash(c.Path); err != nil {
			return nil, fault.Invalid("files: %s: %v", c.Path, err).WithHint("Cite only files. A folder can be the note's zone.")
		}
		if files[i].SHA256 == "" {
			missing = append(missing, c.Path)
		}
	}
	return missing, nil
}

// changed returns the files that, in this checkout, no longer hold what was cited.
func (b *Board) changed(files []store.Citation) (paths []string) {
	for _, c := range files {
		if hash, err := b.hash(c.Path); err != nil || hash != c.SHA256 {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// hash returns the SHA-256 of a file in the checkout, or nothing if there is no such file.
func (b *Board) hash(zone string) (string, error) {
	if b.ws == nil {
		return "", nil
	}
	path := filepath.Join(b.ws.Checkout, zone)
	cache, _ := b.hashes.LoadOrStore(zone, new(ipc.Cache[string]))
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
