package schema

import "github.com/xflow-etl/xflow/plugins/kit/db/tables"

// OfChange reports whether one of the binding's columns describes a change, and not its row.
func (b *Binding) OfChange(at int) bool { return b.Source.Columns[b.From[at]].OfChange() }

// selectCurrent has the table's Select read only the rows that the source has, as far as the table knows.
func (b *Binding) selectCurrent(in tables.Inspector) {
	if condition := b.Retained.Current(); condition != "" {
		columns := b.Table.Columns
		b.Table.Select = in.Select(columns) + "(SELECT " + tables.List(columns) + " FROM " + b.Target.From + " WHERE " + condition + ") xflow_current"
	}
}
