package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
)

// productsOf returns what the transforms make of one of the listed tables.
func (v *Verifier) productsOf(ctx context.Context, source sdk.Table) ([]product, error) {
	if list, known := v.products[source.Name]; known {
		return list, nil
	}
	list, err := v.shaperOf(product{source: source}).products(ctx, source)
	if err != nil {
		return nil, err
	}
	v.products[source.Name] = list
	return list, nil
}

func (v *Verifier) shaperOf(p product) *shaper {
	s := &shaper{scanner: v.scanner, chain: v.Sender.Transforms(), origin: v.Route.Origin, table: p.source.Name}
	if p.several {
		s.only = p.table.Name
	}
	return s
}

// hasTwin reports whether a product's table also gets rows from another of the source's tables, which
// a repair must leave. Either may be the source's own table of that name.
func (v *Verifier) hasTwin(ctx context.Context, p product) (bool, error) {
	if len(v.Sender.Transforms()) == 0 || p.table.Name == "" {
		return false, nil
	}
	for _, other := range v.tables {
		if other.Name == p.source.Name {
			continue
		}
		list, err := v.productsOf(ctx, other)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(list, func(q product) bool { return names.Alike(q.table.Name, p.table.Name) }) {
			return true, nil
		}
	}
	return false, nil
}

// tallyName tells a product's tally from those of its twins, which have its name.
func (v *Verifier) tallyName(ctx context.Context, p product) (string, error) {
	if p.name == p.source.Name {
		return p.name, nil
	}
	twinned, err := v.hasTwin(ctx, p)
	if err != nil || !twinned {
		return p.name, err
	}
	return p.twinName(), nil
}

func (p product) twinName() string { return fmt.Sprintf("%s (of %s)", p.name, p.source.Name) }

// TallyName returns the name under which a cut-over tells of the table. No other of the load has it.
func (r TableReport) TallyName() string { return cmp.Or(r.tallyName, r.Table) }

// Shape returns a table as the transforms make it, by its [TableReport.TallyName]. The source's tables
// are as the last comparison found them, but for those among newer.
func (v *Verifier) Shape(ctx context.Context, name string, newer []sdk.Table) (sdk.Table, error) {
	for _, source := range v.tables {
		named := func(p product) bool { return p.name == name || p.twinName() == name }
		if !slices.ContainsFunc(v.products[source.Name], named) {
			continue
		}
		if i := slices.IndexFunc(newer, func(t sdk.Table) bool { return t.Name == source.Name }); i >= 0 {
			source = newer[i]
		}
		list, err := v.shaperOf(product{source: source}).products(ctx, source)
		if err != nil {
			return sdk.Table{}, err
		}
		if i := slices.IndexFunc(list, named); i >= 0 {
			return list[i].layout(nil)
		}
	}
	return sdk.Table{}, fmt.Errorf("table %q has gone since it was compared", name)
}
