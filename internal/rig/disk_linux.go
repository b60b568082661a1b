package rig

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A Disk is a folder that can be made to refuse writes, with no harm to the machine's own disk.
type Disk struct {
	dir string
	// unmount is nil where mounting is not allowed. It acts when its lifeline
	// closes, as that does even if this program is killed.
	unmount  *exec.Cmd
	lifeline io.Closer
}

// NewDisk makes dir, and if it may, mounts a tmpfs of so many bytes there; for 0, none.
func NewDisk(dir string, size int64) (d *Disk, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	d = &Disk{dir: dir}
	if mounted := size > 0 && unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%d", size)) == nil; !mounted {
		return d, nil
	}
	d.unmount = exec.Command("sh", "-c", `read -r _; umount -l "$1"`, "sh", dir)
	d.unmount.SysProcAttr = ownGroup()
	if d.lifeline, err = d.unmount.StdinPipe(); err == nil {
		err = d.unmount.Start()
	}
	if err != nil {
		return nil, errors.Join(err, unix.Unmount(dir, 0))
	}
	return d, nil
}

// String says how the disk fills.
func (d *Disk) String() string {
	if d.unmount == nil {
		return "a file-size rlimit"
	}
	return "a tmpfs"
}

// Fill takes all the room that is left. With no tmpfs it limits the size of the
// files that user and its children write instead.
func (d *Disk) Fill(user *Process) error {
	if d.unmount == nil {
		return limitFiles(user, 0)
	}
	ballast, err := os.OpenFile(filepath.Join(d.dir, "ballast"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer ballast.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	if errors.Is(err, unix.ENOSPC) {
		return nil
	}
	return err
}

// Free undoes Fill.
func (d *Disk) Free(user *Process) error {
	if d.unmount == nil {
		return limitFiles(user, unix.RLIM_INFINITY)
	}
	return os.Remove(filepath.Join(d.dir, "ballast"))
}

func limitFiles(p *Process, size uint64) error {
	limit := func(pid int) error {
		err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil)
		if errors.Is(err, unix.ESRCH) {
			return nil
		}
		return err
	}
	// The parent is first, so that a child which it starts meanwhile inherits the new limit.
	err := limit(p.ID())
	for pid := range p.Children() {
		err = errors.Join(err, limit(pid))
	}
	return err
}

// Close unmounts the tmpfs.
func (d *Disk) Close() {
	if d.unmount != nil {
		_ = d.lifeline.Close()
		_ = d.unmount.Wait()
	}
}
