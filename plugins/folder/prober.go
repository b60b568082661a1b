package folder

import (
	"errors"
	"io/fs"
	"os"
	"path"
)

// A prober looks up a run of names in the target. Once it finds their folder missing, as
// every folder of a first copy is, it need not ask for the others.
type prober struct {
	root *os.Root
	// dir is the folder of the last name that was not found, and missing is set if that was not either.
	dir     string
	missing bool
}

func (p *prober) lstat(name string) (fs.FileInfo, error) {
	dir := path.Dir(name)
	if dir == p.dir && p.missing {
		return nil, fs.ErrNotExist
	}
	info, err := p.root.Lstat(name)
	if dir != p.dir && errors.Is(err, fs.ErrNotExist) {
		_, err := p.root.Stat(dir)
		p.dir = dir
		p.missing = errors.Is(err, fs.ErrNotExist)
	}
	return info, err
}

// forget is called when a folder is made.
func (p *prober) forget() { *p = prober{root: p.root} }
