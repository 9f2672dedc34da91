package proc

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// awaitExit returns when a child has exited, without reaping it.
func awaitExit(pid int) {
	for {
		err := unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func processes() []process {
	entries, _ := os.ReadDir("/proc")
	var table []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := stat(pid); ok {
				table = append(table, p)
			}
		}
	}
	return table
}

func ancestor(pid int) (process, bool) {
	p, ok := stat(pid)
	exe, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe")
	p.program = filepath.Base(exe)
	return p, ok
}

// stat reads "PID (NAME) STATE PARENT GROUP SESSION ...", as in proc_pid_stat(5).
func stat(pid int) (process, bool) {
	// os.ReadFile would triple the system calls, for each process on the machine.
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return process{}, false
	}
	defer unix.Close(fd)
	var buf [1024]byte
	n, _ := unix.Read(fd, buf[:])
	line := buf[:max(n, 0)]
	open, end := bytes.IndexByte(line, '('), bytes.LastIndexByte(line, ')')
	fields := strings.Fields(string(line[end+1:]))
	if open < 0 || end < open || len(fields) < 20 {
		return process{}, false
	}
	p := process{pid: pid, name: string(line[open+1 : end]), zombie: fields[0] == "Z"}
	p.parent, _ = strconv.Atoi(fields[1])
	p.group, _ = strconv.Atoi(fields[2])
	p.session, _ = strconv.Atoi(fields[3])
	p.started, _ = strconv.ParseInt(fields[19], 10, 64)
	return p, true
}
