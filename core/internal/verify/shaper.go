package verify

import (
	"context"
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/transform"
	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
)

// errOfChanges is for a table whose target a repair would empty, since no scan gives its rows.
var errOfChanges = errors.New(OfChanges)

// A shaper gives a source's table as the recipient would be sent it.
type shaper struct {
	scanner       *service.Instance
	chain         transform.Chain
	origin, table string
	// refused counts the rows that would be set aside, and withheld all that do not come out.
	refused, withheld int
}

func (s *shaper) scan(ctx context.Context, emit func(*sdk.Rows) error) error {
	return s.scanner.Scan(ctx, sdk.Table{Name: s.table}, func(batch service.Data) error { return s.shape(ctx, batch, emit) })
}

func (s *shaper) shape(ctx context.Context, batch service.Data, emit func(*sdk.Rows) error) error {
	err := eachRun(batch, func(rows *sdk.Rows) error {
		s.withheld += rows.Len()
		return nil
	})
	if err != nil {
		return err
	}
	out, err := s.chain.Run(ctx, aside.Discard(s.origin, &s.refused), batch)
	if err != nil {
		return err
	}
	defer out.Release()
	return eachRun(out, func(rows *sdk.Rows) error {
		s.withheld -= rows.Len()
		return emit(rows)
	})
}

// layout returns what becomes of the source's table, with the key that the loads name, if they do.
func (s *shaper) layout(ctx context.Context, source sdk.Table, loadsKey []string) (t sdk.Table, err error) {
	empty, err := (&sdk.Batch{Rows: []*sdk.Rows{{Table: source}}}).Bytes()
	if err != nil {
		return t, err
	}
	err = s.shape(ctx, service.Data{Bytes: empty}, func(rows *sdk.Rows) error {
		t = rows.Table
		return nil
	})
	if err != nil {
		return t, err
	}
	// A scan shows rows and not changes, so it cannot give what was computed from a change.
	if t.OfChanges() || keyedByChange(t, loadsKey) {
		return t, errOfChanges
	}
	t.Columns = slices.DeleteFunc(slices.Clone(t.Columns), sdk.Column.OfChange)
	var key []string
	for _, name := range loadsKey {
		i, _ := names.Find(name, t.Columns, func(c sdk.Column) string { return c.Name })
		if i < 0 {
			// A name that only the target knows is for it to resolve.
			return t, nil
		}
		key = append(key, t.Columns[i].Name)
	}
	if key != nil {
		t.Key = key
	}
	return t, nil
}

// keyedByChange reports whether the table's key, or that of its loads, has a column that describes a change.
func keyedByChange(t sdk.Table, loadsKey []string) bool {
	return slices.ContainsFunc(slices.Concat(t.Key, loadsKey), func(name string) bool {
		i, _ := names.Find(name, t.Columns, func(c sdk.Column) string { return c.Name })
		return i >= 0 && t.Columns[i].OfChange()
	})
}
