package format

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

const maxParts = 1000

// A piece is a range of one of the layout's files, which starts at start in the output.
type piece struct {
	file                  int
	start, offset, length int64
}

func (l layout) batches() (batches [][]piece) {
	var start, room int64
	for i, f := range l.Files {
		for offset := int64(0); ; {
			if room == 0 || len(batches[len(batches)-1]) == maxParts {
				batches, room = append(batches, nil), l.BatchBytes
			}
			length := min(room, f.Size-offset)
			batches[len(batches)-1] = append(batches[len(batches)-1], piece{i, start, offset, length})
			if room, offset = room-length, offset+length; offset == f.Size {
				break
			}
		}
		start += f.Size
	}
	return batches
}

// A batchRoom is the memory in which one batch after another is made.
type batchRoom struct {
	parts []byte
	batch bytes.Buffer
}

// batch returns what lasts until room is used again.
func (p *packet) batch(output io.ReaderAt, pieces []piece, room *batchRoom) ([]byte, error) {
	var size int64
	for _, c := range pieces {
		size += c.length
	}
	room.parts = slices.Grow(room.parts[:0], int(size))
	free := room.parts[:size]
	var b sdk.Batch
	for _, c := range pieces {
		f := p.layout.Files[c.file]
		part := sdk.Part{
			File: sdk.File{
				ID: fmt.Sprintf("%d-%d-%d", p.mark.Epoch, p.mark.Seq, c.file), Name: string(f.Name), Size: f.Size, ModTime: time.Unix(f.Seconds, 0), Mode: f.Mode,
				Attributes: f.Attributes,
			},
			Offset: c.offset, Data: free[:c.length], Last: c.offset+c.length == f.Size,
		}
		free = free[c.length:]
		if part.Last {
			part.Checksum = f.Checksum
		}
		if _, err := output.ReadAt(part.Data, c.start+c.offset); err != nil {
			return nil, fmt.Errorf("read %s: %w", p.outputPath(), err)
		}
		b.Parts = append(b.Parts, part)
	}
	room.batch.Reset()
	_, err := b.WriteTo(&room.batch)
	return room.batch.Bytes(), err
}

// readAhead yields some batches of the output, each borrowed until the next. It reads one while the caller has the one before.
func (p *packet) readAhead(output *os.File, batches [][]piece) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var (
			rooms   [2]batchRoom
			next    []byte
			nextErr error
			reading sync.WaitGroup
		)
		defer reading.Wait()
		start := func(i int) {
			if i == len(batches) {
				return
			}
			reading.Go(func() {
				next, nextErr = p.batch(output, batches[i], &rooms[i%len(rooms)])
				last := batches[i][len(batches[i])-1]
				uncache(output, last.start+last.offset+last.length)
			})
		}
		start(0)
		for i := range batches {
			reading.Wait()
			if nextErr != nil {
				yield(nil, nextErr)
				return
			}
			data := next
			start(i + 1)
			if !yield(data, nil) {
				return
			}
		}
	}
}
