package gateway

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2/maybe"

	"castellan/internal/gateway/client"
)

// A cache file is one line for the listing, and then one for each tool's
// definition, which is the bulk of it and is read back without being parsed.

var (
	listQuota    = quota{files: 500, bytes: 256 << 20, age: 7 * 24 * time.Hour}
	derivedQuota = quota{files: 50, bytes: 64 << 20, age: 7 * 24 * time.Hour}
)

// DefaultCacheDir returns Castellan's folder in the user's cache, or "" if there is none.
func DefaultCacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "castellan")
}

func (g *Gateway) cachePath(names ...string) string {
	if g.options.CacheDir == "" {
		return ""
	}
	return filepath.Join(g.options.CacheDir, filepath.Join(names...))
}

// cacheFile differs by what the client can answer, since a server's tools may.
func (s *server) cacheFile() string {
	return s.gateway.cachePath("tools", s.key+"-"+s.declares().Key()+".jsonl")
}

// removeCache deletes the server's lists for every kind of client.
func (s *server) removeCache() {
	dir := s.gateway.cachePath("tools")
	entries, _ := os.ReadDir(dir) // there may be none
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), s.key) {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // another process may have done so
		}
	}
}

// readCache returns nil for a file that is missing or damaged.
func (s *server) readCache() *listing {
	data, _ := os.ReadFile(s.cacheFile())
	lines := bytes.Split(data, []byte("\n"))
	var l listing
	if json.Unmarshal(lines[0], &l, client.Lenient()) != nil || len(lines) != len(l.Tools)+2 {
		return nil
	}
	for i := range l.Tools {
		l.Tools[i].define(lines[i+1])
	}
	nameTools(s.Name, l.Tools)
	return &l
}

// writeCache keeps l for other processes. Without it they are only slower, so it reports nothing.
func (s *server) writeCache(l *listing) {
	path := s.cacheFile()
	data, err := json.Marshal(l, client.Lenient())
	data = append(data, '\n')
	for _, t := range l.Tools {
		data = append(append(data, t.Definition...), '\n')
	}
	if path == "" || err != nil || s.Launch.Leaks(data) || listQuota.write(path, data) != nil {
		return
	}
	if info, err := os.Stat(path); err == nil {
		s.cached = info.ModTime()
	}
}

// Derived returns what any process of this version has worked out from these texts
// of the servers', if anything, and a way to keep that for others.
func (g *Gateway) Derived(texts []string) (kept []byte, keep func([]byte)) {
	sum := sha256.New()
	w := bufio.NewWriter(sum)
	for _, s := range texts {
		_, _ = w.WriteString(s) // a hash takes any write
		_ = w.WriteByte(0)
	}
	_, _ = w.WriteString(g.options.Version)
	_ = w.Flush()
	path := g.cachePath("derived", hex.EncodeToString(sum.Sum(nil)[:16]))
	kept, _ = os.ReadFile(path)
	return kept, func(data []byte) {
		source := []byte(strings.Join(texts, "\n"))
		if path != "" && !slices.ContainsFunc(g.current(), func(s *server) bool { return s.Launch.Leaks(source) }) {
			_ = derivedQuota.write(path, data) // without it, others are only slower
		}
	}
}

// quota bounds a folder of files that can be lost.
type quota struct {
	files int
	bytes int64
	age   time.Duration
}

// write adds a file that only the user can read.
func (q quota) write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	defer q.trim(path)
	return maybe.WriteFile(path, data, 0o600)
}

// trim deletes the oldest files beside one that has just been written, until they are all within the quota.
// It comes after the write, so that the last of several writers sees every file at its full size.
func (q quota) trim(written string) {
	dir, name := filepath.Split(written)
	entries, _ := os.ReadDir(dir)
	var others []os.FileInfo
	var size int64
	for _, entry := range entries {
		switch info, err := entry.Info(); {
		case err != nil: // another process has deleted it
		case info.Name() == name:
			size = info.Size()
		default:
			others = append(others, info)
		}
	}
	slices.SortFunc(others, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, info := range others {
		if size += info.Size(); i+2 > q.files || size > q.bytes || time.Since(info.ModTime()) > q.age {
			_ = os.Remove(filepath.Join(dir, info.Name())) // another process may have done so
		}
	}
}
