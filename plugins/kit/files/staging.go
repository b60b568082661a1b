package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// A staging is one stream's unfinished files, in a hidden folder of a [Stage]'s root,
// and its journal.
type staging struct {
	dir         string
	epoch       uint64
	journalPath string
	journal     journal
	log         *slog.Logger
	syncs       syncPolicy

	mu sync.Mutex
	// sums holds the running checksums of files that span batches.
	sums map[string]runningSum
}

type runningSum struct {
	sum    checksum
	offset int64
}

func openStaging(env *sdk.Env, m sdk.Mark) (*staging, error) {
	id := shortHash(env.Node + "\x00" + env.Block + "\x00" + m.Stream)
	st := &staging{
		dir: ownPrefix + "-partial-" + id[:12], epoch: m.Epoch, journalPath: filepath.Join(env.DataDir, id+".json"),
		log: env.Log, sums: map[string]runningSum{},
	}
	var err error
	st.journal, err = readJournal(st.journalPath)
	return st, err
}

// dropEarlierEpochs removes the staged files that can never be completed.
func (st *staging) dropEarlierEpochs(root *os.Root) error {
	entries, err := fs.ReadDir(root.FS(), st.dir)
	if err != nil && !gone(err) {
		return err
	}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), st.prefix()) {
			if err := root.Remove(path.Join(st.dir, e.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (st *staging) prefix() string { return fmt.Sprintf("%x-", st.epoch) }

// tidy removes the staging folder, which succeeds only if it is empty.
func (st *staging) tidy(root *os.Root) { _ = root.Remove(st.dir) }

// stage writes the files' parts, and syncs them.
func (st *staging) stage(root *os.Root, m sdk.Mark, files []*arrival) error {
	if err := root.Mkdir(st.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	dir, err := disk.OpenFolder(root, st.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	created := false
	queue := make(chan *arrival, len(files))
	for _, a := range files {
		a.staged = st.dir + "/" + st.prefix() + shortHash(a.last().File.ID)
		if !a.last().Abort && !a.last().File.Mode.IsDir() {
			created = created || a.parts[0].Offset == 0
			queue <- a
		}
	}
	close(queue)
	syncer := st.syncs.newSyncer(dir.Handle, len(files))
	var group errgroup.Group
	for range min(syncer.writers(), len(queue)) {
		group.Go(func() error { return st.writeAll(dir, m, queue, syncer) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := st.syncs.end(syncer); err != nil {
		return err
	}
	if !created {
		return nil
	}
	return errors.Join(disk.SyncDir(filepath.Join(root.Name(), st.dir)), disk.SyncDir(root.Name()))
}

func (st *staging) writeAll(dir *disk.Folder, m sdk.Mark, queue <-chan *arrival, syncer syncer) error {
	for a := range queue {
		err := st.write(dir, path.Base(a.staged), a, syncer)
		if errors.Is(err, sdk.ErrLost) && m.Replay {
			st.log.Debug("skipped the rest of a file whose start is gone", "file", a.last().File.Name)
			a.staged = ""
		} else if err != nil {
			return fmt.Errorf("file %q: %w", a.last().File.Name, err)
		}
	}
	return nil
}

func (st *staging) write(dir *disk.Folder, name string, a *arrival, syncer syncer) (err error) {
	offset := a.parts[0].Offset
	f, err := openStaged(dir, name, offset)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	sum, err := st.resume(f, name, offset)
	if err != nil {
		return err
	}
	for _, p := range a.parts {
		if p.Offset != offset {
			return sdk.Lost(fmt.Errorf("a part starts at byte %d, not %d", p.Offset, offset))
		}
		if err := disk.WriteAt(f, p.Data, offset); err != nil {
			return err
		}
		sum.add(p.Data)
		offset += int64(len(p.Data))
	}
	last := a.last()
	if !last.Last {
		st.mu.Lock()
		st.sums[name] = runningSum{sum: sum, offset: offset}
		st.mu.Unlock()
		return syncer.file(f)
	}
	if len(last.Checksum) > 0 && !bytes.Equal(sum.bytes(), last.Checksum) {
		return sdk.Lost(errors.New("what was received does not match the sender's checksum"))
	}
	mode := last.File.Mode.Perm()
	if mode == 0 {
		mode = 0o644
	}
	// Some file systems, such as FAT and many shares, have no permission bits.
	if err := f.Chmod(mode); err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err := dir.SetModTime(name, last.File.ModTime); err != nil {
		return err
	}
	return syncer.file(f)
}

func openStaged(dir *disk.Folder, name string, offset int64) (*os.File, error) {
	flags := os.O_RDWR
	if offset == 0 {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	f, err := dir.OpenRegular(name, flags, 0o600)
	// An earlier try may have got as far as making it read-only.
	if errors.Is(err, fs.ErrPermission) && dir.Chmod(name, 0o600) == nil {
		f, err = dir.OpenRegular(name, flags, 0o600)
	}
	if gone(err) && offset > 0 {
		return nil, sdk.Lost(fmt.Errorf("its first %d bytes are no longer here", offset))
	}
	return f, err
}

// resume returns the checksum of f's first bytes, reading them after a restart.
func (st *staging) resume(f *os.File, name string, offset int64) (checksum, error) {
	st.mu.Lock()
	known, ok := st.sums[name]
	delete(st.sums, name)
	st.mu.Unlock()
	if offset == 0 {
		return 0, nil
	}
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	if info.Size() < offset {
		return 0, sdk.Lost(fmt.Errorf("only %d of its first %d bytes are here", info.Size(), offset))
	}
	if ok && known.offset == offset {
		return known.sum, nil
	}
	var sum checksum
	_, err = io.CopyBuffer(&sum, io.NewSectionReader(f, 0, offset), make([]byte, 256<<10))
	return sum, err
}
