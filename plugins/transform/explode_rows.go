package transform

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/plugins/kit/convert"
	tablenames "github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/sdk"
)

// An exploder makes the rows of one layout's records.
//
// It never asks a change's old values how long the array was. They may be missing, or be those of a
// change that was set aside and never arrived. It deletes every position that an array could have had.
type exploder struct {
	*kept
	env   *sdk.Env
	array int
	limit int
	// resent is set if a later file may have a record again, under the key that the settings give it.
	resent bool
	// fields is nil if an element is one column. types has an entry for each column that it fills.
	fields []string
	types  []sdk.Type
	// settled marks the fields that an element has had, or that have been warned of. objects counts the elements.
	settled []bool
	objects int
	// names and members are those of the element in hand.
	names   []string
	members []jsontext.Value
}

func newExploder(env *sdk.Env, s explodeSettings, keep *kept, array int) *exploder {
	x := &exploder{kept: keep, env: env, array: array, fields: s.Fields, settled: make([]bool, len(s.Fields))}
	x.resent = s.Key != nil
	x.limit = cmp.Or(s.MaxElements, mostElements)
	if len(keep.key) > 0 {
		x.limit = cmp.Or(s.MaxElements, keyedElements)
	}
	for _, name := range s.made() {
		x.types = append(x.types, s.Types[name])
	}
	return x
}

func (x *exploder) step(e *expr.Evaluator, row sdk.Row, out *brood) error {
	if row.Op == sdk.OpTruncate {
		out.add(row.Op)
		return nil
	}
	values, former, err := x.begin(&row)
	if err != nil {
		return err
	}
	if former != nil {
		x.deleteAfter(0, former, out)
	}
	if row.Op == sdk.OpDelete {
		return nil
	}
	if row.Op == sdk.OpUpdate && isAbsent(values[x.array]) {
		if x.touches(x.at) {
			return x.require(values, []int{x.array})
		}
		return nil
	}
	count, err := x.addElements(e, row.Op, values, out)
	if err != nil {
		return &expr.Error{Column: x.table.Columns[x.array].Name, Err: err}
	}
	if x.mayReplace(row, out) || (x.resent && len(x.key) > 0) {
		x.deleteAfter(count, values, out)
	}
	return nil
}

// deleteAfter deletes a record's rows, but for the first count.
func (x *exploder) deleteAfter(count int, values []sdk.Value, out *brood) {
	for position := count + 1; position <= x.limit; position++ {
		x.addDelete(out, values)[0] = sdk.Int(int64(position))
	}
}

func (x *exploder) addElements(e *expr.Evaluator, op sdk.Op, values []sdk.Value, out *brood) (count int, err error) {
	array, err := arrayOf(values[x.array])
	if err != nil {
		return 0, err
	}
	err = expr.Members(array, func(_ sdk.Value, element jsontext.Value) error {
		count++
		if count > x.limit {
			return x.tooLong()
		}
		rest := x.add(out, op, values)
		rest[0] = sdk.Int(int64(count))
		if err := x.fill(e, rest[1:], element); err != nil {
			return fmt.Errorf("element %d: %w", count, err)
		}
		return nil
	})
	return count, err
}

func (x *exploder) tooLong() error {
	if x.limit == mostElements {
		return fmt.Errorf("the array has more than %d elements, which is the most", x.limit)
	}
	return fmt.Errorf("the array has more than %d elements; raise max_elements", x.limit)
}

// arrayOf returns nothing for null or blank text, which have no elements.
func arrayOf(v sdk.Value) (jsontext.Value, error) {
	if v.IsNull() {
		return nil, nil
	}
	if v.Type() != sdk.TypeJSON && v.Type() != sdk.TypeText {
		return nil, fmt.Errorf("%s is of type %s, and not a JSON array", convert.Quote(v.Bytes()), v.Type())
	}
	doc := jsontext.Value(bytes.Trim(v.Bytes(), " \t\r\n"))
	if len(doc) == 0 || string(doc) == "null" {
		return nil, nil
	}
	if doc.Kind() != '[' || !doc.IsValid(jsontext.AllowDuplicateNames(true)) {
		return nil, errors.New(convert.Quote(doc) + " is not a JSON array")
	}
	return doc, nil
}

// fill gives a row the values of an element. A member that it lacks is null, so that an update leaves nothing of the element before.
func (x *exploder) fill(e *expr.Evaluator, row []sdk.Value, element jsontext.Value) (err error) {
	if x.fields == nil {
		row[0], err = valueAs(e, element, x.types[0])
		return err
	}
	if err := x.split(element); err != nil {
		return err
	}
	for i, field := range x.fields {
		at, err := x.member(field)
		if err != nil {
			return err
		}
		if at < 0 {
			row[i] = sdk.Null()
			continue
		}
		x.settled[i] = true
		if row[i], err = valueAs(e, x.members[at], x.types[i]); err != nil {
			return fmt.Errorf("%q: %w", field, err)
		}
	}
	return nil
}

// split takes in the members of an element.
func (x *exploder) split(element jsontext.Value) error {
	x.names, x.members = x.names[:0], x.members[:0]
	if element.Kind() == 'n' {
		return nil
	}
	if element.Kind() != '{' {
		return errors.New(convert.Quote(element) + " is not an object, so it has no fields")
	}
	x.objects++
	return expr.Members(element, func(name sdk.Value, member jsontext.Value) error {
		x.names = append(x.names, name.String())
		x.members = append(x.members, member)
		return nil
	})
}

// member returns the position of the one that a field names, or -1.
func (x *exploder) member(field string) (int, error) {
	at, err := tablenames.Index(field, x.names)
	if at >= 0 && slices.Contains(x.names[at+1:], x.names[at]) {
		return -1, fmt.Errorf("it has %q twice", x.names[at])
	}
	return at, err
}

// valueAs returns a piece of JSON as a value of type t, or of its own type if t is absent.
func valueAs(e *expr.Evaluator, raw jsontext.Value, t sdk.Type) (sdk.Value, error) {
	switch kind := raw.Kind(); {
	case kind == 'n':
		return sdk.Null(), nil
	case t == sdk.TypeJSON, t == sdk.TypeText && kind == '0':
		return sdk.Raw(t, raw), nil
	}
	v, err := expr.ValueOf(raw)
	if err != nil {
		return v, err
	}
	return e.Convert(v, t)
}

// review warns once of each field that no element has had, as a slip of the pen would give a column of nulls.
func (x *exploder) review(_ context.Context, run *sdk.Rows) error {
	x.members = nil
	for i, field := range x.fields {
		if x.objects > 0 && !x.settled[i] {
			x.settled[i] = true
			x.env.Log.Warn("an entry of fields has matched no member of an element so far, and its column is null", "table", run.Table.Name, "field", field)
		}
	}
	return nil
}
