//go:build unix

package proc

import (
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// killWait bounds the wait for a process that even SIGKILL does not end,
// such as another user's, or one stuck on a dead file system.
const killWait = 2 * time.Second

func startGroup(cmd *exec.Cmd) (*Group, error) {
	starting.RLock()
	defer starting.RUnlock()
	// Starting the supervisor first leaves one write between the fork and the guarantee.
	if err := supervisor.ready(); err != nil {
		return nil, err
	}
	// In a mere background group, a password prompt would stop the child for
	// ever. In a session of its own, the prompt fails.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	group, err := Adopt(cmd.Process.Pid)
	if err != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	}
	return group, err
}

// members are a leader's group, and the groups that its descendants were seen in.
type members struct {
	mu     sync.Mutex
	groups []int
}

func enlist(pid int) (*members, error) {
	// To kill(2), group 0 is our own and group 1 is every process.
	if pid <= 1 || pid == syscall.Getpgrp() {
		return nil, fmt.Errorf("process %d does not lead a separate group", pid)
	}
	if group, err := syscall.Getpgid(pid); err == nil && group != pid {
		return nil, fmt.Errorf("process %d does not lead its group", pid)
	}
	return &members{groups: []int{pid}}, supervisor.watch(pid)
}

func (m *members) dismiss() {
	m.mu.Lock()
	defer m.mu.Unlock()
	supervisor.forget(m.groups)
	m.groups = nil
}

func (m *members) end(grace time.Duration, ask bool) {
	alive := m.survey()
	if alive && ask {
		m.signal(syscall.SIGTERM)
		m.signal(syscall.SIGCONT) // a stopped process cannot act on SIGTERM
	}
	deadline := time.Now().Add(grace)
	for pause := time.Millisecond; alive && time.Since(deadline) < killWait; pause = min(2*pause, 50*time.Millisecond) {
		if left := time.Until(deadline); left > 0 {
			pause = min(pause, left)
		} else {
			m.signal(syscall.SIGKILL)
		}
		time.Sleep(pause)
		alive = m.survey()
	}
	// A survey misses a process that forks and exits while the table is read.
	m.signal(syscall.SIGKILL)
}

func (m *members) signal(sig syscall.Signal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	signalGroups(m.groups, sig)
}

func signalGroups(groups []int, sig syscall.Signal) {
	for _, group := range groups {
		_ = syscall.Kill(-group, sig) // it may have gone already
	}
}

// survey adds the groups that descendants have moved to, and reports whether any member still runs.
func (m *members) survey() (alive bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	more, alive := descendants(m.groups)
	for _, group := range more {
		_ = supervisor.watch(group) // it is about to be ended either way
	}
	m.groups = append(m.groups, more...)
	return alive
}

// sharedTable lets groups that end together read the machine's processes once, and not once each.
var sharedTable processTable

type processTable struct {
	mu    sync.Mutex
	begun atomic.Int64 // counts the reads
	last  []process
}

// read returns the outcome of a read that began after the call did. The caller must not change it.
func (t *processTable) read() []process {
	asked := t.begun.Load()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.begun.Load() == asked {
		t.begun.Add(1)
		t.last = processes()
	}
	return t.last
}

// descendants returns the other groups that the descendants of these have moved
// to, as the commands of agent CLIs do, and whether any process of them all still runs.
func descendants(groups []int) (more []int, alive bool) {
	table := sharedTable.read()
	all, family := slices.Clone(groups), map[int]bool{}
	for known := -1; known < len(family); {
		known = len(family)
		for _, p := range table {
			listed := slices.Contains(all, p.group)
			if !listed && !family[p.parent] && !slices.Contains(all, p.session) {
				continue
			}
			family[p.pid] = true
			alive = alive || !p.zombie
			if !listed && p.group > 1 && p.group != syscall.Getpgrp() {
				all = append(all, p.group)
			}
		}
	}
	return all[len(groups):], alive
}
