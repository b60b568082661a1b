package parse

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/packet"
	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// CopyFiles matches the unfinished files of a fresh copy. They go when it ends,
// as the source's next read continues files of its own.
func (r *Reader) CopyFiles(recipient string) string { return r.copyPrefix(recipient) + "*" }

func (r *Reader) copyPrefix(recipient string) string {
	return "copy-" + hash(r.Task+" "+recipient) + "-"
}

// spoolName is where the parts of a file are put together.
func (w *work) spoolName(f sdk.File) string {
	if w.CopyFor != "" {
		return w.copyPrefix(w.CopyFor) + hash(f.ID)
	}
	return "file-" + hash(w.Task+" "+f.ID)
}

// spool writes the parts of files that span batches, and returns the files that
// are now whole. One that is in the spool has no data.
func (w *work) spool(parts []sdk.Part) (whole []sdk.Part, err error) {
	created := false
	for _, p := range parts {
		name := w.spoolName(p.File)
		switch end := p.Offset + int64(len(p.Data)); {
		case p.Abort:
			w.Drop = append(w.Drop, name)
		case p.File.Mode.IsDir():
		case p.Offset < 0 || (p.Last && end != p.File.Size):
			return nil, fmt.Errorf("the source ended %q at byte %d, but gave its size as %d", p.File.Name, end, p.File.Size)
		case p.Offset == 0 && p.Last:
			whole = append(whole, p)
		default:
			if err := writePart(w.Outbox.SpoolPath(name), p); err != nil {
				return nil, fmt.Errorf("keep %q until it is whole: %w", p.File.Name, err)
			}
			w.Drop = slices.DeleteFunc(w.Drop, func(dropped string) bool { return dropped == name })
			if p.Offset == 0 {
				created, w.keep = true, append(w.keep, name)
			}
			if p.Last {
				whole = append(whole, sdk.Part{File: p.File, Last: true})
			}
		}
	}
	if created {
		err = disk.SyncDir(w.Outbox.SpoolPath(""))
	}
	return whole, err
}

var errSpoolDamaged = errors.New("its earlier parts are missing or damaged in the spool; touch the file, and it is read afresh")

func writePart(path string, p sdk.Part) (err error) {
	flags := os.O_RDWR
	if p.Offset == 0 {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	f, err := os.OpenFile(path, flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) && p.Offset > 0 {
		return errSpoolDamaged
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	if size, err := f.Seek(0, io.SeekEnd); err != nil {
		return err
	} else if size < p.Offset {
		return errSpoolDamaged
	}
	if err := disk.WriteAt(f, p.Data, p.Offset); err != nil {
		return err
	}
	if p.Last && len(p.Checksum) > 0 {
		sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
		if _, err := io.CopyBuffer(sum, io.NewSectionReader(f, 0, p.File.Size), make([]byte, 256<<10)); err != nil {
			return err
		}
		if !bytes.Equal(sum.Sum(nil), p.Checksum) {
			return errSpoolDamaged
		}
	}
	return f.Sync()
}

// write puts a new file in the spool, and returns its name.
func (w *work) write(prefix string, content io.Reader) (name string, err error) {
	name = prefix + packet.NewEvent()
	w.written = append(w.written, name)
	f, err := os.OpenFile(w.Outbox.SpoolPath(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(f, content)
	return name, errors.Join(err, f.Sync(), f.Close(), disk.SyncDir(w.Outbox.SpoolPath("")))
}

// keepBody copies an unreadable file, which is at path or else all in p.
func (w *work) keepBody(p sdk.Part, path string) (name string, err error) {
	if path == "" {
		return w.write("aside-", bytes.NewReader(p.Data))
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return w.write("aside-", f)
}

// discard removes the new files that no output has taken.
func (w *work) discard() {
	for _, name := range w.written {
		_ = os.Remove(w.Outbox.SpoolPath(name))
	}
}
