package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/xflow-etl/xflow/sdk"
)

// maxEntries bounds the files, and the state changes, of one batch.
const maxEntries = 1000

var errChanged = errors.New("the file changed while it was read")

// A readError is a fault of one file, as opposed to one of emit.
type readError struct{ error }

// A packer fills batches with small files and pieces of large ones.
type packer struct {
	source *source
	emit   func(*sdk.Batch, sdk.Checkpoint) error

	batch sdk.Batch
	used  int
	state map[string][]byte
	sent  []sentFile
	// number is the batch's, or 0 until it completes a file.
	number int64
}

func (s *source) newPacker(emit func(*sdk.Batch, sdk.Checkpoint) error) *packer {
	return &packer{source: s, emit: emit, state: map[string][]byte{}}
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
	*p = packer{source: p.source, emit: p.emit, batch: sdk.Batch{Parts: p.batch.Parts[:0]}, state: map[string][]byte{}}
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

func (p *packer) flushIfFull() error {
	if len(p.state) >= maxEntries || p.used >= p.source.env.Batch.Bytes {
		return p.flush()
	}
	return nil
}

// complete makes this the batch after which version st of a file is deleted or archived, if it is to be.
func (p *packer) complete(name string, st stamp, r *record) {
	if p.number == 0 {
		p.number = p.source.clock.next()
	}
	r.Batch, r.Finishes = p.number, p.source.After != "keep"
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

// file sends version st of name, from where its record ends up to offset end.
// If the file turns out to be another version, it aborts what was sent and
// returns errChanged.
func (p *packer) file(name string, st stamp, from record, end int64) error {
	r := record{ID: st.id(name), Offset: from.Offset, Sum: from.Sum, Digesting: from.Digesting}
	err := p.pieces(name, st, &r, end)
	var unreadable *readError
	if r.partial() && (errors.Is(err, errChanged) || errors.As(err, &unreadable)) {
		if err := p.abort(name, r.ID); err != nil {
			return err
		}
	}
	return err
}

func (p *packer) pieces(name string, st stamp, r *record, end int64) error {
	s := p.source
	f, err := os.OpenFile(s.abs(name), readFlags, 0)
	if err != nil {
		return &readError{err}
	}
	defer f.Close()
	if s.buffer == nil {
		s.buffer = make([]byte, s.env.Batch.Bytes)
	}
	// A file that fits a batch is not split between two.
	if left := end - r.Offset; left > int64(len(s.buffer)-p.used) && left <= int64(len(s.buffer)) {
		if err := p.flush(); err != nil {
			return err
		}
	}
	content := resumeDigest(*r)
	for {
		data := s.buffer[p.used:][:min(end-r.Offset, int64(len(s.buffer)-p.used))]
		_, readErr := f.ReadAt(data, r.Offset)
		info, err := f.Stat()
		switch {
		case err != nil:
			return &readError{err}
		case stampOf(info) != st:
			return errChanged
		case errors.Is(readErr, io.EOF):
			return &readError{fmt.Errorf("%s is shorter than its stated size", f.Name())}
		case readErr != nil:
			return &readError{readErr}
		}
		r.Sum.add(data)
		content.add(data)
		part := sdk.Part{
			File:   sdk.File{ID: r.ID, Name: name, Size: st.Size, ModTime: info.ModTime(), Mode: info.Mode().Perm()},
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
