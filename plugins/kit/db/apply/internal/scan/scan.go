// Package scan reads a load's table back as the records that would have made it, for verify.
package scan

import (
	"context"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/fit"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Scan turns the rows of one table back into records.
type Scan struct {
	*schema.Binding
	env    *sdk.Env
	conn   tables.Conn
	fitter fit.Fitter
	// at has the table's column for each of the records', and as the records' own.
	at   []int
	as   []*tables.Column
	out  *sdk.Rows
	emit func(*sdk.Rows) error
}

// New returns a scan of a binding's table, which has one of columns for each of the records'.
// It gives the records to emit.
func New(env *sdk.Env, conn tables.Conn, c *convert.Converter, b *schema.Binding, columns []*tables.Column, emit func(*sdk.Rows) error) *Scan {
	sc := &Scan{Binding: b, env: env, conn: conn, fitter: fit.Fitter{Converter: c}, out: &sdk.Rows{Table: b.Source}, emit: emit}
	for i, from := range b.Source.Columns {
		as := &tables.Column{Column: from}
		if strings.HasPrefix(from.Native, "postgres:bit(") {
			as.Bits = from.Precision
		}
		sc.at = append(sc.at, slices.Index(b.Table.Columns, columns[i]))
		sc.as = append(sc.as, as)
	}
	return sc
}

// All emits every row.
func (sc *Scan) All(ctx context.Context, d tables.Dialect) error {
	return snapshot.ScanTable(ctx, sc.env, d, sc.conn, sc.Table, sc.send)
}

// send emits a run of the table's own rows.
func (sc *Scan) send(run *sdk.Rows) error {
	sc.out.Reset()
	values := make([]sdk.Value, len(sc.at))
	for _, row := range run.All() {
		sc.fitter.Reset()
		for i, at := range sc.at {
			values[i] = row.Values[at]
			if as := sc.as[i]; as.Type > sdk.TypeNull && values[i].Type() != as.Type {
				// What cannot be converted is compared as it is.
				values[i], _ = sc.fitter.Fit(values[i], &sc.Table.Columns[at].Column, as)
			}
		}
		sc.out.Append(sdk.Row{Op: row.Op, Values: values, Number: row.Number, Version: row.Version})
	}
	return sc.emit(sc.out)
}

// AllWithVersions emits every row with its version, and then a delete for each row that has only a version.
func (sc *Scan) AllWithVersions(ctx context.Context, d tables.Dialect, openTracker conflict.OpenTracker) error {
	conn := sc.conn
	store, err := conflict.Existing(ctx, conn)
	if err != nil {
		return err
	}
	if store == nil {
		return sc.All(ctx, d)
	}
	tracker, err := openTracker(ctx, conn, false)
	if err != nil {
		return err
	}
	captures, err := tracker.Captures(ctx, conn)
	if err != nil {
		return err
	}
	var original sdk.Version
	if author := captures.Author(sc.Table.Name); author != "" {
		original = sdk.Version{Clock: conflict.Original, Node: author}
	}
	x, second := rowkey.NewIndex(sc.Table, sc.Key), tables.Link{Dialect: d}
	defer second.Close()
	var gone *sdk.Rows
	err = second.Use(ctx, func(rows tables.Conn) error {
		return snapshot.ScanTable(ctx, sc.env, second.Dialect, rows, sc.Table, func(run *sdk.Rows) error {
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
		row := sdk.Row{Op: sdk.OpDelete, Values: make([]sdk.Value, len(sc.Table.Columns)), Version: v}
		for i, at := range x.At {
			row.Values[at] = key[i]
		}
		gone.Append(row)
		if !sc.env.Batch.Full(gone) {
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
