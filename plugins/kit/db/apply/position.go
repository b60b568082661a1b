package apply

import (
	"context"
	"fmt"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A position is the last batch that a stream applied.
type position struct {
	epoch, seq uint64
	outline    string
	asides     []aside
}

// outline tells a batch from another that a restored node has given the same
// number. That of retried rows is empty, as they are always their epoch's only batch.
func outline(b *sdk.Batch) string {
	var parts []string
	for _, run := range b.Rows {
		if run.Retried {
			return ""
		}
		if parts = append(parts, run.Table.Name, strconv.Itoa(run.Len())); run.File != nil {
			parts = append(parts, run.File.ID)
		}
	}
	return tables.ID(parts...)
}

// compare reports whether next repeats p. Unless it does that or follows p, the
// database and the node have different pasts, which only a fresh copy mends.
func (p position) compare(next position) (repeat bool, err error) {
	if p.epoch != next.epoch {
		p.seq = 0
	}
	switch {
	case next.seq == p.seq+1:
		return false, nil
	case next.seq == p.seq && next.outline == p.outline:
		return true, nil
	case next.seq > p.seq:
		return false, sdk.Lost(fmt.Errorf("the database lacks batches %d to %d, as it would if restored from a backup", p.seq+1, next.seq-1))
	}
	return false, sdk.Lost(fmt.Errorf("the database has already had a batch %d, as it would if the node's state were restored from a backup", next.seq))
}

// lockPosition first waits for any earlier transaction of the stream, since that
// of a process which was killed may still be committing.
func (t *transaction) lockPosition(ctx context.Context, stream string) (p position, err error) {
	table, id := t.own.positions, []sdk.Value{t.id(stream)}
	found, err := t.conn.Exec(ctx, tables.Statement("UPDATE ", table.SQL, " SET seq = seq WHERE ").Equal(table.Primary, id))
	if err != nil {
		return p, err
	}
	if found == 0 {
		return p, t.conn.Put(ctx, &tables.Set{Table: table, Columns: table.Primary, Rows: [][]sdk.Value{id}})
	}
	err = t.conn.Query(ctx, tables.Statement(table.Select, " WHERE ").Equal(table.Primary, id), table.Columns, func(row []sdk.Value) (err error) {
		epoch, _ := row[4].Int()
		seq, _ := row[5].Int()
		p = position{epoch: uint64(epoch), seq: uint64(seq), outline: row[6].String()}
		p.asides, err = decodeAsides(row[7].Bytes())
		return err
	})
	return p, err
}

func (t *transaction) storePosition(ctx context.Context, stream string, p position) error {
	asides, err := encodeAsides(p.asides)
	if err != nil {
		return err
	}
	return putOwn(ctx, t.conn, t.own.positions, []sdk.Value{
		t.id(stream), sdk.Text(t.env.Pipeline), sdk.Text(t.env.Block), sdk.Text(stream),
		sdk.Int(int64(p.epoch)), sdk.Int(int64(p.seq)), sdk.Text(p.outline), sdk.Raw(sdk.TypeBytes, asides),
	})
}
