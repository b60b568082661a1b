package scan

import (
	"context"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Match emits the table's row for each record that has one.
func (sc *Scan) Match(ctx context.Context, rows *sdk.Rows) error {
	records := sc.fitRecords(rows)
	if err := sc.respell(ctx, records); err != nil {
		return err
	}
	index := rowkey.NewIndex(sc.Table, sc.Key)
	keys := make([][]sdk.Value, len(records))
	for i, record := range records {
		for _, c := range index.Key {
			keys[i] = append(keys[i], record.values[sc.From[slices.Index(sc.Columns, c)]])
		}
	}
	present, err := findRows(ctx, sc.conn, index, keys)
	if err != nil {
		return err
	}
	found := &sdk.Rows{Table: sdk.Table{Columns: make([]sdk.Column, len(sc.Table.Columns))}}
	for i, record := range records {
		row := present[index.ID(keys[i])]
		if row == nil {
			continue
		}
		op := sdk.OpInsert
		if record.unfit || !sc.holds(index, row, record.values) {
			op = sdk.OpUpdate
		}
		found.Append(sdk.Row{Op: op, Values: row, Number: record.number})
	}
	return sc.send(found)
}

// findRows returns the rows that have some keys, by their IDs. A key that the database refuses has none.
func findRows(ctx context.Context, conn tables.Conn, index *rowkey.Index, keys [][]sdk.Value) (map[string][]sdk.Value, error) {
	present := map[string][]sdk.Value{}
	err := tables.SkipRefused(keys, func(some [][]sdk.Value) error {
		rows, err := index.Rows(ctx, conn, some)
		maps.Copy(present, rows)
		return err
	})
	return present, err
}

// A fittedRecord has a record's values as the table would hold them. Those of
// generated columns are among them: they are never written, but can differ.
type fittedRecord struct {
	number int64
	values []sdk.Value
	// unfit is set if some value cannot be stored, and is left absent.
	unfit bool
}

// fitRecords leaves out the records whose keys the table cannot hold.
func (sc *Scan) fitRecords(rows *sdk.Rows) (records []fittedRecord) {
	for _, row := range rows.All() {
		sc.fitter.Reset()
		record := fittedRecord{number: row.Number, values: make([]sdk.Value, len(sc.at))}
		for i, at := range sc.at {
			v, err := sc.fitter.Fit(row.Values[i], &sc.Source.Columns[i], sc.Table.Columns[at])
			if err != nil {
				record.unfit = true
			} else {
				record.values[i] = v.Clone()
			}
		}
		if !slices.ContainsFunc(sc.KeyAt, func(k int) bool { return record.values[sc.From[k]].IsNull() }) {
			records = append(records, record)
		}
	}
	return records
}

// respell gives records the values that the database would give back.
func (sc *Scan) respell(ctx context.Context, records []fittedRecord) error {
	respeller, ok := sc.conn.(tables.Respeller)
	if !ok {
		return nil
	}
	values := make([]sdk.Value, len(records))
	for column, at := range sc.at {
		for i, record := range records {
			values[i] = record.values[column]
		}
		if err := respeller.Respell(ctx, sc.Table.Columns[at], values); err != nil {
			return err
		}
		for i, record := range records {
			record.values[column] = values[i]
		}
	}
	return nil
}

// holds reports whether a row of the table has a record's values.
func (sc *Scan) holds(index *rowkey.Index, row, values []sdk.Value) bool {
	for i, at := range sc.at {
		if values[i].Type() != sdk.TypeAbsent && !index.Same(sc.Table.Columns[at], values[i], row[at]) {
			return false
		}
	}
	return true
}
