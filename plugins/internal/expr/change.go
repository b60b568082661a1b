package expr

import (
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
)

// Uses says what an expression reads of a change, beside its row. A copy of the row has none of it.
type Uses struct{ Old, Time, Op bool }

// errNoOld is not [ErrAbsent], which would have the expression skipped in silence.
var errNoOld = errors.New("the change does not say what this value was before; write try(old.NAME, null), or, unless it has " +
	"only waited through a change of schema, have the source give whole old rows, as PostgreSQL's log does after ALTER TABLE … REPLICA IDENTITY FULL")

// Begin is [Evaluator.Start] for a record, which it borrows for old and meta.time.
func (e *Evaluator) Begin(row *sdk.Row) {
	e.Start(row.Op, row.Line)
	e.record = row
}

// oldAt is a column of the row before the change. It is null for an insert.
func (c *compiler) oldAt(i int) *node {
	column := c.table.Columns[i]
	key := slices.Contains(c.table.Key, column.Name)
	return &node{typ: column.Type, eval: func(e *Evaluator) (v sdk.Value, err error) {
		if e.op == sdk.OpInsert {
			return sdk.Null(), nil
		}
		if e.record.Old != nil {
			v = e.record.Old[i]
		}
		// An update has its old key whenever it changes that.
		if v.Type() == sdk.TypeAbsent && (key || e.op == sdk.OpDelete) {
			v = e.record.Values[i]
		}
		if v.Type() == sdk.TypeAbsent {
			return v, &Error{Column: column.Name, Err: errNoOld}
		}
		return v, nil
	}}
}

func (c *compiler) oldColumn(name string) (*node, error) {
	c.uses.Old = true
	if c.table == nil {
		return unbound(), nil
	}
	i, err := Find(*c.table, name)
	if err != nil {
		return nil, err
	}
	return c.oldAt(i), nil
}

// wholeOld is old as an object, or null for an insert.
func (c *compiler) wholeOld() *node {
	c.uses.Old = true
	if c.table == nil {
		return unbound()
	}
	row := c.objectOf(c.oldAt)
	return &node{typ: sdk.TypeJSON, eval: func(e *Evaluator) (sdk.Value, error) {
		if e.op == sdk.OpInsert {
			return sdk.Null(), nil
		}
		return row.eval(e)
	}}
}

// changeTime is meta.time. It is no member of meta as a whole, since a source gives times only to a pipeline that names them.
func (c *compiler) changeTime() *node {
	c.uses.Time = true
	return &node{typ: sdk.TypeTimestampTZ, eval: func(e *Evaluator) (sdk.Value, error) {
		at, known := e.record.Time()
		if !known {
			return sdk.Null(), nil
		}
		return sdk.Time(sdk.TypeTimestampTZ, at), nil
	}}
}
