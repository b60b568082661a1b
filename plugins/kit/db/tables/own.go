package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// The tables that the pipelines of one database share. One whose layout changes
// takes a new version in its name.
const (
	Positions = "xflow_positions_v1"
	Captures  = "xflow_captures_v1"
	Versions  = "xflow_versions_v1"
	Conflicts = "xflow_conflicts_v1"
	// Marker is SQLite's stand-in for a session variable.
	Marker = "xflow_marker_v1"
	// BufferPrefix starts the name of each extract block's buffer.
	BufferPrefix = "xflow_buffer_v1_"
)

// OwnVersion names the version of xflow's tables, for `xflow version`.
const OwnVersion = "tables 1"

// IDColumn describes a column that holds an [ID].
func IDColumn(name string) sdk.Column {
	return sdk.Column{Name: name, Type: sdk.TypeText, Precision: 32}
}

// Named returns the table that has exactly that name.
func Named(refs []Ref, name string) (r Ref, found bool) {
	if i := slices.IndexFunc(refs, func(r Ref) bool { return r.Is(name) }); i >= 0 {
		return refs[i], true
	}
	return r, false
}

// RefuseLater returns an error if a later version of one of xflow's tables is among refs.
func RefuseLater(refs []Ref, name string) error {
	for _, ref := range refs {
		if digits, ok := strings.CutPrefix(ref.Name, strings.TrimSuffix(name, "1")); ok {
			if version, _ := strconv.Atoi(digits); version > 1 {
				return fmt.Errorf("table %s was made by a later version of xflow", ref.Name)
			}
		}
	}
	return nil
}

// Existing describes one of xflow's tables, or returns nil if it is not there.
func Existing(ctx context.Context, c Catalog, layout sdk.Table) (*Table, error) {
	refs, err := c.Tables(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	ref, found := Named(refs, layout.Name)
	if err := RefuseLater(refs, layout.Name); err != nil || !found {
		return nil, err
	}
	t, err := c.Describe(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("describe table %s: %w", layout.Name, err)
	}
	if !slices.EqualFunc(t.Columns, layout.Columns, func(a *Column, b sdk.Column) bool { return a.Name == b.Name }) {
		return nil, fmt.Errorf("table %s does not have the columns that xflow gave it", layout.Name)
	}
	return t, nil
}

// Ensure is [Existing], but makes a table that is missing. It is called outside a transaction.
func Ensure(ctx context.Context, c Catalog, layout sdk.Table) (*Table, error) {
	if t, err := Existing(ctx, c, layout); t != nil || err != nil {
		return t, err
	}
	// If another process makes it first, that will do.
	failure := c.Create(ctx, layout)
	t, err := Existing(ctx, c, layout)
	if t == nil {
		err = cmp.Or(failure, err, errors.New("it was made, but is not listed under that name"))
		return nil, fmt.Errorf("create table %s, where xflow keeps its place: %w", layout.Name, err)
	}
	return t, nil
}

// Tidy drops the shared tables once no block keeps a position or a buffer here.
func Tidy(ctx context.Context, c Conn) error {
	refs, err := c.Tables(ctx)
	if err != nil || slices.ContainsFunc(refs, func(r Ref) bool { return r.Name == Positions || strings.HasPrefix(r.Name, BufferPrefix) }) {
		return err
	}
	return Drop(ctx, c, refs, Versions, Conflicts, Marker, Captures)
}

// Drop drops those of the named tables that are among refs.
func Drop(ctx context.Context, s Session, refs []Ref, names ...string) error {
	for _, name := range names {
		if ref, found := Named(refs, name); found {
			if err := Run(ctx, s, "DROP TABLE IF EXISTS "+ref.SQL); err != nil {
				return fmt.Errorf("drop table %s: %w", name, err)
			}
		}
	}
	return nil
}
