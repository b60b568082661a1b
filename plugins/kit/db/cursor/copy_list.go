package cursor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/xflow-etl/xflow/internal/disk"
)

// copyListDir is in the block's folder.
const copyListDir = "recopied-1"

// A copyList is the path of a file with the digests of the rows that fresh copies have sent since a table's
// last poll, and that the next will read. One recipient has those in place of the ledger's, so such a row must be
// sent even if it goes back to what the ledger has. It is a file because a fresh copy can store no state.
type copyList string

// copyListOf returns a table's list of some number: see [position.Lists].
func copyListOf(dataDir, table string, number int64) copyList {
	return copyList(filepath.Join(dataDir, copyListDir, fmt.Sprintf("%s-%d", table, number)))
}

// add appends digests, and syncs them.
func (l copyList) add(digests []byte) error {
	if len(digests) == 0 {
		return nil
	}
	dir := filepath.Dir(string(l))
	if err := disk.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(string(l), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	size, err := f.Seek(0, io.SeekEnd)
	if err == nil {
		// A crash may have left part of a digest.
		_, err = f.WriteAt(digests, size-size%digestSize)
	}
	return errors.Join(err, f.Sync(), f.Close(), disk.SyncDir(dir))
}

// each visits the digests, and reports whether there is a list.
func (l copyList) each(visit func(digest) error) (exists bool, err error) {
	f, err := os.Open(string(l))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer f.Close()
	in := bufio.NewReader(f)
	data := make([]byte, digestSize)
	for err == nil {
		_, err = io.ReadFull(in, data)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return true, nil
		}
		if err == nil {
			err = visit(readDigest(data))
		}
	}
	return true, err
}

// remove only frees space, so a failure does no harm.
func (l copyList) remove() { _ = os.Remove(string(l)) }
