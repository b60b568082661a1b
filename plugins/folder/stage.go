package folder

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/plugins/kit/files"
)

// parallelSyncs lets the file system commit many folders together.
const parallelSyncs = 16

// A stage is the folder as one batch lands in it. No name or link leads out of its root.
type stage struct {
	root    *os.Root
	renamer *disk.Renamer
	// Obstacle and Stat each have a prober, since the files are written between the two.
	obstacles, names prober
	// isFolder holds what names are, or will be once the batch's earlier files are in place.
	isFolder map[string]bool
	// unsynced holds the folders that have been made or landed in, with those above them.
	unsynced map[string]bool
}

// Stage opens the folder each time, since an application may have replaced it.
func (s *store) Stage(context.Context) (files.Stage, error) {
	if err := disk.MkdirAll(s.dir, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return nil, err
	}
	return &stage{
		root: root, renamer: disk.NewRenamer(root), obstacles: prober{root: root}, names: prober{root: root},
		isFolder: map[string]bool{}, unsynced: map[string]bool{},
	}, nil
}

func (s *stage) Root() *os.Root { return s.root }

func (s *stage) Close() error { return errors.Join(s.renamer.Close(), s.root.Close()) }

func (s *stage) Stat(_ context.Context, name string) (files.Info, error) {
	info, err := s.names.lstat(name)
	return infoOf(info, classify(err))
}

func (s *stage) Open(_ context.Context, name string) (files.File, error) {
	return fileOf(s.root.Open(name))
}

func (s *stage) MakeFolder(_ context.Context, dir string) error {
	if s.unsynced[dir] {
		return nil
	}
	s.obstacles.forget()
	s.names.forget()
	if err := s.root.MkdirAll(dir, 0o777); err != nil {
		return classify(err)
	}
	for ; !s.unsynced[dir]; dir = path.Dir(dir) {
		s.unsynced[dir] = true
	}
	return nil
}

func (s *stage) Land(ctx context.Context, staged, name string) error {
	if err := s.MakeFolder(ctx, path.Dir(name)); err != nil {
		return err
	}
	return classify(s.renamer.Rename(staged, name))
}

func (s *stage) Sync(context.Context) error {
	var group errgroup.Group
	group.SetLimit(parallelSyncs)
	for dir := range s.unsynced {
		group.Go(func() error {
			if err := s.syncFolder(dir); !gone(err) {
				return err
			}
			return nil
		})
	}
	clear(s.unsynced)
	return group.Wait()
}

// syncFolder syncs even a folder whose whole path is longer than the system takes.
func (s *stage) syncFolder(dir string) error {
	err := disk.SyncDir(filepath.Join(s.root.Name(), filepath.FromSlash(dir)))
	if !errors.Is(err, syscall.ENAMETOOLONG) {
		return err
	}
	f, err := s.root.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
