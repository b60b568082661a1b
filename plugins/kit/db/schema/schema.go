// Package schema finds the table that a load writes each run of records to, and holds all of a
// load's DDL. A [Schema] gives a [Binding] for each run, which the other parts of the load work by.
package schema

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/deferred"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/retain"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// ErrOwn refuses a table that would be one of xflow's own.
var ErrOwn = fmt.Errorf("names that start with %q are xflow's own", tables.OwnPrefix)

// Options are the settings of a load that say where records go.
type Options struct {
	Table   string
	Key     []string
	Create  bool
	Aliases tables.Aliases
	// Mirror is set if a table is meant to equal its one source's.
	Mirror bool
	// Gathers is set if rows of several nodes may meet under one key, with no versions to judge them.
	Gathers bool
	// Retain names the columns that tables have beside the records' own.
	Retain retain.Policy
	// Full is set if tables are made with all of their sources' schema, and Lower if with names in lower case.
	Full, Lower bool
	// KeepsRows is set if a table keeps rows that its source has lost.
	KeepsRows bool
	convert.Options
}

// A Schema finds, and may make, the tables that one block loads. It keeps no description
// from one batch to the next, since a column that was narrowed meanwhile would round without a word.
type Schema struct {
	mapping  *mapping
	register *register
	triggers triggerWrites
	builder  *deferred.Builder
}

// New returns the schema of a block.
func New(block *load.Block, o Options) *Schema {
	return &Schema{
		mapping: &mapping{Options: o, block: block}, register: &register{block: block}, triggers: triggerWrites{}, builder: deferred.New(block),
	}
}

// Forget drops what is remembered of xflow's tables. Call it when the database may have been replaced.
func (s *Schema) Forget() {
	s.register.forget()
	s.builder.Forget()
}

// Bind returns a binding for each run of b that has rows. refs are the database's tables.
// It comes before the transaction, which MySQL would commit to make a table.
func (s *Schema) Bind(ctx context.Context, conn load.Conn, refs []tables.Ref, b *sdk.Batch) ([]*Binding, error) {
	if err := s.register.ensure(ctx, conn, refs); err != nil {
		return nil, err
	}
	r := &resolver{
		mapping: s.mapping, register: s.register, triggers: s.triggers, block: s.mapping.block, conn: conn, origin: b.Origin, refs: refs,
		described: map[string]*tables.Table{}, inspected: map[string]*Target{}, builder: s.builder,
	}
	return r.bind(ctx, b)
}

// Find returns the binding of source to a table that exists, with a Select that reads the rows
// which a load would write. It writes nothing, and returns nil for a table that Bind would make.
// columns has the table's column for each of source's, generated ones too.
func (s *Schema) Find(ctx context.Context, conn load.Conn, source sdk.Table) (b *Binding, columns []*tables.Column, err error) {
	refs, err := conn.Tables(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("list the tables: %w", err)
	}
	d := s.mapping.destination(source, refs)
	i, err := tables.Find(d.table, refs)
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("table %w", err)
	case i < 0 && s.mapping.Create:
		return nil, nil, nil
	case i < 0:
		return nil, nil, fmt.Errorf("table %q does not exist", d.table)
	}
	table, err := conn.Describe(ctx, refs[i])
	if err != nil {
		return nil, nil, err
	}
	target, err := inspect(ctx, conn, refs, table, func(heir string) (bool, error) {
		existing, err := s.existing(ctx, conn)
		if existing == nil {
			return false, err
		}
		return existing.loads(ctx, conn, heir)
	})
	if err != nil {
		return nil, nil, err
	}
	if b, err = s.mapping.newBinding(source, d, table); err != nil {
		return nil, nil, fmt.Errorf("table %q: %w", table.Name, err)
	}
	b.Target = target
	b.selectCurrent(conn)
	for _, from := range source.Columns {
		// The binding has found every column.
		c, _ := table.Find(d.column(from.Name))
		columns = append(columns, c)
	}
	return b, columns, nil
}

// existing returns the register as the database has it now, or nil if it has none.
func (s *Schema) existing(ctx context.Context, conn tables.Conn) (*register, error) {
	table, err := tables.Existing(ctx, conn, NamesLayout)
	if table == nil {
		return nil, err
	}
	return &register{block: s.mapping.block, table: table}, nil
}

// Ownership says whose a table's rows are.
func (s *Schema) Ownership(ctx context.Context, conn tables.Conn, local string) (sdk.Ownership, error) {
	existing, err := s.existing(ctx, conn)
	if existing == nil {
		return sdk.OwnershipInherited, err
	}
	return existing.ownership(ctx, conn, local)
}

// Loads reports whether the block has ever loaded a table. It follows a call of Bind.
func (s *Schema) Loads(ctx context.Context, conn tables.Conn, local string) (bool, error) {
	return s.register.loads(ctx, conn, local)
}

// SourceName returns the name that an origin's records for a local table have, as far as that
// is known. It follows a call of Bind.
func (s *Schema) SourceName(ctx context.Context, conn tables.Conn, origin, local string) (string, error) {
	for label, alias := range s.mapping.Aliases {
		if alias.Table == local {
			return label, nil
		}
	}
	sources, err := s.register.sources(ctx, conn, origin)
	return cmp.Or(sources[tables.ID(local)], local), err
}

// Fed lists the tables of some origins' databases that the block is known to load, by the
// names that travel, together with the captured tables of runs.
func (s *Schema) Fed(ctx context.Context, conn tables.Conn, origins []string, runs []*sdk.Rows) ([]string, error) {
	existing, err := s.existing(ctx, conn)
	if err != nil {
		return nil, err
	}
	fed := map[string]bool{}
	for i := 0; existing != nil && i < len(origins); i++ {
		sources, err := existing.sources(ctx, conn, origins[i])
		if err != nil {
			return nil, err
		}
		for _, name := range sources {
			fed[name] = true
		}
	}
	for _, run := range runs {
		if run.Table.Captured() {
			fed[run.Table.Name] = true
		}
	}
	if len(fed) == 0 {
		return nil, nil
	}
	// The register has no source for a table that an alias names.
	for label, alias := range s.mapping.Aliases {
		if alias.Table != "" {
			fed[label] = true
		}
	}
	return slices.Sorted(maps.Keys(fed)), nil
}

// Filled returns those of some captured tables, by the names that travel, whose local ones have
// rows. With onlyInherited, it leaves out any that was empty when the block came to it.
func (s *Schema) Filled(ctx context.Context, conn tables.Conn, sources []string, onlyInherited bool) (filled []string, err error) {
	refs, err := conn.Tables(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	existing, err := s.existing(ctx, conn)
	if err != nil {
		return nil, err
	}
	for _, source := range sources {
		// A name that is unclear is reported when its rows come.
		i, _ := tables.Find(s.mapping.tableFor(source, true, refs).table, refs)
		if i < 0 {
			continue
		}
		if onlyInherited && existing != nil {
			known, err := existing.tenants(ctx, conn, refs[i].Name)
			if err != nil {
				return nil, err
			}
			if known.own != nil && known.own.Found == sdk.OwnershipOwn {
				continue
			}
		}
		found, err := firstSight(ctx, conn, refs[i])
		if err != nil {
			return nil, err
		}
		if found == sdk.OwnershipInherited {
			filled = append(filled, source)
		}
	}
	return filled, nil
}
