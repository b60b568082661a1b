//go:build unix && !linux

package host

import (
	"errors"
	"os"
	"syscall"
)

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }

func sharedFile(int64) (*os.File, error) { return nil, errors.ErrUnsupported }

func discard(*os.File, uint64, uint64) {}
