package transform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	tablenames "github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// explodeBits number the rows of one record, which may be a delete and a write for each position.
	explodeBits  = 18
	mostElements = 100_000
	// keyedElements is the default limit where changes may come, each of which costs a record for every position.
	keyedElements = 100
)

// Explode returns the transform "explode".
func Explode() sdk.Service {
	info := sdk.Info{Code: "explode", Summary: "Makes a row of each element of a JSON array.", KeepsAttributes: true}
	return sdk.NewTransform(info, func(_ context.Context, env *sdk.Env, s explodeSettings) (sdk.Transform, error) {
		return newExpander(env, s, explodeBits, s.Table)
	})
}

type explodeSettings struct {
	Column      string              `xflow:"column,required" doc:"The column that holds the array, as JSON or as its text."`
	Keep        []string            `xflow:"keep" doc:"The columns that every row takes from its record, among them the table's key. The default is the key if table is set, and otherwise all."`
	Table       string              `xflow:"table" role:"table" doc:"The table of the new rows. The records then go on too, without the array. By default the rows take their place."`
	Key         []string            `xflow:"key" role:"key" doc:"The columns that identify a record which has no key, as a file's has not. A later record with that key then replaces its rows in a database."`
	Fields      []string            `xflow:"fields" doc:"The members of each element that become columns. By default the whole element is one column, named as the array's."`
	Types       map[string]sdk.Type `xflow:"types" doc:"Types to convert those columns to. By default a value has the type that it has in the JSON."`
	Position    string              `xflow:"position" default:"position" doc:"The new column that holds an element's place in its array, from 1."`
	MaxElements int                 `xflow:"max_elements" doc:"The longest array; a record with a longer one is set aside. A change deletes the positions that it does not fill, up to this. The default is 100 for a table with a key, and otherwise 100000, which is the most."`
	common
}

func (s explodeSettings) Validate() error { return validate(s) }

func (explodeSettings) Declare() []sdk.Role { return []sdk.Role{sdk.RoleMultiplies} }

// made names the columns that an element fills.
func (s explodeSettings) made() []string {
	if s.Fields == nil {
		return []string{s.Column}
	}
	return s.Fields
}

func (s explodeSettings) compile() (planner, error) {
	switch {
	case s.Column == "":
		return nil, errors.New("column: its name is empty")
	case slices.Contains(s.Keep, s.Column):
		return nil, fmt.Errorf("keep: %q is the array's own column", s.Column)
	case s.Fields != nil && len(s.Fields) == 0:
		return nil, errors.New("fields: the list is empty; leave it out to have each element in one column")
	case s.Key != nil && len(s.Key) == 0:
		return nil, errors.New("key: the list is empty")
	case s.MaxElements < 0 || s.MaxElements > mostElements:
		return nil, fmt.Errorf("max_elements: it must be from 1 to %d", mostElements)
	}
	if err := checkList("keep, position and fields", slices.Concat(s.Keep, []string{s.Position}, s.made())); err != nil {
		return nil, fmt.Errorf("%w; a map before this block can rename a column of the record", err)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Types)) {
		if !slices.Contains(s.made(), name) {
			return nil, fmt.Errorf("types: %q is not among the columns that an element fills, which are %q", name, s.made())
		}
	}
	return s.plan, nil
}

func (s explodeSettings) plan(env *sdk.Env, in sdk.Table) (plan, error) {
	array, err := expr.Find(in, s.Column)
	if err != nil {
		return plan{}, fmt.Errorf("column: %w", err)
	}
	if in.Key, err = s.key(in); err != nil {
		return plan{}, err
	}
	if slices.Contains(in.Key, in.Columns[array].Name) {
		return plan{}, fmt.Errorf("column: %q is in the table's key", s.Column)
	}
	keep, err := s.keep(in, array)
	if err != nil {
		return plan{}, err
	}
	out, err := s.layout(keep, in.Columns[array])
	if err != nil {
		return plan{}, err
	}
	x := newExploder(env, s, keep, array)
	p := plan{table: out, expansion: &expansion{step: x.step, review: x.review}}
	if s.Table == "" {
		return p, nil
	}
	rest := in
	rest.Columns = slices.Delete(slices.Clone(in.Columns), array, array+1)
	if len(rest.Columns) == 0 {
		return plan{}, errors.New("table: the records have no column but the array; leave it out")
	}
	ddl.Refit(&rest, false)
	p.expansion.rest, p.expansion.restTable = others(in, array), rest
	return p, nil
}

// key returns the records' own, or else the one that the settings give them.
func (s explodeSettings) key(in sdk.Table) (key []string, err error) {
	if s.Key == nil {
		return in.Key, nil
	}
	if len(in.Key) > 0 {
		return nil, fmt.Errorf("key: the records have their own, which is %q; leave it out", in.Key)
	}
	at, err := findAll(in, "key", s.Key)
	for _, i := range at {
		key = append(key, in.Columns[i].Name)
	}
	return key, err
}

func (s explodeSettings) keep(in sdk.Table, array int) (*kept, error) {
	list := s.Keep
	switch {
	case list != nil:
	case s.Table == "":
		return newKept(in, others(in, array))
	case len(in.Key) == 0:
		return nil, errors.New("keep: the records have no key, so name the columns that tie a row to its record here, or under key")
	default:
		list = in.Key
	}
	at, err := findAll(in, "keep", list)
	if err != nil {
		return nil, err
	}
	return newKept(in, at)
}

func (s explodeSettings) layout(keep *kept, array sdk.Column) (sdk.Table, error) {
	name := keep.table.Name
	if s.Table != "" {
		if tablenames.Alike(s.Table, name) {
			return sdk.Table{}, fmt.Errorf("table: %q is the records' own; name another, or leave it out to have the rows in their place", s.Table)
		}
		name = s.Table
	}
	out := keep.layout(name)
	if err := addColumn(&out, "position", sdk.Column{Name: s.Position, Type: sdk.TypeInt, NotNull: true}); err != nil {
		return out, err
	}
	for _, field := range s.made() {
		c := sdk.Column{Name: field, Type: s.Types[field]}
		if array.OfChange() {
			c.SetOfChange()
		}
		if err := addColumn(&out, "fields", c); err != nil {
			return out, err
		}
	}
	keep.finish(&out, s.Position)
	return out, nil
}
