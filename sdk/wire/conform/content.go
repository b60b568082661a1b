package conform

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// records describes each record of a run, and checks that its values are sound.
func records(run *sdk.Rows) ([]string, error) {
	var items []string
	for _, row := range run.All() {
		for i, v := range slices.Concat(row.Values, row.Old) {
			if err := v.Check(); err != nil {
				return nil, fmt.Errorf("column %q: %w", run.Table.Columns[i%len(row.Values)].Name, err)
			}
		}
		items = append(items, fmt.Sprintf("%s in %q of %s", row.Op, run.Table.Name, Show(row.Values)))
	}
	return items, nil
}

// asides describes what was set aside, and checks that xflow could keep it.
func (s *subject) asides(list []*wire.Aside) ([]string, error) {
	var items []string
	for _, a := range list {
		s.errs = append(s.errs, a.Reason)
		b, err := sdk.ReadBatch(a.Batch)
		switch {
		case err != nil:
			return nil, fmt.Errorf("what it set aside is no batch: %w", err)
		case a.Reason == "":
			return nil, errors.New("it set something aside with no reason")
		case len(b.Parts) == 0 && (len(b.Rows) != 1 || b.Rows[0].Len() != 1):
			return nil, errors.New("what it set aside is neither one record nor parts of a file")
		}
		item := "set aside: " + a.Reason
		if len(b.Rows) > 0 {
			item += ": " + Show(b.Rows[0].Collect()[0].Values)
		}
		items = append(items, item)
	}
	return items, nil
}

// content is what a source's batches come to once a receiver has put them
// together, however they were cut.
type content struct {
	items []string
	files map[string]*partialFile
	// copies holds, by ID, each file of records that has not ended.
	copies map[string]*partialCopy
}

type partialFile struct {
	size        int64
	digest, crc hash.Hash
}

type partialCopy struct {
	items  []string
	number int64
}

func newContent() *content {
	return &content{files: map[string]*partialFile{}, copies: map[string]*partialCopy{}}
}

func (c *content) add(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	b, err := sdk.ReadBatch(data)
	if err != nil {
		return err
	}
	for _, p := range b.Parts {
		if err := c.addPart(p); err != nil {
			return fmt.Errorf("file %q: %w", p.File.Name, err)
		}
	}
	for _, run := range b.Rows {
		if err := c.addRun(run); err != nil {
			return fmt.Errorf("table %q: %w", run.Table.Name, err)
		}
	}
	return nil
}

func (c *content) addPart(p sdk.Part) error {
	f := c.files[p.File.ID]
	delete(c.files, p.File.ID)
	if f == nil || p.Offset == 0 {
		f = &partialFile{digest: sha256.New(), crc: crc32.New(crc32.MakeTable(crc32.Castagnoli))}
	}
	switch {
	case p.Abort:
		return nil
	case p.File.ID == "":
		return errors.New("it has no ID")
	case p.Offset != f.size:
		return fmt.Errorf("a part starts at byte %d, after parts that end at %d", p.Offset, f.size)
	}
	f.digest.Write(p.Data)
	f.crc.Write(p.Data)
	switch f.size += int64(len(p.Data)); {
	case !p.Last:
		c.files[p.File.ID] = f
	case f.size != p.File.Size:
		return fmt.Errorf("its parts hold %d bytes, but its size is %d", f.size, p.File.Size)
	case len(p.Checksum) > 0 && string(p.Checksum) != string(f.crc.Sum(nil)):
		return fmt.Errorf("its checksum is not the big-endian CRC-32C of its content, %08x", binary.BigEndian.Uint32(f.crc.Sum(nil)))
	default:
		c.items = append(c.items, fmt.Sprintf("file %q of %d bytes, digest %.6x", p.File.Name, f.size, f.digest.Sum(nil)))
	}
	return nil
}

func (c *content) addRun(run *sdk.Rows) error {
	items, err := records(run)
	if err != nil || run.File == nil {
		c.items = append(c.items, items...)
		return err
	}
	p := c.copies[run.File.ID]
	if delete(c.copies, run.File.ID); p == nil {
		p = &partialCopy{}
	}
	for i, row := range run.All() {
		// A sink passes over the numbers that it has had.
		if row.Number == 0 || row.Number > p.number {
			p.items, p.number = append(p.items, items[i]), row.Number
		}
	}
	if run.Last {
		c.items = append(c.items, p.items...)
	} else if !run.Abort {
		c.copies[run.File.ID] = p
	}
	return nil
}
