package transform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// unpivotBits number the rows of one record, which may be a delete and a write for each column.
	unpivotBits  = 13
	maxUnpivoted = 4000
)

// Unpivot returns the transform "unpivot".
func Unpivot() sdk.Service {
	info := sdk.Info{Code: "unpivot", Summary: "Makes a row of each column, with its name and its value.", KeepsAttributes: true}
	return sdk.NewTransform(info, func(_ context.Context, env *sdk.Env, s unpivotSettings) (sdk.Transform, error) {
		return newExpander(env, s, unpivotBits, "")
	})
}

type unpivotSettings struct {
	Keep      []string `xflow:"keep,required" doc:"The columns that every row keeps, among them the table's key. Each of the others becomes a row."`
	Name      string   `xflow:"name" default:"name" doc:"The new column that holds a former column's name."`
	Value     string   `xflow:"value" default:"value" doc:"The new column that holds its value."`
	Type      sdk.Type `xflow:"type" doc:"The type to convert the values to. The default is the one that their columns share."`
	SkipNulls bool     `xflow:"skip_nulls" doc:"Make no row of a value that is null."`
	common
}

func (s unpivotSettings) Validate() error { return validate(s) }

func (unpivotSettings) Declare() []sdk.Role { return []sdk.Role{sdk.RoleMultiplies} }

func (s unpivotSettings) compile() (planner, error) {
	if err := checkList("keep", s.Keep); err != nil {
		return nil, err
	}
	if err := checkList("keep, name and value", append(slices.Clone(s.Keep), s.Name, s.Value)); err != nil {
		return nil, err
	}
	return s.plan, nil
}

func (s unpivotSettings) plan(env *sdk.Env, in sdk.Table) (plan, error) {
	at, err := findAll(in, "keep", s.Keep)
	if err != nil {
		return plan{}, err
	}
	keep, err := newKept(in, at)
	if err != nil {
		return plan{}, err
	}
	u := &unpivoter{kept: keep, folded: others(in, at...), skipNulls: s.SkipNulls, env: env}
	if len(u.folded) == 0 {
		return plan{}, errors.New("keep: it has every column, so none is left to make a row of")
	}
	if len(u.folded) > maxUnpivoted {
		return plan{}, fmt.Errorf("%d columns would become rows, and the most is %d", len(u.folded), maxUnpivoted)
	}
	var folded []sdk.Column
	for _, i := range u.folded {
		folded = append(folded, in.Columns[i])
	}
	value, converts := valueColumn(folded, s.Type)
	value.Name = s.Value
	if converts {
		u.convert = value.Type
	}
	out := keep.layout(in.Name)
	if err := addColumn(&out, "name", sdk.Column{Name: s.Name, Type: sdk.TypeText, NotNull: true}); err != nil {
		return plan{}, err
	}
	if err := addColumn(&out, "value", value); err != nil {
		return plan{}, err
	}
	keep.finish(&out, s.Name)
	return plan{table: out, expansion: &expansion{step: u.step, review: u.review}}, nil
}

// valueColumn returns a column that takes the values of several, and whether they must be converted to its type.
func valueColumn(columns []sdk.Column, wanted sdk.Type) (c sdk.Column, converts bool) {
	all := func(holds func(sdk.Column) bool) bool {
		return !slices.ContainsFunc(columns, func(c sdk.Column) bool { return !holds(c) })
	}
	first := columns[0]
	if slices.ContainsFunc(columns, sdk.Column.OfChange) {
		c.SetOfChange()
	}
	switch {
	case wanted != sdk.TypeAbsent:
		c.Type = wanted
		return c, true
	case !all(func(c sdk.Column) bool { return c.WiderType() == sdk.TypeAbsent }):
		// Some values do not fit their own column's type, so the target gets one that takes any.
		c.SetWiderType(sdk.TypeText)
	}
	switch {
	case all(func(c sdk.Column) bool {
		return c.Type == first.Type && c.Native == first.Native && c.Precision == first.Precision && c.Scale == first.Scale
	}):
		c.Type, c.Native = first.Type, first.Native
		c.Precision, c.Scale = first.Precision, first.Scale
	case all(func(c sdk.Column) bool { return c.Type == first.Type }):
		c.Type = first.Type
	case all(func(c sdk.Column) bool { return c.Type == sdk.TypeInt || c.Type == sdk.TypeDecimal }):
		c.Type = sdk.TypeDecimal
		return c, true
	}
	return c, false
}

// An unpivoter makes the rows of one layout's records.
type unpivoter struct {
	*kept
	// folded has the positions of the columns that become rows.
	folded []int
	// convert is the type that their values are given, or absent.
	convert   sdk.Type
	skipNulls bool
	env       *sdk.Env
}

func (u *unpivoter) name(column int) sdk.Value { return sdk.Text(u.table.Columns[column].Name) }

func (u *unpivoter) step(e *expr.Evaluator, row sdk.Row, out *brood) error {
	if row.Op == sdk.OpTruncate {
		out.add(row.Op)
		return nil
	}
	values, former, err := u.begin(&row)
	if err != nil {
		return err
	}
	if former != nil {
		for _, i := range u.folded {
			u.addDelete(out, former)[0] = u.name(i)
		}
	}
	if row.Op == sdk.OpDelete {
		return nil
	}
	// A value that an update lacks keeps its row as it is, which is right only if the rest of that row stays too.
	if row.Op == sdk.OpUpdate && u.touches(u.at) {
		if err := u.require(values, u.folded); err != nil {
			return err
		}
	}
	for _, i := range u.folded {
		v, err := e.Convert(values[i], u.convert)
		switch {
		case err != nil:
			return &expr.Error{Column: u.table.Columns[i].Name, Err: err}
		case isAbsent(v):
		case !v.IsNull() || !u.skipNulls:
			rest := u.add(out, row.Op, values)
			rest[0], rest[1] = u.name(i), v
		case u.mayReplace(row, out):
			u.addDelete(out, values)[0] = u.name(i)
		}
	}
	return nil
}

// review puts the table in doubt when the source tells of columns that have gone, as no change will reach their rows again.
func (u *unpivoter) review(ctx context.Context, run *sdk.Rows) error {
	history, err := lineage.Of(run.Table)
	if len(history) == 0 || run.File != nil {
		return err
	}
	last := history[len(history)-1]
	gone := slices.Concat(last.Dropped, slices.Sorted(maps.Keys(last.Renamed)))
	if len(gone) == 0 {
		return nil
	}
	return u.env.Doubt(ctx, sdk.Doubt{Table: run.Table.Name, Reason: fmt.Sprintf(
		"the source has dropped or renamed %q, and the rows that were made of that stay at the target; run xflow verify --repair, and then dismiss this", gone)})
}
