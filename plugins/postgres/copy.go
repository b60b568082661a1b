package postgres

import (
	"context"
	"encoding/hex"
	"io"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/copybin"
	"github.com/xflow-etl/xflow/sdk"
)

// leastBinary is how many rows repay the round trip that a binary COPY needs.
const leastBinary = 500

func (c *conn) copy(ctx context.Context, s *tables.Set) (int64, error) {
	statement := "COPY " + s.Table.SQL + " (" + tables.List(s.Columns) + ") FROM STDIN"
	input := &copyReader{rows: s.Rows, buffer: c.buffer[:0]}
	if len(s.Rows) >= leastBinary && c.pg.TxStatus() == 'T' {
		types, err := lockTypes(ctx, c.pg, s)
		if err != nil {
			return 0, err
		}
		if encoded, ok := copybin.Append(c.buffer[:0], types, s.Rows); ok {
			statement += " (FORMAT binary)"
			input = &copyReader{buffer: encoded, unread: encoded}
		}
	}
	tag, err := c.pg.CopyFrom(ctx, input, statement)
	c.buffer = input.stop()
	return tag.RowsAffected(), classify(err)
}

// lockTypes returns the OIDs of the types of a set's columns, which nobody can then alter until the transaction ends.
// It needs no privilege, since the query is never run.
func lockTypes(ctx context.Context, pg *pgconn.PgConn, s *tables.Set) ([]uint32, error) {
	query, err := pg.Prepare(ctx, "", "SELECT "+tables.List(s.Columns)+" FROM "+s.From(), nil)
	if err != nil {
		return nil, err
	}
	types := make([]uint32, len(query.Fields))
	for i, f := range query.Fields {
		types[i] = f.DataTypeOID
	}
	return types, nil
}

// A copyReader gives what is unread, and then writes rows in COPY's text format while the server takes earlier ones.
type copyReader struct {
	// mu is needed because a COPY that fails may return before its last Read.
	mu     sync.Mutex
	rows   [][]sdk.Value
	buffer []byte
	unread []byte
}

func (r *copyReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unread) == 0 {
		if len(r.rows) == 0 {
			return 0, io.EOF
		}
		out := r.buffer[:0]
		for ; len(r.rows) > 0 && len(out) <= len(p)*7/8; r.rows = r.rows[1:] {
			for _, v := range r.rows[0] {
				out = append(appendField(out, v), '\t')
			}
			out[len(out)-1] = '\n'
		}
		r.buffer, r.unread = out, out
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// stop gives up the borrowed rows, and returns the buffer.
func (r *copyReader) stop() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rows, r.unread = nil, nil
	return r.buffer
}

var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendField(dst []byte, v sdk.Value) []byte {
	switch v.Type() {
	case sdk.TypeNull:
		return append(dst, `\N`...)
	case sdk.TypeBytes:
		return hex.AppendEncode(append(dst, `\\x`...), v.Bytes())
	case sdk.TypeText, sdk.TypeJSON:
		text, start := v.Bytes(), 0
		for i, b := range text {
			if escape := escapes[b]; escape != 0 {
				dst, start = append(append(dst, text[start:i]...), '\\', escape), i+1
			}
		}
		return append(dst, text[start:]...)
	}
	return appendText(dst, v)
}
