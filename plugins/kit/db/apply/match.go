package apply

import (
	"context"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Match implements [sdk.Matcher].
func (s *sink) Match(ctx context.Context, rows *sdk.Rows) (sdk.Match, error) {
	m := sdk.Match{Rows: &sdk.Rows{Table: rows.Table}, Ownership: sdk.OwnershipOwn}
	keep := func(found *sdk.Rows) error {
		for _, row := range found.All() {
			m.Rows.Append(row)
		}
		return nil
	}
	err := s.withScan(ctx, rows.Table, keep, func(conn tables.Conn, sc *scan) (err error) {
		m.Rows.Table.Key = sc.keyNames
		if m.Ownership, err = s.ownership(ctx, conn, sc.table.Name); err != nil || sc.key == nil {
			return err
		}
		return sc.match(ctx, conn, rows)
	})
	return m, err
}

// match sends the table's row for each record that has one.
func (sc *scan) match(ctx context.Context, conn tables.Conn, rows *sdk.Rows) error {
	records := sc.fitRecords(rows)
	if err := sc.respell(ctx, conn, records); err != nil {
		return err
	}
	index := rowkey.NewIndex(sc.table, sc.key)
	keys := make([][]sdk.Value, len(records))
	for i, record := range records {
		for _, c := range index.Key {
			keys[i] = append(keys[i], record.values[sc.from[slices.Index(sc.columns, c)]])
		}
	}
	present, err := findRows(ctx, conn, index, keys)
	if err != nil {
		return err
	}
	found := &sdk.Rows{Table: sdk.Table{Columns: make([]sdk.Column, len(sc.table.Columns))}}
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
func (sc *scan) fitRecords(rows *sdk.Rows) (records []fittedRecord) {
	for _, row := range rows.All() {
		sc.fitter.Reset()
		record := fittedRecord{number: row.Number, values: make([]sdk.Value, len(sc.at))}
		for i, at := range sc.at {
			v, err := sc.fitter.Fit(row.Values[i], &sc.source.Columns[i], sc.table.Columns[at])
			if err != nil {
				record.unfit = true
			} else {
				record.values[i] = v.Clone()
			}
		}
		if !slices.ContainsFunc(sc.keyAt, func(k int) bool { return record.values[sc.from[k]].IsNull() }) {
			records = append(records, record)
		}
	}
	return records
}

// respell gives records the values that the database would give back.
func (sc *scan) respell(ctx context.Context, conn tables.Conn, records []fittedRecord) error {
	respeller, ok := conn.(tables.Respeller)
	if !ok {
		return nil
	}
	values := make([]sdk.Value, len(records))
	for column, at := range sc.at {
		for i, record := range records {
			values[i] = record.values[column]
		}
		if err := respeller.Respell(ctx, sc.table.Columns[at], values); err != nil {
			return err
		}
		for i, record := range records {
			record.values[column] = values[i]
		}
	}
	return nil
}

// holds reports whether a row of the table has a record's values.
func (sc *scan) holds(index *rowkey.Index, row, values []sdk.Value) bool {
	for i, at := range sc.at {
		if values[i].Type() != sdk.TypeAbsent && !index.Same(sc.table.Columns[at], values[i], row[at]) {
			return false
		}
	}
	return true
}
