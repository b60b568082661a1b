package postgres

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/copybin"
	"github.com/xflow-etl/xflow/sdk"
)

// streamChunk is about how many bytes of rows go in one message. The driver's own buffer holds 64 KiB.
const streamChunk = 56 << 10

// Stream implements [tables.Streamer], by a binary COPY.
func (c *conn) Stream(ctx context.Context, s *tables.Set, rows iter.Seq[[]sdk.Value]) error {
	t := c.traits[s.Table.SQL]
	narrow := slices.ContainsFunc(s.Columns, func(column *tables.Column) bool { return c.narrow[column] != "" })
	if !c.copies(s) || t.collided || t.deferred || narrow {
		return nil
	}
	types, err := lockTypes(ctx, c.pg, s)
	if err != nil {
		return err
	}
	encoder, ok := copybin.NewEncoder(types)
	if !ok {
		return nil
	}
	input, output := io.Pipe()
	// Should rows panic, the COPY must fail.
	defer output.CloseWithError(io.ErrUnexpectedEOF)
	var copying sync.WaitGroup
	copying.Go(func() {
		_, err = c.pg.CopyFrom(ctx, input, "COPY "+s.Table.SQL+" ("+tables.List(s.Columns)+") FROM STDIN (FORMAT binary)")
		_ = input.Close()
	})
	ids := c.encodeRows(output, encoder, s.Columns, rows)
	_ = output.Close()
	copying.Wait()

	err = classify(err)
	if violation, ok := errors.AsType[*tables.Violation](err); ok && violation.Cause == tables.Clash {
		t.collided = true
	}
	if err == nil {
		c.noteIDs(ids)
	}
	return err
}

// encodeRows writes the whole input of a COPY, which ends before the first row that the encoder does not cover.
// A write fails only once the COPY has, and that gives the cause.
func (c *conn) encodeRows(w io.Writer, encoder copybin.Encoder, columns []*tables.Column, rows iter.Seq[[]sdk.Value]) idWatch {
	ids := newIDWatch(columns)
	c.buffer = append(c.buffer[:0], copybin.Header...)
	chunk := c.buffer
	for row := range rows {
		longer, ok := encoder.AppendRow(chunk, row)
		if !ok {
			break
		}
		chunk = longer
		ids.see(row)
		if len(chunk) < streamChunk {
			continue
		}
		if _, err := w.Write(chunk); err != nil {
			return nil
		}
		chunk = chunk[:0]
	}
	_, _ = w.Write(append(chunk, copybin.Trailer...))
	c.buffer = chunk
	return ids
}
