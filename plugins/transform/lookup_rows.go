package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/transform/internal/reference"
	"github.com/xflow-etl/xflow/sdk"
)

// A joiner adds a reference table's columns to the records of one layout.
type joiner struct {
	*change
	reference *reference.Table
	// on has the positions of the columns that are looked up, and from describes them.
	on   []int
	from []sdk.Column
	// lenient is set if a record with no match takes nulls.
	lenient bool
	// nulls and unknown have a value for each column that is taken.
	nulls, unknown []sdk.Value
	// key, values and old are those in hand.
	key, values, old []sdk.Value
}

func planJoin(s lookupSettings, table *reference.Table, in sdk.Table) (plan, error) {
	on, err := findAll(in, "on", s.On)
	if err != nil {
		return plan{}, err
	}
	j := &joiner{
		change: newChange(in), reference: table, on: on, lenient: s.Missing == "null", key: make([]sdk.Value, len(on)),
		nulls: slices.Repeat([]sdk.Value{sdk.Null()}, len(s.Take)), unknown: make([]sdk.Value, len(s.Take)),
	}
	for _, i := range on {
		j.from = append(j.from, in.Columns[i])
	}
	out := in
	out.Columns = slices.Clone(in.Columns)
	// The native types of the new columns would make a file's records pass for a database's.
	out.SetCaptured(in.Captured())
	inserts := &insertPlan{reads: union(on), step: j.insert, from: others(in)}
	for i, taken := range table.Take {
		c := sdk.Column{Name: s.Take[i], Type: taken.Type, Precision: taken.Precision, Scale: taken.Scale, Native: taken.Native}
		if slices.ContainsFunc(j.from, sdk.Column.OfChange) {
			c.SetOfChange()
		}
		if err := addColumn(&out, "take", c); err != nil {
			return plan{}, fmt.Errorf("%w, and the table's under columns", err)
		}
		inserts.from = append(inserts.from, computed)
	}
	ddl.Refit(&out, false)
	return plan{table: out, step: j.step, inserts: inserts, gather: j.gather}, nil
}

func (j *joiner) gather(run *sdk.Rows) {
	for _, row := range run.Project(union(j.on)) {
		j.reference.Want(pick(j.key, j.read(&row), j.on), j.from)
		if row.Op == sdk.OpUpdate && row.Old != nil {
			j.reference.Want(pick(j.key, j.before, j.on), j.from)
		}
	}
}

func (j *joiner) insert(_ *expr.Evaluator, row *sdk.Row) (bool, []sdk.Value, error) {
	if allAbsent(row.Values, j.on) {
		// An insert that lacks a column does not come to say that it is null.
		return true, j.unknown, nil
	}
	taken, err := j.match(row.Values)
	return true, taken, err
}

func (j *joiner) step(e *expr.Evaluator, row sdk.Row) (sdk.Row, verdict, error) {
	var taken []sdk.Value
	var err error
	switch row.Op {
	case sdk.OpInsert:
		_, taken, err = j.insert(e, &row)
	case sdk.OpUpdate:
		taken, err = j.update(&row)
	default:
		taken = j.former(row.Values)
	}
	if err != nil {
		return row, dropped, err
	}
	j.values = append(append(j.values[:0], row.Values...), taken...)
	if row.Old != nil {
		taken = j.unknown
		if row.Op == sdk.OpUpdate {
			taken = j.former(j.before)
		}
		j.old = append(append(j.old[:0], row.Old...), taken...)
		row.Old = j.old
	}
	row.Values = j.values
	return row, changed, nil
}

func (j *joiner) update(row *sdk.Row) ([]sdk.Value, error) {
	values := j.read(row)
	lacking := j.lacking(values, j.on)
	if lacking == "" {
		return j.match(values)
	}
	if j.touches(j.on) {
		return nil, &expr.Error{Column: lacking, Err: errors.New("the update does not carry this value, and the lookup needs it")}
	}
	return j.unknown, nil
}

// former returns what a row that has been deleted or changed would take, for a load that finds rows by that.
// Its match may have gone, which must not keep the change back.
func (j *joiner) former(values []sdk.Value) []sdk.Value {
	m, err := j.reference.Match(pick(j.key, values, j.on), j.from)
	if err != nil || m.Rows != 1 {
		return j.unknown
	}
	return m.Values
}

func (j *joiner) match(values []sdk.Value) ([]sdk.Value, error) {
	m, err := j.reference.Match(pick(j.key, values, j.on), j.from)
	if bad, ok := errors.AsType[*reference.KeyError](err); ok {
		return nil, &expr.Error{Column: j.from[bad.At].Name, Err: fmt.Errorf("it cannot be looked up in table %q: %w", j.reference.Name, err)}
	}
	switch {
	case m.Rows == 1:
		return m.Values, nil
	case m.Rows > 1:
		return nil, j.mismatch(fmt.Sprintf("%d rows", m.Rows))
	case j.lenient || errors.Is(err, reference.ErrNull):
		return j.nulls, nil
	}
	return nil, j.mismatch("no row")
}

// mismatch says how many rows have the key in hand.
func (j *joiner) mismatch(rows string) error {
	var terms []string
	for i, v := range j.key {
		terms = append(terms, j.reference.On[i].Name+" = "+convert.Quote(v.Bytes()))
	}
	fault := &expr.Error{Err: fmt.Errorf("table %q has %s with %s", j.reference.Name, rows, strings.Join(terms, " and "))}
	if len(j.from) == 1 {
		fault.Column = j.from[0].Name
	}
	return fault
}
