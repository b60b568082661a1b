package records

import (
	"bytes"
	"fmt"
	"os"

	"github.com/xflow-etl/xflow/plugins/kit/charsets"
)

// decodedInMemory is the size of the largest file whose decoded text is kept in memory.
const decodedInMemory = 2 << 20

// TempFile returns an empty file in the node's state folder, which is removed when the parsing ends.
func (in *Input) TempFile() (*os.File, error) {
	if in.scratch != "" {
		if err := os.MkdirAll(in.scratch, 0o700); err != nil {
			return nil, err
		}
	}
	f, err := os.CreateTemp(in.scratch, "texts-")
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, a crash leaves nothing behind.
	removed := os.Remove(f.Name()) == nil
	in.Defer(func() {
		_ = f.Close()
		if !removed {
			_ = os.Remove(f.Name())
		}
	})
	return f, nil
}

// newBuffer returns room for the file's decoded text.
func (in *Input) newBuffer() (charsets.Buffer, error) {
	if in.Size() <= decodedInMemory {
		return &memory{}, nil
	}
	f, err := in.TempFile()
	if err != nil {
		return nil, in.Fail(fmt.Errorf("make room for the decoded text: %w", err))
	}
	return f, nil
}

type memory struct{ bytes.Buffer }

func (m *memory) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(m.Bytes()).ReadAt(p, offset)
}

// A guardedBuffer keeps a failure to write from being blamed on the file.
type guardedBuffer struct {
	guarded
	buffer charsets.Buffer
}

func (b guardedBuffer) Write(p []byte) (int, error) {
	n, err := b.buffer.Write(p)
	if err != nil {
		return n, b.in.Fail(fmt.Errorf("keep the decoded text: %w", err))
	}
	return n, nil
}
