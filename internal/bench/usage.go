package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// hasProc says whether a process's memory and CPU time can be read. Where not, those figures are left out.
const hasProc = runtime.GOOS == "linux"

// status returns a size from the kernel's account of the process: VmRSS now, or VmHWM at its peak.
func (p *process) status(name string) byteCount {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid)))), name+":")
	return byteCount(must(strconv.Atoi(strings.Fields(rest)[0])) << 10)
}

// cpu returns the time for which the process's threads have run.
func (p *process) cpu() (total time.Duration) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Pid))) {
		total += time.Duration(must(strconv.Atoi(strings.Fields(string(must(os.ReadFile(path))))[0])))
	}
	if total == 0 { // which would pass for an idle process
		fail("the kernel gives no CPU time for process %d", p.Pid)
	}
	return total
}

// noCPU is the most that counts as none in a second: the Go runtime wakes now and then by itself.
const noCPU = 100 * time.Microsecond

// idleCPU leaves the process alone, and returns the CPU time that it then uses each second.
func (b *bench) idleCPU(p *process) time.Duration {
	time.Sleep(b.paced(time.Second))
	before, span := p.cpu(), b.paced(3*time.Second)
	time.Sleep(span)
	return time.Duration(float64(p.cpu()-before) / span.Seconds())
}

// diskUse returns the size of the files under dir.
func diskUse(dir string) (total byteCount) {
	check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() { // a live run replaces files as we look
			total += byteCount(info.Size())
		}
		return nil
	}))
	return total
}
