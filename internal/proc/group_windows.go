package proc

import (
	"fmt"
	"os/exec"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

func startGroup(cmd *exec.Cmd) (*Group, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	group, err := Adopt(cmd.Process.Pid)
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return group, err
}

// members are the processes of a Job Object. Windows kills them when its last
// handle closes, so there is no supervisor.
type members struct {
	mu     sync.Mutex
	leader uint32
	job    windows.Handle
}

func enlist(pid int) (*members, error) {
	leader, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return nil, fmt.Errorf("open process %d: %w", pid, err)
	}
	defer windows.CloseHandle(leader)
	m := &members{leader: uint32(pid)}
	if m.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return nil, fmt.Errorf("create a job: %w", err)
	}
	if err = m.limit(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err == nil {
		err = windows.AssignProcessToJobObject(m.job, leader)
	}
	// A leader that has already exited cannot join, and need not.
	if state, _ := windows.WaitForSingleObject(leader, 0); err != nil && state != windows.WAIT_OBJECT_0 {
		m.dismiss()
		return nil, fmt.Errorf("put process %d in a job: %w", pid, err)
	}
	return m, nil
}

func (m *members) limit(flags uint32) error {
	var info windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	info.BasicLimitInformation.LimitFlags = flags
	_, err := windows.SetInformationJobObject(m.job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return err
}

func (m *members) dismiss() {
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = m.limit(0)
	_ = windows.CloseHandle(m.job)
	m.job = 0
}

func (m *members) end(grace time.Duration, ask bool) {
	if ask && m.alive() {
		_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, m.leader) // fails with no console
	}
	for deadline := time.Now().Add(grace); m.alive() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.job != 0 {
		_ = windows.TerminateJobObject(m.job, 1)
	}
}

func (m *members) alive() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	var info struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_                        [4]int64
		_, _, activeProcesses, _ uint32
	}
	return m.job != 0 &&
		windows.QueryInformationJobObject(m.job, windows.JobObjectBasicAccountingInformation, uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)), nil) == nil &&
		info.activeProcesses > 0
}
