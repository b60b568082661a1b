package expr

import (
	"errors"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/sdk"
)

var formFunctions = map[string]function{
	"coalesce": {params: takes(anything), variadic: true, form: (*compiler).coalesce},
	"nullif":   {params: takes(anything, anything), variadic: true, form: (*compiler).nullIf},
	"try":      {params: takes(anything, anything), variadic: true, form: (*compiler).try},
	"can":      {params: takes(anything), form: (*compiler).can},
	"contains": {params: takes(nested, anything), form: (*compiler).contains},
	"lookup":   {params: takes(nested, anything, anything), optional: 1, form: (*compiler).lookup},
}

// first returns a node that gives the first outcome that is good enough, or else the last.
func (c *compiler) first(syntax []hclsyntax.Expression, enough func(sdk.Value, error) bool) (*node, error) {
	args, err := c.guard(syntax...)
	if err != nil {
		return nil, err
	}
	n := over(common(args...), args...)
	n.eval = func(e *Evaluator) (v sdk.Value, err error) {
		for _, arg := range args {
			if v, err = arg.eval(e); enough(v, err) {
				break
			}
		}
		return v, err
	}
	return n, nil
}

// catchable reports whether try and can may stand in for err. What is absent has
// not failed, and the bound on size is lower while compiling than for a row.
func catchable(err error) bool {
	return err != nil && !errors.Is(err, ErrAbsent) && !errors.Is(err, errTooLarge)
}

func (c *compiler) coalesce(syntax []hclsyntax.Expression) (*node, error) {
	return c.first(syntax, func(v sdk.Value, err error) bool { return err != nil || !v.IsNull() })
}

func (c *compiler) try(syntax []hclsyntax.Expression) (*node, error) {
	return c.first(syntax, func(_ sdk.Value, err error) bool { return !catchable(err) })
}

func (c *compiler) can(syntax []hclsyntax.Expression) (*node, error) {
	args, err := c.guard(syntax...)
	if err != nil {
		return nil, err
	}
	n := over(sdk.TypeBool, args...)
	n.eval = func(e *Evaluator) (sdk.Value, error) {
		switch v, err := args[0].eval(e); {
		case catchable(err):
			return sdk.Bool(false), nil
		case err != nil || v.IsNull():
			return v, err
		}
		return sdk.Bool(true), nil
	}
	return n, nil
}

func (c *compiler) nullIf(syntax []hclsyntax.Expression) (*node, error) {
	args, err := c.all(syntax...)
	if err != nil {
		return nil, err
	}
	n, among := over(args[0].typ, args...), search(args[1:])
	n.eval = func(e *Evaluator) (sdk.Value, error) {
		v, err := args[0].eval(e)
		if err != nil {
			return v, err
		}
		if found, err := among(e, v); found || err != nil {
			return sdk.Null(), err
		}
		return v, nil
	}
	return n, nil
}

// same is equality under which null is equal to null.
func (e *Evaluator) same(a, b sdk.Value) (bool, error) {
	if a.IsNull() || b.IsNull() {
		return a.IsNull() && b.IsNull(), nil
	}
	return e.equal(a, b)
}

// search returns a test for being among members. Lists of codes can be long, so
// where all are constants of one simple type it uses a set.
func search(members []*node) func(*Evaluator, sdk.Value) (bool, error) {
	t, set := common(members...), map[string]bool{}
	for _, m := range members {
		if m.value.Type() != t || (t != sdk.TypeText && t != sdk.TypeInt) {
			t = sdk.TypeAbsent
			break
		}
		set[m.value.String()] = true
	}
	return func(e *Evaluator, v sdk.Value) (bool, error) {
		if v.Type() == t {
			return set[str(v)], nil
		}
		for _, m := range members {
			w, err := m.eval(e)
			if err != nil {
				return false, err
			}
			if found, err := e.same(v, w); found || err != nil {
				return found, err
			}
		}
		return false, nil
	}
}

func (c *compiler) contains(syntax []hclsyntax.Expression) (*node, error) {
	args, err := c.all(syntax...)
	if err != nil {
		return nil, err
	}
	from, wanted := args[0], args[1]
	if from.fields != nil || c.expect(nested, from) != nil {
		return nil, errors.New("contains: argument 1 must be a list; strcontains() looks in text, and lookup() in an object")
	}
	n, among, column := over(sdk.TypeBool, args...), search(from.members), soleColumn(c.table, wanted.reads)
	n.eval = func(e *Evaluator) (sdk.Value, error) {
		v, err := wanted.eval(e)
		if err != nil {
			return v, err
		}
		var found, null bool
		if from.list {
			found, err = among(e, v)
		} else {
			found, null, err = e.inJSON(from, v)
		}
		switch {
		case err != nil:
			return v, &Error{Column: column, Err: fmt.Errorf("contains: %w", err)}
		case null || (v.IsNull() && !found):
			return sdk.Null(), nil
		}
		return sdk.Bool(found), nil
	}
	return n, nil
}

// inJSON looks for v in a list that comes from the data, and may be null.
func (e *Evaluator) inJSON(from *node, v sdk.Value) (found, null bool, err error) {
	items, err := from.eval(e)
	if err != nil || items.IsNull() {
		return false, true, err
	}
	err = eachItem(items, func(w sdk.Value) (err error) {
		if !found {
			found, err = e.same(v, w)
		}
		return err
	})
	return found, false, err
}

func (c *compiler) lookup(syntax []hclsyntax.Expression) (*node, error) {
	args, err := c.all(syntax...)
	if err != nil {
		return nil, err
	}
	args = append(args, constant(sdk.Null()))
	from, key, fallback := args[0], args[1], args[2]
	if isRow(syntax[0]) && key.isConstant() {
		n, err := c.columnOf(hcl.ExprAsKeyword(syntax[0]), key.value.String())
		if errors.Is(err, ErrNoColumn) {
			return fallback, nil
		}
		return n, err
	}
	if err := c.expect(nested, from); err != nil {
		return nil, fmt.Errorf("lookup: argument 1: %w", err)
	}
	return c.pick(from, key, fallback), nil
}
