//go:build unix

package proc

import (
	"os/exec"
	"syscall"
)

// willScript runs its arguments once its pipe has closed, and the supervisor has had the time to end this process's children.
const willScript = `# castellan will
read -r _; sleep 2 && exec "$@"`

// IfKilled has a command run soon after this process ends, unless it has called revoke by then.
func IfKilled(argv ...string) (revoke func(), _ error) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", willScript, "sh"}, argv...)...)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // beyond Ctrl-C, and a kill of our group
	_, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill() // someone else may have
		_ = cmd.Wait()
	}, nil
}
