package postgres

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/copybin"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
	"github.com/xflow-etl/xflow/sdk"
)

// leastBinary is how many rows repay the round trips that a binary COPY needs.
const leastBinary = 500

var errUnusual = errors.New("xflow sends these rows again as text")

// A copyFormat is one way to write the input of a COPY.
type copyFormat struct {
	option, header, trailer string
	// appendRow reports whether the format covers the row.
	appendRow func(dst []byte, row []sdk.Value) ([]byte, bool)
}

var textFormat = copyFormat{appendRow: func(dst []byte, row []sdk.Value) ([]byte, bool) {
	for _, v := range row {
		dst = append(appendField(dst, v), '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst, true
}}

// copy writes a set to a table that this session has described.
func (c *conn) copy(ctx context.Context, s *tables.Set) (int64, error) {
	if len(s.Rows) >= leastBinary && c.pg.TxStatus() == 'T' {
		n, err := c.copyBinary(ctx, s)
		if !errors.Is(err, errUnusual) {
			return n, err
		}
	}
	return c.copyAs(ctx, s, textFormat)
}

// copyBinary returns errUnusual, with nothing written, if the set has a type or a value that only text covers.
func (c *conn) copyBinary(ctx context.Context, s *tables.Set) (int64, error) {
	types, err := lockTypes(ctx, c.pg, s)
	if err != nil {
		return 0, err
	}
	t := c.traits[s.Table.SQL]
	encoder, ok := copybin.NewEncoder(types)
	if !ok || (t.unusual && !encoder.Covers(s.Rows)) {
		return 0, errUnusual
	}
	if err := c.run(ctx, "SAVEPOINT xflow_binary"); err != nil {
		return 0, err
	}
	n, err := c.copyAs(ctx, s, copyFormat{option: " (FORMAT binary)", header: copybin.Header, trailer: copybin.Trailer, appendRow: encoder.AppendRow})
	switch {
	case err == nil:
		return n, c.run(ctx, "RELEASE xflow_binary")
	case errors.Is(err, errUnusual):
		t.unusual = true
		return 0, cmp.Or(c.run(ctx, "ROLLBACK TO xflow_binary; RELEASE xflow_binary"), err)
	}
	return 0, err
}

func (c *conn) copyAs(ctx context.Context, s *tables.Set, format copyFormat) (int64, error) {
	input := &copyReader{format: format, rows: s.Rows, buffer: c.buffer, unread: []byte(format.header)}
	tag, err := c.pg.CopyFrom(ctx, input, "COPY "+s.Table.SQL+" ("+tables.List(s.Columns)+") FROM STDIN"+format.option)
	c.buffer = input.stop()
	// The server answers a client that gives up as it answers a cancellation.
	if input.gaveUp && pgsql.Code(err) == "57014" {
		return 0, errUnusual
	}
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

// A copyReader gives what is unread, and then writes rows while the server takes earlier ones.
type copyReader struct {
	format copyFormat
	// mu is needed because a COPY that fails may return before its last Read.
	mu     sync.Mutex
	rows   [][]sdk.Value
	buffer []byte
	unread []byte
	// gaveUp is set at a row that the format does not cover.
	gaveUp bool
}

func (r *copyReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.unread) == 0 {
		if err := r.fill(len(p) * 7 / 8); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// fill writes the next rows, until they pass a size.
func (r *copyReader) fill(size int) error {
	if len(r.rows) == 0 {
		return io.EOF
	}
	out := r.buffer[:0]
	for ; len(r.rows) > 0 && len(out) <= size; r.rows = r.rows[1:] {
		var ok bool
		if out, ok = r.format.appendRow(out, r.rows[0]); !ok {
			r.gaveUp = true
			return errUnusual
		}
	}
	if len(r.rows) == 0 {
		out = append(out, r.format.trailer...)
	}
	r.buffer, r.unread = out, out
	return nil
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
