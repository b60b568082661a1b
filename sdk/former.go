package sdk

import (
	"strings"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// FormerNames returns the names under which the table travelled before it was renamed.
// xflow holds a table that has left a transform's tables by a rename, as that may be a mask.
func (t Table) FormerNames() []string {
	return wire.FormerNames(t.Attributes.Get(wire.HintFormerNames))
}

// SetFormerNames sets what [Table.FormerNames] returns.
func (t *Table) SetFormerNames(names []string) {
	t.Attributes = t.Attributes.With(wire.HintFormerNames, strings.Join(names, "\x00"))
}
