package batch

import (
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/sdk"
)

// Doubts gathers those of one transaction, each once.
type Doubts struct{ List []sdk.Doubt }

// Add doubts the table of a binding.
func (d *Doubts) Add(b *schema.Binding, reason string) { d.AddTo(b.Source.Name, reason) }

// AddTo takes the name that a table's records have.
func (d *Doubts) AddTo(table, reason string) {
	doubt := sdk.Doubt{Table: table, Reason: reason}
	if !slices.Contains(d.List, doubt) {
		d.List = append(d.List, doubt)
	}
}

// AddIfCaptured leaves out the records of files: a table may be meant to work them over.
func (d *Doubts) AddIfCaptured(b *schema.Binding, reason string) {
	if b.Captured {
		d.Add(b, reason)
	}
}
