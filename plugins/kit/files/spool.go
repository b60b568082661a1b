package files

import (
	"context"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

type putStore interface {
	Store
	Putter
}

// A spool is the [Stager] of a [Putter]. It stages files in the node's state folder.
type spool struct {
	store putStore
	dir   string
}

func (s spool) Stage(context.Context) (Stage, error) {
	if err := disk.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return nil, err
	}
	return &spoolStage{putStore: s.store, root: root, emptied: map[string]bool{}}, nil
}

type spoolStage struct {
	putStore
	root *os.Root
	// emptied holds the folders of root that files have left.
	emptied map[string]bool
}

func (s *spoolStage) Root() *os.Root { return s.root }

// Obstacle finds none: Put says whether a name is refused.
func (*spoolStage) Obstacle(sdk.File, bool) string { return "" }

func (s *spoolStage) MakeFolder(ctx context.Context, name string) error {
	if maker, ok := s.putStore.(FolderMaker); ok {
		return maker.MakeFolder(ctx, name)
	}
	return nil
}

func (s *spoolStage) Land(ctx context.Context, staged, name string) error {
	if err := s.put(ctx, staged, name); err != nil {
		return err
	}
	s.emptied[path.Dir(staged)] = true
	return s.root.Remove(staged)
}

func (s *spoolStage) put(ctx context.Context, staged, name string) error {
	const ownerReads = 0o400
	info, err := s.root.Stat(staged)
	if err != nil {
		return err
	}
	if info.Mode()&ownerReads == 0 {
		if err := s.root.Chmod(staged, info.Mode()|ownerReads); err != nil {
			return err
		}
	}
	f, err := s.root.Open(staged)
	if err != nil {
		return err
	}
	defer f.Close()
	return s.Put(ctx, name, io.NewSectionReader(f, 0, info.Size()), Info{Mode: info.Mode(), Size: info.Size(), ModTime: info.ModTime()})
}

// Sync keeps a power cut from bringing back staged files, which would be put again.
func (s *spoolStage) Sync(context.Context) error {
	for dir := range s.emptied {
		if err := disk.SyncDir(filepath.Join(s.root.Name(), dir)); err != nil {
			return err
		}
	}
	clear(s.emptied)
	return nil
}

func (s *spoolStage) Close() error { return s.root.Close() }
