// Package position makes a load take effect exactly once. In each batch's own transaction it
// stores the stream's position, the rows that were set aside, and which records of a file were appended.
package position

import (
	"context"
	"fmt"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Layout is xflow's table of positions.
var Layout = sdk.Table{Name: tables.Positions, Key: []string{"id"}, Columns: []sdk.Column{
	tables.IDColumn("id"), {Name: "pipeline", Type: sdk.TypeText}, {Name: "block", Type: sdk.TypeText}, {Name: "stream", Type: sdk.TypeText},
	{Name: "epoch", Type: sdk.TypeInt}, {Name: "seq", Type: sdk.TypeInt}, tables.IDColumn("outline"), {Name: "aside", Type: sdk.TypeBytes},
}}

// A Position is the last batch that a stream applied.
type Position struct {
	Epoch, Seq uint64
	Outline    string
	// Asides are what the batch set aside.
	Asides []Aside
}

// Of returns the position of a batch, with nothing set aside yet.
func Of(m sdk.Mark, b *sdk.Batch) Position {
	return Position{Epoch: m.Epoch, Seq: m.Seq, Outline: outline(b)}
}

// outline tells a batch from another that a restored node has given the same
// number. That of retried rows is empty, as they are always their epoch's only batch.
func outline(b *sdk.Batch) string {
	var parts []string
	for _, run := range b.Rows {
		if run.Retried {
			return ""
		}
		parts = append(parts, run.Table.Name, strconv.Itoa(run.Len()))
		if run.File != nil {
			parts = append(parts, run.File.ID)
		}
	}
	return tables.ID(parts...)
}

// Compare reports whether next repeats p. Unless it does that or follows p, the
// database and the node have different pasts, which only a fresh copy mends.
func (p Position) Compare(next Position) (repeat bool, err error) {
	if p.Epoch != next.Epoch {
		p.Seq = 0
	}
	switch {
	case next.Seq == p.Seq+1:
		return false, nil
	case next.Seq == p.Seq && next.Outline == p.Outline:
		return true, nil
	case next.Seq > p.Seq:
		return false, sdk.Lost(fmt.Errorf("the database lacks batches %d to %d, as it would if restored from a backup", p.Seq+1, next.Seq-1))
	}
	return false, sdk.Lost(fmt.Errorf("the database has already had a batch %d, as it would if the node's state were restored from a backup", next.Seq))
}

// Reached reports whether p is at other, or past it.
func (p Position) Reached(other Position) bool {
	return p.Epoch > other.Epoch || (p.Epoch == other.Epoch && p.Seq >= other.Seq)
}

// A Store keeps one block's positions in its database.
type Store struct {
	block *load.Block
	table *tables.Table
}

// NewStore returns the store of a block.
func NewStore(block *load.Block) *Store { return &Store{block: block} }

// Ensure makes the table if it is missing. It is called outside a transaction, before Lock and Save.
func (s *Store) Ensure(ctx context.Context, conn tables.Conn, refs []tables.Ref) error {
	table, err := load.EnsureOwn(ctx, conn, refs, Layout, s.table)
	if err != nil {
		return err
	}
	if p, ok := conn.(publisher); ok && table != s.table {
		if err := p.PublishOwn(ctx, table); err != nil {
			return fmt.Errorf("have the log record table %s: %w", Layout.Name, err)
		}
	}
	s.table = table
	return nil
}

// A publisher is a session whose database logs only the tables that it is asked to.
type publisher interface {
	// PublishOwn has the log record one of xflow's tables for each block that reads it.
	PublishOwn(ctx context.Context, t *tables.Table) error
}

// Lock returns a stream's position. It first waits for any earlier transaction of the stream,
// since that of a process which was killed may still be committing.
func (s *Store) Lock(ctx context.Context, conn tables.Conn, stream string) (Position, error) {
	id := []sdk.Value{s.block.ID(stream)}
	found, err := conn.Exec(ctx, tables.Statement("UPDATE ", s.table.SQL, " SET seq = seq WHERE ").Equal(s.table.Primary, id))
	if err != nil {
		return Position{}, err
	}
	if found == 0 {
		return Position{}, conn.Put(ctx, &tables.Set{Table: s.table, Columns: s.table.Primary, Rows: [][]sdk.Value{id}})
	}
	return read(ctx, conn, s.table, id)
}

// LogTrail writes a trail in the row that Lock has taken, so that the database's log has it
// before the changes that it is for. Save then puts the row right.
func (s *Store) LogTrail(ctx context.Context, conn tables.Conn, stream string, trail conflict.Trail) error {
	update := tables.Statement("UPDATE ", s.table.SQL, " SET ").Assign(s.table.Column(conflict.TrailColumn), sdk.Text(conflict.TrailPrefix+string(trail)))
	_, err := conn.Exec(ctx, update.Add(" WHERE ").Equal(s.table.Primary, []sdk.Value{s.block.ID(stream)}))
	return err
}

// Peek returns a stream's position, and neither writes nor locks. It is zero if there is none.
func (s *Store) Peek(ctx context.Context, conn tables.Conn, stream string) (Position, error) {
	table, err := tables.Existing(ctx, conn, Layout)
	if table == nil {
		return Position{}, err
	}
	return read(ctx, conn, table, []sdk.Value{s.block.ID(stream)})
}

func read(ctx context.Context, conn tables.Conn, table *tables.Table, id []sdk.Value) (p Position, err error) {
	err = conn.Query(ctx, tables.Statement(table.Select, " WHERE ").Equal(table.Primary, id), table.Columns, func(row []sdk.Value) (err error) {
		epoch, _ := row[4].Int()
		seq, _ := row[5].Int()
		p = Position{Epoch: uint64(epoch), Seq: uint64(seq), Outline: row[6].String()}
		p.Asides, err = decodeAsides(row[7].Bytes())
		return err
	})
	return p, err
}

// Save stores a stream's position, in the transaction that applies its batch.
func (s *Store) Save(ctx context.Context, conn tables.Conn, stream string, p Position) error {
	asides, err := encodeAsides(p.Asides)
	if err != nil {
		return err
	}
	return load.PutOwn(ctx, conn, s.table, []sdk.Value{
		s.block.ID(stream), sdk.Text(s.block.Env.Pipeline), sdk.Text(s.block.Env.Block), sdk.Text(stream),
		sdk.Int(int64(p.Epoch)), sdk.Int(int64(p.Seq)), sdk.Text(p.Outline), sdk.Raw(sdk.TypeBytes, asides),
	})
}

// Any reports whether any stream of the block has a position.
func (s *Store) Any(ctx context.Context, conn tables.Conn) (bool, error) {
	table, err := tables.Existing(ctx, conn, Layout)
	if table == nil {
		return false, err
	}
	query := tables.Statement("SELECT 1 FROM ", table.SQL, " WHERE seq > 0 AND ")
	return tables.Exists(ctx, conn, query.Equal(table.Columns[1:3], []sdk.Value{sdk.Text(s.block.Env.Pipeline), sdk.Text(s.block.Env.Block)}))
}
