//go:build unix

package proc

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// supervisorScript keeps the last list of groups that it was sent. When its
// pipe closes it adds their descendants' groups, where there is a ps to ask,
// and ends them all. A shell costs less than a second copy of this binary, and
// `killall castellan` does not reach it.
const supervisorScript = `# castellan supervisor
trap '' HUP INT QUIT TERM
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
groups="$groups $(ps -A -o pid= -o ppid= -o pgid= -o sess= | awk -v list="$groups" '
	BEGIN { split(list, ids); for (i in ids) ours[ids[i]] }
	{ parent[$1] = $2; group[$1] = $3; session[$1] = $4 }
	END { do { grew = 0
		for (p in group) if (!(p in family) && (group[p] in ours || session[p] in ours || parent[p] in family)) {
			family[p]; grew = 1
			if (group[p] > 1 && !(group[p] in ours)) { ours[group[p]]; print group[p] }
		}
	} while (grew) }')"
signal() { left=; for g in $groups; do kill -s "$1" -- "-$g" && left="$left $g"; done; groups=$left; }
signal TERM
for tenth in 1 2 3 4 5 6 7 8 9 10; do signal CONT; [ -n "$groups" ] || exit 0; sleep 0.1; done
signal KILL`

// supervisor is global because what it reports is the death of this process.
var supervisor watchlist

type watchlist struct {
	mu     sync.Mutex
	groups []int
	pipe   io.WriteCloser
}

func (w *watchlist) ready() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pipe != nil {
		return nil
	}
	return w.send()
}

func (w *watchlist) watch(group int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups = append(w.groups, group)
	err := w.send()
	if err != nil {
		w.groups = w.groups[:len(w.groups)-1]
	}
	return err
}

func (w *watchlist) forget(groups []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.groups = slices.DeleteFunc(w.groups, func(g int) bool { return slices.Contains(groups, g) })
	_ = w.send() // it fails only when there is no supervisor to remember them
}

// send writes the whole list, to a new supervisor if there is none that reads.
func (w *watchlist) send() error {
	var line []byte
	for _, group := range w.groups {
		line = append(strconv.AppendInt(line, int64(group), 10), ' ')
	}
	line = append(line, '\n')
	if w.pipe != nil {
		if _, err := w.pipe.Write(line); err == nil {
			return nil
		}
	}
	cmd := exec.Command("/bin/sh", "-c", supervisorScript)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // beyond Ctrl-C, and a kill of our group
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("start the supervisor: %w", err)
	}
	go func() { _ = cmd.Wait() }()
	w.pipe = pipe
	_, err = pipe.Write(line)
	return err
}
