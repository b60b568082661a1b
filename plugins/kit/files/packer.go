package files

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/xflow-etl/xflow/sdk"
)

// maxEntries bounds the files, and the state changes, of one batch.
const maxEntries = 1000

// A packer fills batches with small files and pieces of large ones.
type packer struct {
	store Store
	emit  func(*sdk.Batch, sdk.Checkpoint) error
	clock *clock
	// finishes is set if files are deleted or archived once they have arrived.
	finishes bool
	// limit is the most data of a batch, and the size of buffer once that is needed.
	limit  int
	buffer *[]byte

	batch sdk.Batch
	used  int
	state map[string][]byte
	sent  []sentFile
	// number is the batch's, or 0 until it completes a file.
	number int64
}

func (p *packer) flush() error {
	if p.batch.Empty() && len(p.state) == 0 {
		return nil
	}
	c := sdk.Checkpoint{State: p.state}
	if len(p.sent) > 0 {
		var err error
		if c.Finish, err = json.Marshal(finishToken{Version: tokenVersion, Batch: p.number, Files: p.sent}); err != nil {
			return err
		}
	}
	err := p.emit(&p.batch, c)
	p.batch = sdk.Batch{Parts: p.batch.Parts[:0]}
	p.state = map[string][]byte{}
	p.sent = nil
	p.used, p.number = 0, 0
	return err
}

// note changes a name's record, or with nil deletes it. It comes after the
// part that it describes, so a full batch leaves with both.
func (p *packer) note(name string, r *record) error {
	if err := p.set(recordKey(name), r); err != nil {
		return err
	}
	return p.flushIfFull()
}

// set changes an entry of the state, or with nil deletes it.
func (p *packer) set(key string, r *record) (err error) {
	p.state[key] = nil
	if r != nil {
		p.state[key], err = json.Marshal(r)
	}
	return err
}

// unset deletes an entry of the state.
func (p *packer) unset(key string) { p.state[key] = nil }

func (p *packer) flushIfFull() error {
	if len(p.state) >= maxEntries || p.used >= p.limit {
		return p.flush()
	}
	return nil
}

// complete makes this the batch after which version st of a file is deleted or archived, if it is to be.
func (p *packer) complete(name string, st stamp, r *record) {
	if p.number == 0 {
		p.number = p.clock.next()
	}
	r.Batch, r.Finishes = p.number, p.finishes
	if r.Finishes {
		p.sent = append(p.sent, sentFile{Name: []byte(name), Stamp: st})
	}
}

// add appends a part that has no data.
func (p *packer) add(part sdk.Part) error {
	if len(p.batch.Parts) >= maxEntries {
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.batch.Parts = append(p.batch.Parts, part)
	return nil
}

func (p *packer) abort(name, id string) error {
	if err := p.add(sdk.Part{File: sdk.File{ID: id, Name: name}, Abort: true}); err != nil {
		return err
	}
	return p.note(name, nil)
}

func (p *packer) emptyFolder(name string) error {
	return p.add(sdk.Part{File: sdk.File{ID: shortHash(name), Name: name, Mode: fs.ModeDir}, Last: true})
}

// file sends version st of name, from where its record ends up to offset end.
// If the file turns out to be another version, it aborts what was sent and
// returns [ErrChanged].
func (p *packer) file(ctx context.Context, name string, st stamp, from record, end int64) error {
	r := record{ID: st.id(name), Offset: from.Offset, Sum: from.Sum, Digesting: from.Digesting}
	err := p.pieces(ctx, name, st, &r, end)
	if r.partial() && isFileFault(err) {
		if err := p.abort(name, r.ID); err != nil {
			return err
		}
	}
	return err
}

func (p *packer) pieces(ctx context.Context, name string, st stamp, r *record, end int64) error {
	f, err := p.store.Open(ctx, name)
	if err != nil {
		return readFault(ctx, err)
	}
	defer f.Close()
	if *p.buffer == nil {
		*p.buffer = make([]byte, p.limit)
	}
	// A file that fits a batch is not split between two.
	if left := end - r.Offset; left > int64(p.limit-p.used) && left <= int64(p.limit) {
		if err := p.flush(); err != nil {
			return err
		}
	}
	content := resumeDigest(*r)
	for {
		room := (*p.buffer)[p.used:]
		data := room[:min(end-r.Offset, int64(len(room)))]
		info, err := readVersion(f, st, data, r.Offset)
		if errors.Is(err, io.EOF) {
			err = fmt.Errorf("%s is shorter than its stated size", p.store.Location(name))
		}
		if err != nil {
			return readFault(ctx, err)
		}
		r.Sum.add(data)
		content.add(data)
		part := sdk.Part{
			File:   sdk.File{ID: r.ID, Name: name, Size: st.Size, ModTime: info.ModTime, Mode: info.Mode.Perm()},
			Offset: r.Offset, Data: data,
		}
		p.used += len(data)
		r.Offset += int64(len(data))
		if r.Offset == st.Size {
			part.Last, part.Checksum = true, r.Sum.bytes()
			*r = record{ID: r.ID, Size: st.Size, Digest: content.digest()}
			p.complete(name, st, r)
		} else {
			r.Digesting = content.progress()
		}
		p.batch.Parts = append(p.batch.Parts, part)
		if err := p.note(name, r); err != nil || part.Last || r.Offset == end {
			return err
		}
	}
}

// readVersion fills data, and then checks that the file is still version st.
func readVersion(f File, st stamp, data []byte, offset int64) (Info, error) {
	var readErr error
	if len(data) > 0 {
		if n, err := f.ReadAt(data, offset); n < len(data) {
			readErr = cmp.Or(err, io.EOF)
		}
	}
	info, err := f.Stat()
	if err != nil {
		return info, err
	}
	if stampOf(info) != st {
		return info, ErrChanged
	}
	return info, readErr
}
