package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Scan implements [sdk.Scanner].
func (s *sink) Scan(ctx context.Context, t sdk.Table, emit func(*sdk.Rows) error) error {
	return s.withScan(ctx, t, emit, func(conn tables.Conn, sc *scan) error {
		if s.newest() && sc.key != nil {
			return sc.withVersions(ctx, conn)
		}
		return snapshot.ScanTable(ctx, s.env, s.link.Dialect, conn, sc.table, sc.send)
	})
}

// withScan calls f with a scan of the table that t's records go to. A table that
// create would make is empty, and f is not called.
func (s *sink) withScan(ctx context.Context, t sdk.Table, emit func(*sdk.Rows) error, f func(tables.Conn, *scan) error) error {
	if s.Create && s.link.Absent() {
		return nil
	}
	return s.link.Use(ctx, func(conn tables.Conn) error {
		refs, err := conn.Tables(ctx)
		if err != nil {
			return fmt.Errorf("list the tables: %w", err)
		}
		d := s.destination(t, refs)
		i, err := tables.Find(d.table, refs)
		switch {
		case err != nil:
			return fmt.Errorf("table %w", err)
		case i < 0 && s.Create:
			return nil
		case i < 0:
			return fmt.Errorf("table %q does not exist", d.table)
		}
		table, err := conn.Describe(ctx, refs[i])
		if err != nil {
			return err
		}
		if err := s.inspectForScan(ctx, conn, refs, table); err != nil {
			return err
		}
		sc, err := s.newScan(t, d, table, emit)
		if err != nil {
			return fmt.Errorf("table %q: %w", table.Name, err)
		}
		return f(conn, sc)
	})
}

// A scan turns a table's rows back into records.
type scan struct {
	*sink
	*binding
	// at has the table's column for each of the records', and as the records' own.
	at   []int
	as   []*tables.Column
	out  *sdk.Rows
	emit func(*sdk.Rows) error
}

func (s *sink) newScan(t sdk.Table, d destination, table *tables.Table, emit func(*sdk.Rows) error) (*scan, error) {
	b, err := s.newBinding(t, d, table)
	if err != nil {
		return nil, err
	}
	sc := &scan{sink: s, binding: b, out: &sdk.Rows{Table: t}, emit: emit}
	for _, from := range t.Columns {
		// The binding has found every column.
		c, _ := table.Find(d.column(from.Name))
		as := &tables.Column{Column: from}
		if strings.HasPrefix(from.Native, "postgres:bit(") {
			as.Bits = from.Precision
		}
		sc.at, sc.as = append(sc.at, slices.Index(table.Columns, c)), append(sc.as, as)
	}
	return sc, nil
}

// send emits a run of the table's own rows.
func (sc *scan) send(run *sdk.Rows) error {
	sc.out.Reset()
	values := make([]sdk.Value, len(sc.at))
	for _, row := range run.All() {
		sc.fitter.Reset()
		for i, at := range sc.at {
			values[i] = row.Values[at]
			if as := sc.as[i]; as.Type > sdk.TypeNull && values[i].Type() != as.Type {
				// What cannot be converted is compared as it is.
				values[i], _ = sc.fitter.Fit(values[i], &sc.table.Columns[at].Column, as)
			}
		}
		sc.out.Append(sdk.Row{Op: row.Op, Values: values, Number: row.Number, Version: row.Version})
	}
	return sc.emit(sc.out)
}

func (sc *scan) withVersions(ctx context.Context, conn tables.Conn) error {
	store, err := conflict.Existing(ctx, conn)
	if err != nil {
		return err
	} else if store == nil {
		return snapshot.ScanTable(ctx, sc.env, sc.link.Dialect, conn, sc.table, sc.send)
	}
	tracker, err := sc.openTracker(ctx, conn, false)
	if err != nil {
		return err
	}
	records, err := tracker.Captures(ctx, conn)
	if err != nil {
		return err
	}
	var original sdk.Version
	if author := records.Author(sc.table.Name); author != "" {
		original = sdk.Version{Clock: conflict.Original, Node: author}
	}
	x, second := rowkey.NewIndex(sc.table, sc.key), tables.Link{Dialect: sc.link.Dialect}
	defer second.Close()
	var gone *sdk.Rows
	err = second.Use(ctx, func(rows tables.Conn) error {
		return snapshot.ScanTable(ctx, sc.env, second.Dialect, rows, sc.table, func(run *sdk.Rows) error {
			gone = run.Like()
			run, err := store.Attach(ctx, conn, x, run, original)
			if err != nil {
				return err
			}
			return sc.send(run)
		})
	})
	if err != nil {
		return err
	}
	err = store.Missing(ctx, conn, x, func(key []sdk.Value, v sdk.Version) error {
		row := sdk.Row{Op: sdk.OpDelete, Values: make([]sdk.Value, len(sc.table.Columns)), Version: v}
		for i, at := range x.At {
			row.Values[at] = key[i]
		}
		if gone.Append(row); !sc.env.Batch.Full(gone) {
			return nil
		}
		defer gone.Reset()
		return sc.send(gone)
	})
	if err != nil {
		return err
	}
	return sc.send(gone)
}
