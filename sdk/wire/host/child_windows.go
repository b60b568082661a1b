package host

import (
	"errors"
	"os"
	"syscall"
)

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func killGroup(p *os.Process) { _ = p.Kill() }

func sharedFile(int64) (*os.File, error) { return nil, errors.ErrUnsupported }

func discard(*os.File, uint64, uint64) {}
