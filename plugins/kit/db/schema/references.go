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
		carried := func(own ddl.ForeignKey) bool {
			// A column that was renamed by hand is described under its old name.
			renamed := slices.ContainsFunc(own.Columns, func(name string) bool { return t.Column(name) == nil })
			return own.Parent == parent.Origin && (renamed || slices.Equal(own.Columns, k.Columns))
		}
		if parent == nil || !slices.ContainsFunc(made.ForeignKeys, carried) {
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
