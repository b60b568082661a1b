package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A tenancy is what a block has noted of a table that it loads. It is kept among
// the claims in the table of names, as JSON, under a feed that no origin has.
type tenancy struct {
	// Found is how the table was when the block first came to it.
	Found sdk.Ownership `json:"found"`
	// Sources names the source's tables that have gone to it, up to two.
	Sources []string `json:"sources,omitempty"`
}

// tenancyFeed is the feed under which the block's tenancies are kept.
func (s *sink) tenancyFeed() sdk.Value { return s.id("", "tenancy") }

// tenants is what the table of names says of one local table.
type tenants struct {
	// own is nil until this block has noted its tenancy. claimed is set if it has loaded
	// the table all the same, as a build that noted none would have.
	own     *tenancy
	claimed bool
	others  bool
}

func (s *sink) readTenants(ctx context.Context, conn tables.Conn, names *tables.Table, local string) (t tenants, err error) {
	query := tables.Statement(names.Select, " WHERE target = ").Value(nil, sdk.Text(tables.ID(local)))
	err = conn.Query(ctx, query, names.Columns, func(row []sdk.Value) error {
		switch feed := row[0].String(); {
		case feed == s.tenancyFeed().String():
			t.own = new(tenancy)
			return json.Unmarshal(row[2].Bytes(), t.own)
		case slices.ContainsFunc(s.env.Origins, func(origin string) bool { return feed == s.id(origin).String() }):
			t.claimed = true
		default:
			t.others = true
		}
		return nil
	})
	if err != nil {
		return t, fmt.Errorf("read %s: %w", names.Name, err)
	}
	return t, nil
}

// noteTenancy records that the block loads a table, before it claims it or writes to it.
func (r *resolver) noteTenancy(ctx context.Context, local tables.Ref, run *sdk.Rows) error {
	source := run.Table
	known, err := r.readTenants(ctx, r.conn, r.own.names, local.Name)
	if err != nil {
		return err
	}
	own, changed := known.own, known.own == nil
	if own == nil {
		own = new(tenancy)
		if own.Found, err = firstSight(ctx, r.conn, local); err != nil {
			return err
		}
		if own.Found == sdk.OwnershipInherited && r.mirrors(run) {
			r.env.Log.Warn("the table had rows before its first copy, which removes none; "+
				"xflow verify lists any that the source lacks, and --repair --delete-extra removes them", "table", local.Name)
		}
	}
	if source.Captured() && len(own.Sources) < 2 && !slices.Contains(own.Sources, tables.ID(source.Name)) {
		own.Sources = append(own.Sources, tables.ID(source.Name))
		changed = true
	}
	if !changed {
		return nil
	}
	text, err := json.Marshal(own)
	if err != nil {
		return err
	}
	return putOwn(ctx, r.conn, r.own.names, []sdk.Value{r.tenancyFeed(), sdk.Text(tables.ID(local.Name)), sdk.Raw(sdk.TypeBytes, text)})
}

// mirrors reports whether run begins a copy that its table could be expected to equal.
func (s *sink) mirrors(run *sdk.Rows) bool {
	return run.First && run.Table.Captured() && len(s.env.Origins) == 1 && !s.newest() && s.Deletes != "ignore"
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

// ownership says whose a table's rows are.
func (s *sink) ownership(ctx context.Context, conn tables.Conn, local string) (sdk.Ownership, error) {
	names, err := tables.Existing(ctx, conn, namesLayout)
	if err != nil || names == nil {
		return sdk.OwnershipInherited, err
	}
	known, err := s.readTenants(ctx, conn, names, local)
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
