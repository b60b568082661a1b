package aside

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

const (
	// hintSource is the attribute of a run that a transform has made of another table's records. Its value is that table.
	hintSource = wire.HintPrefix + "source_table"
	// unknownSource is the name of no table.
	unknownSource = "\x00"
)

// sourceOf returns the table that a run's records were read from. The copy of a table is a file of its name.
func sourceOf(rows *sdk.Rows) string {
	if rows.File != nil {
		return rows.File.Name
	}
	return cmp.Or(rows.Attributes.Get(hintSource), rows.Table.Name)
}

// MarkSources returns a transform's output with a note on each run whose records may be from another table
// than it names, so that a fresh copy of that name does not supersede them. It returns nil if none needs one.
func MarkSources(input, output []byte) ([]byte, error) {
	if len(input) == 0 || len(output) == 0 {
		return nil, nil
	}
	given, _, err := wire.ReadIndex(input)
	if err != nil {
		return nil, err
	}
	made, _, err := wire.ReadIndex(output)
	if err != nil {
		return nil, err
	}
	if !mayMix(given.Runs, made.Runs) {
		return nil, nil
	}
	in, err := sdk.ReadBatch(input)
	if err != nil {
		return nil, err
	}
	out, err := sdk.ReadBatch(output)
	if err != nil {
		return nil, err
	}
	if !markRuns(in.Rows, out.Rows) {
		return nil, nil
	}
	data, err := out.Bytes()
	return bytes.Clone(data), err
}

// mayMix reports whether a run with no file may have records that were given under another name.
func mayMix(given, made []*wire.Run) bool {
	if len(given) == 0 || !slices.ContainsFunc(made, func(r *wire.Run) bool { return r.File == nil }) {
		return false
	}
	return !slices.EqualFunc(given, made, func(from, r *wire.Run) bool {
		return bytes.Equal(from.GetTable().GetName(), r.GetTable().GetName()) && r.Count <= from.Count
	})
}

// markRuns knows a run's source if all that were given have one, or by its place if it has not grown.
func markRuns(given, made []*sdk.Rows) (changed bool) {
	common := sourceOf(given[0])
	if slices.ContainsFunc(given, func(r *sdk.Rows) bool { return sourceOf(r) != common }) {
		common = unknownSource
	}
	for i, run := range made {
		source := common
		if len(given) == len(made) && run.Len() <= given[i].Len() {
			source = sourceOf(given[i])
		}
		if run.File == nil && run.Len() > 0 && sourceOf(run) != source {
			run.Attributes = run.Attributes.With(hintSource, source)
			changed = true
		}
	}
	return changed
}
