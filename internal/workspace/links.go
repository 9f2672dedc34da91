package workspace

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"castellan/field"
)

// linksLife is how long what was learned of a path is trusted. Links seldom change, and every deposit asks.
const linksLife = time.Second

// links follows the symbolic links that stay within a checkout, so that a
// file has one zone though CLAUDE.md may be a link to AGENTS.md.
type links struct {
	mu      sync.Mutex
	began   time.Time
	targets map[string]string // "" for a path that does not exist
}

func (l *links) follow(checkout, zone string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.began) > linksLife {
		l.began, l.targets = time.Now(), map[string]string{}
	}
	for end := 0; end < len(zone); {
		if next := strings.IndexByte(zone[end+1:], '/'); next < 0 {
			end = len(zone)
		} else {
			end += 1 + next
		}
		target, known := l.targets[zone[:end]]
		if !known {
			target = targetOf(checkout, zone[:end])
			l.targets[zone[:end]] = target
		}
		if target == "" {
			break
		} else if target != zone[:end] {
			zone, end = path.Join(target, zone[end:]), len(target)
			if target == field.Top {
				end = 0
			}
		}
	}
	return zone
}

// targetOf returns the zone that a zone's last part leads to.
func targetOf(checkout, zone string) string {
	info, err := os.Lstat(filepath.Join(checkout, zone))
	if err != nil {
		return ""
	} else if info.Mode()&fs.ModeSymlink == 0 {
		return zone
	}
	rel, _ := filepath.Rel(checkout, realPath(checkout, zone))
	if target, err := field.Clean(rel); err == nil {
		return target
	}
	return zone // it leads out of the checkout, or nowhere
}
