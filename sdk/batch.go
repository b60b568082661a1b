package sdk

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A Batch is the unit of work: many small files, a piece of a large one, or
// runs of records. They are applied in order.
type Batch struct {
	Parts []Part
	Rows  []*Rows
	// Origin is the node where the data began. xflow sets it for transforms and
	// sinks from the packet's signed header; it is not part of the layout.
	Origin string
}

// A File describes one version of a file.
type File struct {
	// ID changes with the content.
	ID string
	// Name is relative, with "/" between folders. It need not be UTF-8.
	Name    string
	Size    int64
	ModTime time.Time
	// Mode holds permission bits, and [fs.ModeDir] for an empty folder.
	Mode       fs.FileMode
	Attributes Attributes `json:",omitzero"`
}

// A Part is a range of a file. A file's parts come in order, and end with one
// that is Last or Abort.
type Part struct {
	File   File
	Offset int64
	Data   []byte
	// Last commits the file. Checksum is then nil, or the CRC-32C of all of it,
	// big-endian: it finds parts damaged while they waited for the rest.
	Last     bool
	Checksum []byte
	// Abort withdraws the file's earlier parts, as when it changed while read.
	Abort bool
}

// Empty reports whether b holds nothing.
func (b *Batch) Empty() bool { return b == nil || len(b.Parts)+len(b.Rows) == 0 }

// WriteTo writes b in the layout that plugin.proto describes.
func (b *Batch) WriteTo(w io.Writer) (int64, error) {
	var sections [][]byte
	index := &wire.BatchIndex{Parts: make([]*wire.Part, len(b.Parts))}
	for i := range b.Parts {
		p := &b.Parts[i]
		index.Parts[i] = &wire.Part{
			File: fileToWire(&p.File), Offset: p.Offset, Length: uint64(len(p.Data)),
			Last: p.Last, Abort: p.Abort, Checksum: p.Checksum,
		}
		sections = append(sections, p.Data)
	}
	for _, rows := range b.Rows {
		run, data, err := rows.sections()
		if err != nil {
			return 0, err
		}
		index.Runs, sections = append(index.Runs, run), append(sections, data...)
	}
	head, err := index.Head()
	if err != nil {
		return 0, err
	}
	n, err := w.Write(head)
	total := int64(n)
	for i := 0; i < len(sections) && err == nil; i++ {
		n, err = w.Write(sections[i])
		total += int64(n)
	}
	return total, err
}

// size returns how many bytes follow the index.
func (b *Batch) size() (size int) {
	for _, p := range b.Parts {
		size += len(p.Data)
	}
	for _, rows := range b.Rows {
		size += rows.Size()
	}
	return size
}

// Bytes returns what [Batch.WriteTo] writes.
func (b *Batch) Bytes() ([]byte, error) {
	size := 1<<10 + b.size()
	data := bytes.NewBuffer(make([]byte, 0, size+size/64))
	_, err := b.WriteTo(data)
	return data.Bytes(), err
}

// ReadBatch undoes [Batch.WriteTo]. The result points into data. Its errors
// are marked [Bad].
func ReadBatch(data []byte) (*Batch, error) {
	index, data, err := wire.ReadIndex(data)
	if err != nil {
		return nil, Bad(err)
	}
	b := &Batch{Parts: make([]Part, len(index.Parts))}
	for i, p := range index.Parts {
		if p.Length > uint64(len(data)) {
			return nil, Bad(fmt.Errorf("batch is cut short in part %d", i+1))
		}
		b.Parts[i] = Part{
			File: fileFromWire(p.File), Offset: p.Offset, Data: data[:p.Length:p.Length],
			Last: p.Last, Abort: p.Abort, Checksum: p.Checksum,
		}
		data = data[p.Length:]
	}
	for i, run := range index.Runs {
		rows, rest, err := readRun(run, data)
		if err != nil {
			return nil, Bad(fmt.Errorf("run %d of a batch: %w", i+1, err))
		}
		b.Rows, data = append(b.Rows, rows), rest
	}
	if len(data) > 0 {
		return nil, Bad(fmt.Errorf("batch has %d bytes after its end", len(data)))
	}
	return b, nil
}

func fileToWire(f *File) *wire.File {
	return &wire.File{
		Id: f.ID, Name: []byte(f.Name), Size: f.Size,
		ModSeconds: f.ModTime.Unix(), ModNanos: uint32(f.ModTime.Nanosecond()),
		Mode: uint32(f.Mode.Perm()), Folder: f.Mode.IsDir(), Attributes: attributesToWire(f.Attributes),
	}
}

func fileFromWire(w *wire.File) File {
	f := File{
		ID: w.GetId(), Name: string(w.GetName()), Size: w.GetSize(),
		ModTime: time.Unix(w.GetModSeconds(), int64(w.GetModNanos())).UTC(),
		Mode:    fs.FileMode(w.GetMode()).Perm(), Attributes: attributesFromWire(w.GetAttributes()),
	}
	if w.GetFolder() {
		f.Mode |= fs.ModeDir
	}
	return f
}
