package schema

import (
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// Parents returns the tables to which t has the foreign keys of a full schema. It fails if such
// a key is on a column that is no longer among those which the source fills.
func (s *Schema) Parents(ctx context.Context, conn tables.Conn, t *tables.Table, filled []*tables.Column) (names []string, err error) {
	made, err := s.builder.Description(ctx, conn, t.Name)
	if made == nil {
		return nil, err
	}
	for _, k := range t.Parents {
		parent, err := s.builder.Description(ctx, conn, k.Table)
		if err != nil {
			return nil, err
		}
		if parent == nil || !carried(t, k, made, parent) {
			continue
		}
		for _, name := range k.Columns {
			if !slices.Contains(filled, t.Column(name)) {
				return nil, fmt.Errorf("table %q has a foreign key on column %q, which the source no longer sends; drop that key, and add any that xflow schema prints", t.Name, name)
			}
		}
		names = append(names, k.Table)
	}
	return names, nil
}

// carried reports whether one of t's foreign keys is among those that its description has to a parent.
func carried(t *tables.Table, k tables.Parent, made, parent *ddl.Table) bool {
	described := slices.DeleteFunc(slices.Clone(made.ForeignKeys), func(own ddl.ForeignKey) bool { return own.Parent != parent.Origin })
	present := slices.DeleteFunc(slices.Clone(t.Parents), func(other tables.Parent) bool { return other.Table != k.Table })
	return slices.ContainsFunc(described, func(own ddl.ForeignKey) bool {
		// A column that was renamed by hand is described under its old name. Its key cannot be told from one that was added by hand.
		renamed := slices.ContainsFunc(own.Columns, func(name string) bool { return t.Column(name) == nil })
		return slices.Equal(own.Columns, k.Columns) || (renamed && len(present) <= len(described))
	})
}
