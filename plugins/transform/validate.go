package transform

import (
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/sdk"
)

// Validate returns the transform "validate".
func Validate() sdk.Service {
	return sdk.NewTransform(sdk.Info{Code: "validate", Summary: "Sets aside the rows that break a rule.", KeepsAttributes: true}, open[validateSettings])
}

type validateSettings struct {
	Rules []sdk.Expr `xflow:"rules,required" doc:"Conditions by message, such as { \"ph is above 14\" = row.ph <= 14 }. A row for which one is false is set aside; null passes."`
	common
}

func (s validateSettings) Validate() error { return validate(s) }

func (s validateSettings) compile() (planner, error) {
	if len(s.Rules) == 0 {
		return nil, errors.New(`rules: there are none; write rules = { "message" = condition }`)
	}
	programs := make([]*expr.Program, len(s.Rules))
	for i, r := range s.Rules {
		if r.Name == "" {
			return nil, errors.New("rules: a rule's message is empty")
		}
		var err error
		if programs[i], err = expr.CompileCondition(r, s.Options); err != nil {
			return nil, fmt.Errorf("rules: %q: %w", r.Name, err)
		}
	}
	return func(_ *sdk.Env, t sdk.Table) (plan, error) {
		v := &validator{change: newChange(t)}
		inserts := &insertPlan{step: v.insert}
		for i, program := range programs {
			condition, err := program.Bind(t)
			if err != nil {
				return plan{}, fmt.Errorf("rule %q: %w", s.Rules[i].Name, err)
			}
			v.rules = append(v.rules, rule{message: s.Rules[i].Name, condition: condition})
			inserts.reads = union(inserts.reads, condition.Reads)
		}
		return plan{table: t, step: v.step, inserts: inserts}, nil
	}, nil
}

type rule struct {
	message   string
	condition *expr.Bound
}

type validator struct {
	rules []rule
	*change
}

func (v *validator) step(e *expr.Evaluator, row sdk.Row) (sdk.Row, verdict, error) {
	if row.Op == sdk.OpDelete || row.Op == sdk.OpTruncate {
		return row, unchanged, nil
	}
	if err := v.check(e, v.read(&row)); err != nil {
		return row, dropped, err
	}
	return row, unchanged, nil
}

func (v *validator) insert(e *expr.Evaluator, row *sdk.Row) (bool, []sdk.Value, error) {
	return true, nil, v.check(e, row.Values)
}

// check returns why the first rule that fails does.
func (v *validator) check(e *expr.Evaluator, values []sdk.Value) error {
	for _, r := range v.rules {
		switch holds, err := r.condition.Test(e, values); {
		case err == nil && (holds.Bool() || holds.IsNull()):
		case err == nil:
			return &expr.Error{Column: r.condition.Column, Err: errors.New(r.message)}
		case !errors.Is(err, expr.ErrAbsent):
			return fmt.Errorf("rule %q: %w", r.message, err)
		case v.touches(r.condition.Reads):
			return &expr.Error{Column: v.lacking(values, r.condition.Reads), Err: fmt.Errorf("rule %q: %w", r.message, err)}
		}
	}
	return nil
}
