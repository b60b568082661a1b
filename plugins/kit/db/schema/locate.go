package schema

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Place is where a load's settings send the records of one table.
type Place struct{ destination destination }

// Place returns that of some records. refs are the database's tables.
func (s *Schema) Place(source sdk.Table, refs []tables.Ref) Place {
	return Place{s.mapping.destination(source, refs)}
}

// Keyed reports whether a setting names the key.
func (s *Schema) Keyed() bool { return len(s.mapping.Key) > 0 }

// Table returns the local name of their table, which may not exist.
func (p Place) Table() string { return p.destination.table }

// Chosen reports whether a setting names that table.
func (p Place) Chosen() bool { return p.destination.chosen }

// Column returns the local name for one of their columns.
func (p Place) Column(name string) string { return p.destination.column(name) }

// Aliased reports whether an alias names one of their columns.
func (p Place) Aliased(name string) bool { return p.destination.columns[name] != "" }

// Occupant returns the origin's table whose rows a local one holds, or "" if it is free for another.
func (s *Schema) Occupant(ctx context.Context, conn tables.Conn, origin, local string) (string, error) {
	g, err := s.existing(ctx, conn)
	if g == nil {
		return "", err
	}
	sources, err := g.sources(ctx, conn, origin)
	source := sources[tables.ID(local)]
	if s.mapping.Aliases[source].Table != "" {
		return "", err
	}
	return source, err
}

// A Move is the rename of a table here, which follows that of its source's.
type Move struct {
	Origin string
	// From and To are local names. They are the same if the source's differ only in a letter case that the load folds.
	From, To string
	// Source is the new name that travels.
	Source string
}

// Move calls rename, and gives the table's new name all that the block has noted of the old. It may be repeated after any failure.
func (s *Schema) Move(ctx context.Context, conn tables.Conn, m Move, rename func() error) error {
	s.Forget()
	g, err := s.existing(ctx, conn)
	if err != nil {
		return err
	}
	if g == nil {
		return rename()
	}
	if err := g.copyNotes(ctx, conn, m); err != nil {
		return fmt.Errorf("note the table's new name in %s: %w", g.table.Name, err)
	}
	if err := rename(); err != nil || m.From == m.To {
		return err
	}
	for _, feed := range append(Feeds(g.block), g.block.ID(m.Origin)) {
		row := []sdk.Value{feed, sdk.Text(tables.ID(m.From))}
		if _, err := conn.Exec(ctx, tables.Statement("DELETE FROM ", g.table.SQL, " WHERE ").Equal(g.table.Columns[:len(row)], row)); err != nil {
			return err
		}
	}
	return nil
}

func (g *register) copyNotes(ctx context.Context, conn tables.Conn, m Move) error {
	known, err := g.tenants(ctx, conn, m.From)
	if err != nil || known.own == nil {
		return err
	}
	// A table that has had one source has had the renamed one, under whichever of its former names.
	if len(known.own.Sources) == 1 {
		known.own.Sources[0] = tables.ID(m.Source)
	}
	text, err := json.Marshal(known.own)
	if err != nil {
		return err
	}
	if err := load.PutOwn(ctx, conn, g.table, []sdk.Value{tenancyFeed(g.block), sdk.Text(tables.ID(m.To)), sdk.Raw(sdk.TypeBytes, text)}); err != nil {
		return err
	}
	return g.setSource(ctx, conn, m.Origin, m.To, m.Source)
}

// RenderInFull is [Schema.Render] as if the load carried the full schema.
func (s *Schema) RenderInFull(ctx context.Context, conn tables.Conn, source sdk.Table, local string) (*design.Rendered, *ddl.Table, error) {
	full := *s.mapping
	full.Full = true
	return (&Schema{mapping: &full}).Render(ctx, conn, source, local)
}
