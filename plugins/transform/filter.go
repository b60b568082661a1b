package transform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/sdk"
)

// Filter returns the transform "filter", which also decides routes.
func Filter() sdk.Service {
	return sdk.NewTransform(sdk.Info{Code: "filter", Summary: "Keeps the rows that meet a condition.", KeepsAttributes: true}, open[filterSettings])
}

type filterSettings struct {
	Where sdk.Expr `xflow:"where,required" doc:"The condition, such as row.ph > 0. A row for which it is false or null is left out."`
	common
}

func (s filterSettings) Validate() error { return validate(s) }

func (s filterSettings) compile() (planner, error) {
	program, err := expr.CompileCondition(s.Where, s.Options)
	if err != nil {
		return nil, fmt.Errorf("where: %w", err)
	}
	return func(_ *sdk.Env, t sdk.Table) (plan, error) {
		where, err := program.Bind(t)
		if err != nil {
			return plan{}, err
		}
		f := &filter{where: where, picksChanges: readsChange(where, t), change: newChange(t)}
		if f.picksChanges {
			t.SetOfChanges()
		}
		ddl.Refit(&t, true)
		return plan{table: t, step: f.step, inserts: &insertPlan{reads: where.Reads, step: f.insert}}, nil
	}, nil
}

var (
	errNotWhole = errors.New("the update may bring its row into the filter, but does not carry this value, so the row would not arrive whole")
	errNoKey    = errors.New("the update may take its row out of the filter, but has no key and no old values to delete it by")
)

// A filter keeps a target equal to the source's matching rows.
type filter struct {
	where *expr.Bound
	// picksChanges is set if the condition is about changes and not rows, so that an update which fails it deletes nothing.
	picksChanges bool
	*change
}

func (f *filter) step(e *expr.Evaluator, row sdk.Row) (sdk.Row, verdict, error) {
	values := f.read(&row)
	match, err := f.where.Test(e, values)
	switch {
	case err != nil && (row.Op == sdk.OpDelete || row.Op == sdk.OpTruncate):
		// Removing what the target lacks does no harm.
		return row, unchanged, nil
	case errors.Is(err, expr.ErrAbsent):
		return row, dropped, &expr.Error{Column: f.lacking(values, f.where.Reads), Err: fmt.Errorf("the filter cannot be decided: %w", err)}
	case err != nil:
		return row, dropped, err
	case row.Op == sdk.OpUpdate && !f.picksChanges:
		return f.update(e, row, match.Bool())
	case match.Bool():
		return row, unchanged, nil
	}
	return row, dropped, nil
}

func (f *filter) insert(e *expr.Evaluator, row *sdk.Row) (bool, []sdk.Value, error) {
	match, err := f.where.Test(e, row.Values)
	return match.Bool(), nil, err
}

func (f *filter) update(e *expr.Evaluator, row sdk.Row, matches bool) (sdk.Row, verdict, error) {
	old, err := f.where.Test(e, f.before)
	wasIn, wasOut := err == nil && old.Bool(), err == nil && !old.Bool()
	switch {
	case matches && wasIn:
		return row, unchanged, nil
	case !matches && wasOut:
		return row, dropped, nil
	case !matches:
		if !slices.ContainsFunc(f.before, func(v sdk.Value) bool { return !isAbsent(v) }) {
			return row, dropped, errNoKey
		}
		// The new values are not for this recipient.
		row.Op, row.Values, row.Old = sdk.OpDelete, f.before, nil
		return row, changed, nil
	}
	if i := slices.IndexFunc(f.after, isAbsent); i >= 0 {
		return row, dropped, &expr.Error{Column: f.table.Columns[i].Name, Err: errNotWhole}
	}
	if wasOut {
		// Nor are the old ones.
		row.Op, row.Old = sdk.OpInsert, nil
	} else if !slices.ContainsFunc(row.Values, isAbsent) {
		return row, unchanged, nil
	}
	row.Values = f.after
	return row, changed, nil
}
