package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A spool is a series of batches, each after its length and its CRC-32. It has
// its name only once it is whole and synced.
const (
	frameHead   = 8
	spoolPrefix = "spool-"
	// recopyPrefix marks the spools of a fresh copy, which the next Read removes.
	recopyPrefix = "again-"
)

// spools is the folder that has a block's spools.
type spools struct{ dir string }

func (c *copying) spoolName() string {
	return fmt.Sprintf("%s%s%s-%d-%s", spoolPrefix, c.prefix, c.ID, c.at.Round, c.at.Digest)
}

func (s spools) path(name string) string { return filepath.Join(s.dir, filepath.Base(name)) }

// IsToken reports whether a token is one for [Source.Ack].
func IsToken(token []byte) bool { return strings.HasPrefix(string(token), spoolPrefix) }

// Ack removes a spool whose last batch is safe in the outbox.
func (s *Source) Ack(_ context.Context, token []byte) error {
	if err := os.Remove(spools{s.env.DataDir}.path(string(token))); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// removeSpools only frees space, so a failure does no harm.
func (s spools) removeSpools(prefix string) {
	entries, _ := os.ReadDir(s.dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), spoolPrefix+prefix) {
			_ = os.Remove(s.path(e.Name()))
		}
	}
}

func (c *copying) sendSpool(ctx context.Context) error {
	if c.until != nil && c.at.Digest == "" {
		return nil // Read will start it again.
	}
	if _, err := os.Stat(c.path(c.spoolName())); errors.Is(err, fs.ErrNotExist) {
		// Rows that are just as they were are the same file, which a recipient recognises.
		if same, err := c.respool(ctx); err != nil || (!same && c.until != nil) {
			return err
		}
	}
	f, err := os.Open(c.path(c.spoolName()))
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	end := info.Size()
	if c.until != nil {
		end = c.until.Offset
	}
	for buffer := []byte(nil); c.at.Offset < end; {
		var run *sdk.Rows
		if run, buffer, err = readFrame(io.NewSectionReader(f, c.at.Offset, end-c.at.Offset), buffer); err != nil {
			// Without it, the next try reads the database again.
			return errors.Join(fmt.Errorf("spool %s is damaged: %s", f.Name(), err.Error()), os.Remove(f.Name()))
		}
		c.at.Offset += frameHead + int64(len(buffer))
		if err := c.send(run, c.at.Offset == info.Size()); err != nil {
			return err
		}
	}
	return nil
}

// respool reads the unit into a new spool, and reports whether it is the same as before.
func (c *copying) respool(ctx context.Context) (same bool, err error) {
	if err := disk.MkdirAll(c.env.DataDir, 0o700); err != nil {
		return false, err
	}
	c.removeSpools(c.prefix + c.ID)
	f, err := os.OpenFile(c.path(spoolPrefix+c.prefix+c.ID), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return false, err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	sum := sha256.New()
	if err := errors.Join(c.writeSpool(ctx, io.MultiWriter(f, sum)), f.Sync(), f.Close()); err != nil {
		return false, err
	}
	digest := hex.EncodeToString(sum.Sum(nil)[:16])
	same = digest == c.at.Digest
	if !same {
		if c.until != nil {
			return false, nil
		} else if c.at.Digest != "" && len(c.Sent.Key) == 0 {
			c.env.Log.Warn("the rows have changed since they were sent, so a table with no key will have both copies", "table", c.Sent.Name)
		}
		if err := c.restart(progress{Round: c.at.Round, Digest: digest}); err != nil {
			return false, err
		}
	}
	if err := os.Rename(f.Name(), c.path(c.spoolName())); err != nil {
		return false, err
	}
	return same, disk.SyncDir(c.env.DataDir)
}

func (c *copying) writeSpool(ctx context.Context, w io.Writer) error {
	if err := c.conn.Begin(ctx, tables.ReadOnly); err != nil {
		return err
	}
	run, number := &sdk.Rows{Table: c.Sent}, int64(0)
	err := c.conn.Query(ctx, tables.Statement(c.Local.Select), c.Local.Columns, func(values []sdk.Value) error {
		if c.full(run) {
			if err := writeFrame(w, run); err != nil {
				return err
			}
			number += int64(run.Len())
			run.Reset()
		}
		return c.add(run, number, values)
	})
	if err != nil {
		return err
	}
	return errors.Join(c.conn.Commit(ctx), writeFrame(w, run))
}

func writeFrame(w io.Writer, run *sdk.Rows) error {
	data, err := (&sdk.Batch{Rows: []*sdk.Rows{run}}).Bytes()
	if err == nil {
		_, err = w.Write(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(data))), crc32.ChecksumIEEE(data)))
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// readFrame returns a run, and the buffer that it points into.
func readFrame(r *io.SectionReader, buffer []byte) (*sdk.Rows, []byte, error) {
	var head [frameHead]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, nil, err
	}
	size := int(min(int64(binary.BigEndian.Uint32(head[:])), r.Size()))
	buffer = slices.Grow(buffer[:0], size)[:size]
	if _, err := io.ReadFull(r, buffer); err != nil {
		return nil, nil, err
	}
	if crc32.ChecksumIEEE(buffer) != binary.BigEndian.Uint32(head[4:]) {
		return nil, nil, errors.New("a checksum does not match")
	}
	b, err := sdk.ReadBatch(buffer)
	if err != nil {
		return nil, nil, err
	}
	return b.Rows[0], buffer, nil
}
