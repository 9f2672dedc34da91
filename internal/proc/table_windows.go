package proc

import (
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

// awaitExit returns when a child has exited.
func awaitExit(pid int) {
	if h, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid)); err == nil {
		defer windows.CloseHandle(h)
		_, _ = windows.WaitForSingleObject(h, windows.INFINITE)
	}
}

func ancestor(pid int) (process, bool) {
	h, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return process{}, false
	}
	defer windows.CloseHandle(h)
	var (
		info            windows.PROCESS_BASIC_INFORMATION
		created, unused windows.Filetime
		path            [windows.MAX_LONG_PATH]uint16
		length          = uint32(len(path))
	)
	if windows.NtQueryInformationProcess(h, windows.ProcessBasicInformation, unsafe.Pointer(&info), uint32(unsafe.Sizeof(info)), nil) != nil ||
		windows.GetProcessTimes(h, &created, &unused, &unused, &unused) != nil ||
		windows.QueryFullProcessImageName(h, 0, &path[0], &length) != nil {
		return process{}, false
	}
	return process{
		pid:     pid,
		parent:  int(info.InheritedFromUniqueProcessId),
		started: created.Nanoseconds(),
		name:    filepath.Base(windows.UTF16ToString(path[:length])),
	}, true
}
