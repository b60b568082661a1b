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
	"github.com/xflow-etl/xflow/sdk/wire"
)

// errOfChanges is for a table whose target a repair would empty, since no scan gives its rows.
var errOfChanges = errors.New(OfChanges)

// A shaper gives a source's table as the recipient would be sent it.
type shaper struct {
	scanner       *service.Instance
	chain         transform.Chain
	origin, table string
	// only, unless it is empty, names the one that is wanted of the several tables that transforms make.
	only string
	// refused counts the rows that would be set aside, and withheld all that do not come out.
	refused, withheld int
}

// A product is one of the tables that transforms make of a source's. Most have just one.
type product struct {
	// name is what reports call it. One of a table's products has that table's name.
	name          string
	source, table sdk.Table
	// several is set if the source's table has other products.
	several bool
}

func (s *shaper) scan(ctx context.Context, emit func(*sdk.Rows) error) error {
	return s.scanner.Scan(ctx, sdk.Table{Name: s.table}, func(batch service.Data) error { return s.shape(ctx, batch, emit) })
}

// shape counts after each step, so that one which adds rows does not hide one which withholds some.
func (s *shaper) shape(ctx context.Context, batch service.Data, emit func(*sdk.Rows) error) error {
	batch = batch.Share()
	defer func() { batch.Release() }()
	for i := range s.chain {
		given := countRows(batch)
		out, err := s.chain[i:i+1].Run(ctx, aside.Discard(s.origin, &s.refused), batch)
		if err != nil {
			return err
		}
		batch.Release()
		batch = out
		s.withheld += max(given-countRows(batch), 0)
	}
	return eachRun(batch, func(rows *sdk.Rows) error {
		if s.only != "" && rows.Table.Name != s.only {
			return nil
		}
		return emit(rows)
	})
}

// countRows leaves a damaged batch for its reader to report.
func countRows(batch service.Data) (count int) {
	index, _, _ := wire.ReadIndex(batch.Bytes)
	for _, run := range index.GetRuns() {
		count += int(run.Count)
	}
	return count
}

// products returns what becomes of the source's table. There is at least one.
func (s *shaper) products(ctx context.Context, source sdk.Table) (list []product, err error) {
	empty, err := (&sdk.Batch{Rows: []*sdk.Rows{{Table: source}}}).Bytes()
	if err != nil {
		return nil, err
	}
	err = s.shape(ctx, service.Data{Bytes: empty}, func(rows *sdk.Rows) error {
		if i := slices.IndexFunc(list, func(p product) bool { return p.name == rows.Table.Name }); i >= 0 {
			list[i].table = rows.Table
		} else {
			list = append(list, product{name: rows.Table.Name, source: source, table: rows.Table})
		}
		return nil
	})
	if len(list) == 0 {
		list = []product{{source: source}}
	}
	for i := range list {
		list[i].several = len(list) > 1
	}
	if !slices.ContainsFunc(list, func(p product) bool { return p.name == source.Name }) {
		list[0].name = source.Name
	}
	return list, err
}

// layout returns the table to compare, with the key that the loads name, if they do.
func (p product) layout(loadsKey []string) (sdk.Table, error) {
	t := p.table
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
