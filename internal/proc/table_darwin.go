package proc

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

const stateZombie = 5 // SZOMB in <sys/proc.h>

// awaitExit returns when a child has exited, without reaping it.
func awaitExit(pid int) {
	if queue, err := unix.Kqueue(); err == nil {
		defer unix.Close(queue)
		exit := []unix.Kevent_t{{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			_, err = unix.Kevent(queue, exit, make([]unix.Kevent_t, 1), nil)
		}
	}
	// The event comes just before the exit is complete, and a queue can fail.
	for p, ok := ancestor(pid); ok && !p.zombie; p, ok = ancestor(pid) {
		time.Sleep(5 * time.Millisecond)
	}
}

func processes() []process {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]process, len(infos))
	for i := range infos {
		table[i] = fromKinfo(&infos[i])
	}
	return table
}

func ancestor(pid int) (process, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid == 0 {
		return process{}, false
	}
	return fromKinfo(info), true
}

func fromKinfo(info *unix.KinfoProc) process {
	session, _ := unix.Getsid(int(info.Proc.P_pid))
	return process{
		pid:     int(info.Proc.P_pid),
		parent:  int(info.Eproc.Ppid),
		group:   int(info.Eproc.Pgid),
		session: session,
		started: info.Proc.P_starttime.Nano(),
		name:    unix.ByteSliceToString(info.Proc.P_comm[:]),
		zombie:  info.Proc.P_stat == stateZombie,
	}
}
