package schema

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// NamesLayout is xflow's table of names. It has the source table that each local one has had
// from each origin, and each block's tenancies.
var NamesLayout = sdk.Table{Name: "xflow_names_v1", Key: []string{"feed", "target"}, Columns: []sdk.Column{
	tables.IDColumn("feed"), tables.IDColumn("target"), {Name: "source", Type: sdk.TypeBytes},
}}

// Feeds returns the first column of each row that a block may have in the table of names.
func Feeds(block *load.Block) []sdk.Value {
	feeds := []sdk.Value{tenancyFeed(block)}
	for _, origin := range block.Env.Origins {
		feeds = append(feeds, block.ID(origin))
	}
	return feeds
}

func tenancyFeed(block *load.Block) sdk.Value { return block.ID("", "tenancy") }

// A tenancy is what a block has noted of a table that it loads. It is kept
// in the table of names, as JSON, under a feed that no origin has.
type tenancy struct {
	// Found is how the table was when the block first came to it.
	Found sdk.Ownership `json:"found"`
	// Sources names the source's tables that have gone to it, up to two.
	Sources []string `json:"sources,omitempty"`
}

// tenants is what the table of names says of one local table.
type tenants struct {
	// own is nil until this block has noted its tenancy. sourced is set if it has loaded
	// the table all the same, as a build that noted none would have.
	own     *tenancy
	sourced bool
	others  bool
}

// A register is one block's view of the table of names.
type register struct {
	block *load.Block
	table *tables.Table
	// noted has the block's tenancies that are known to be stored, by local table. Only the
	// block writes them, so they hold for as long as the table and the database are the same.
	noted map[string]tenancy
}

func (g *register) forget() { g.table, g.noted = nil, nil }

func (g *register) ensure(ctx context.Context, conn tables.Conn, refs []tables.Ref) error {
	table, err := load.EnsureOwn(ctx, conn, refs, NamesLayout, g.table)
	if table != g.table {
		g.table, g.noted = table, map[string]tenancy{}
	}
	return err
}

func (g *register) tenants(ctx context.Context, conn tables.Conn, local string) (t tenants, err error) {
	feeds := Feeds(g.block)
	query := tables.Statement(g.table.Select, " WHERE target = ").Value(nil, sdk.Text(tables.ID(local)))
	err = conn.Query(ctx, query, g.table.Columns, func(row []sdk.Value) error {
		switch slices.IndexFunc(feeds, func(feed sdk.Value) bool { return feed.String() == row[0].String() }) {
		case -1:
			t.others = true
		case 0:
			t.own = new(tenancy)
			return json.Unmarshal(row[2].Bytes(), t.own)
		default:
			t.sourced = true
		}
		return nil
	})
	if err != nil {
		return t, fmt.Errorf("read %s: %w", g.table.Name, err)
	}
	return t, nil
}

// note records that the block loads source into a table, before it writes there. It
// reports whether this is the first time, and the table has rows.
func (g *register) note(ctx context.Context, conn tables.Conn, local tables.Ref, source sdk.Table) (hadRows bool, err error) {
	own, stored := g.noted[local.Name]
	if !stored {
		known, err := g.tenants(ctx, conn, local.Name)
		if err != nil {
			return false, err
		}
		stored = known.own != nil
		if stored {
			own = *known.own
		} else if own.Found, err = firstSight(ctx, conn, local); err != nil {
			return false, err
		}
	}
	id := tables.ID(source.Name)
	another := source.Captured() && len(own.Sources) < 2 && !slices.Contains(own.Sources, id)
	if another {
		own.Sources = append(slices.Clone(own.Sources), id)
	}
	if another || !stored {
		text, err := json.Marshal(own)
		if err != nil {
			return false, err
		}
		row := []sdk.Value{tenancyFeed(g.block), sdk.Text(tables.ID(local.Name)), sdk.Raw(sdk.TypeBytes, text)}
		if err := load.PutOwn(ctx, conn, g.table, row); err != nil {
			return false, err
		}
	}
	g.noted[local.Name] = own
	return !stored && own.Found == sdk.OwnershipInherited, nil
}

func firstSight(ctx context.Context, conn tables.Conn, local tables.Ref) (sdk.Ownership, error) {
	filled, err := tables.Exists(ctx, conn, tables.Statement("SELECT 1 FROM ", local.SQL))
	switch {
	case err != nil:
		return "", fmt.Errorf("read table %q: %w", local.Name, err)
	case !filled:
		return sdk.OwnershipOwn, nil
	}
	return sdk.OwnershipInherited, nil
}

func (g *register) loads(ctx context.Context, conn tables.Conn, local string) (bool, error) {
	if _, noted := g.noted[local]; noted {
		return true, nil
	}
	known, err := g.tenants(ctx, conn, local)
	return known.own != nil || known.sourced, err
}

func (g *register) ownership(ctx context.Context, conn tables.Conn, local string) (sdk.Ownership, error) {
	known, err := g.tenants(ctx, conn, local)
	switch {
	case err != nil:
		return "", err
	case known.others || (known.own != nil && len(known.own.Sources) > 1):
		return sdk.OwnershipShared, nil
	case known.own != nil:
		return known.own.Found, nil
	}
	return sdk.OwnershipInherited, nil
}

// sources returns the table of an origin's that each local one has had, by the local one's ID.
func (g *register) sources(ctx context.Context, conn tables.Conn, origin string) (map[string]string, error) {
	sources := map[string]string{}
	query := tables.Statement(g.table.Select, " WHERE feed = ").Value(nil, g.block.ID(origin))
	err := conn.Query(ctx, query, g.table.Columns, func(row []sdk.Value) error {
		sources[row[1].String()] = row[2].String()
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", g.table.Name, err)
	}
	return sources, nil
}

func (g *register) setSource(ctx context.Context, conn tables.Conn, origin, local, source string) error {
	return load.PutOwn(ctx, conn, g.table, []sdk.Value{g.block.ID(origin), sdk.Text(tables.ID(local)), sdk.Raw(sdk.TypeBytes, []byte(source))})
}
