package capture

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/xflow-etl/xflow/plugins/internal/buffer"
	"github.com/xflow-etl/xflow/plugins/internal/tables"
)

// tokenPrefix tells a list of entries from the tokens of a copy.
const tokenPrefix = "entries:"

// A flight is the entries that have been emitted, and not yet deleted.
type flight struct {
	mu   sync.Mutex
	seqs map[int64]bool

	// acking guards a session of Ack's own, as it runs beside Read.
	acking sync.Mutex
	link   tables.Link
	buffer tables.Ref
}

func (f *flight) close() {
	f.acking.Lock()
	defer f.acking.Unlock()
	_ = f.link.Close()
}

func (f *flight) reset() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seqs = map[int64]bool{}
}

func (f *flight) snapshot() map[int64]bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.seqs)
}

// add returns the token that deletes some entries, or nil if there are none.
func (f *flight) add(entries []*buffer.Entry) []byte {
	if len(entries) == 0 {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	token, last := []byte(tokenPrefix), int64(0)
	for _, e := range entries {
		f.seqs[e.Seq] = true
		token, last = binary.AppendVarint(token, e.Seq-last), e.Seq
	}
	return token
}

func (f *flight) remove(seqs []int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, seq := range seqs {
		delete(f.seqs, seq)
	}
}

// Ack implements [sdk.Acker].
func (s *source) Ack(ctx context.Context, token []byte) error {
	list, ours := bytes.CutPrefix(token, []byte(tokenPrefix))
	if !ours {
		return s.copier.Ack(ctx, token)
	}
	var seqs []int64
	for last := int64(0); len(list) > 0; {
		step, n := binary.Varint(list)
		if n <= 0 {
			return errors.New("a list of captured changes is damaged")
		}
		last, list = last+step, list[n:]
		seqs = append(seqs, last)
	}
	f := &s.flight
	f.acking.Lock()
	defer f.acking.Unlock()
	err := f.link.Use(ctx, func(conn tables.Conn) error {
		if f.buffer.SQL == "" {
			refs, err := conn.Tables(ctx)
			if f.buffer, _ = tables.Named(refs, s.name); err != nil || f.buffer.SQL == "" {
				return err
			}
		}
		return buffer.Delete(ctx, conn.(buffer.Conn), f.buffer, seqs)
	})
	if err != nil {
		f.buffer = tables.Ref{}
		return fmt.Errorf("delete what has been sent from %s: %w", s.name, err)
	}
	f.remove(seqs)
	return nil
}
