//go:build unix

package walkthrough

import (
	"os/exec"
	"syscall"
)

// leadGroup gives a command a process group of its own, all of which is killed if the command is cancelled.
func leadGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
