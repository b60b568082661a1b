package expr

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/sdk"
)

// ErrNoColumn is wrapped by the error for a name that matches no column.
var ErrNoColumn = errors.New("there is no column")

// Find returns the position of the column that a name stands for, by the rule of package names.
func Find(t sdk.Table, name string) (int, error) {
	found, err := names.Find(name, t.Columns, func(c sdk.Column) string { return c.Name })
	if both, ok := errors.AsType[*names.AmbiguousError](err); ok {
		return -1, fmt.Errorf("%q could be column %q or %q; write one exactly", name, both.First, both.Second)
	}
	if found >= 0 {
		return found, nil
	}
	const listed = 12
	var quoted []string
	for _, c := range t.Columns[:min(len(t.Columns), listed)] {
		quoted = append(quoted, convert.Quote([]byte(c.Name)))
	}
	if len(t.Columns) > listed {
		quoted = append(quoted, "…")
	}
	return -1, fmt.Errorf("%w %q among %s", ErrNoColumn, name, cmp.Or(strings.Join(quoted, ", "), "none"))
}

func soleColumn(t *sdk.Table, reads []int) string {
	if len(reads) != 1 {
		return ""
	}
	return t.Columns[reads[0]].Name
}

func (c *compiler) column(name string) (*node, error) {
	if c.table == nil {
		return unbound(), nil
	}
	i, err := Find(*c.table, name)
	if err != nil {
		return nil, err
	}
	return c.columnAt(i), nil
}

func (c *compiler) columnAt(i int) *node {
	return &node{typ: c.table.Columns[i].Type, reads: []int{i}, column: true, eval: func(e *Evaluator) (sdk.Value, error) {
		switch v := e.values[i]; {
		case v.Type() != sdk.TypeAbsent:
			return v, nil
		case e.op == sdk.OpInsert:
			return sdk.Null(), nil
		}
		return sdk.Value{}, ErrAbsent
	}}
}

// unbound stands for a column while there is no table. It is never evaluated.
func unbound() *node { return &node{} }

// wholeRow is row as an object.
func (c *compiler) wholeRow() *node {
	if c.table == nil {
		return unbound()
	}
	return c.objectOf(c.columnAt)
}

// objectOf returns an object that has a member for each of the table's columns.
func (c *compiler) objectOf(columnAt func(int) *node) *node {
	names, columns := make([]string, len(c.table.Columns)), make([]*node, len(c.table.Columns))
	for i, column := range c.table.Columns {
		names[i], columns[i] = column.Name, columnAt(i)
	}
	return object(names, columns)
}

func meta() *node {
	field := func(t sdk.Type, get func(*Evaluator) sdk.Value) *node {
		return &node{typ: t, eval: func(e *Evaluator) (sdk.Value, error) { return get(e), nil }}
	}
	return object([]string{"origin", "table", "op", "file", "line"}, []*node{
		field(sdk.TypeText, func(e *Evaluator) sdk.Value { return sdk.Text(e.origin) }),
		field(sdk.TypeText, func(e *Evaluator) sdk.Value { return sdk.Text(e.run.Table.Name) }),
		field(sdk.TypeText, func(e *Evaluator) sdk.Value { return sdk.Text(e.op.String()) }),
		field(sdk.TypeText, func(e *Evaluator) sdk.Value {
			// The copy of a table has a File too, but no lines.
			if e.run.File == nil || e.line == 0 {
				return sdk.Null()
			}
			return sdk.Text(e.run.File.Name)
		}),
		field(sdk.TypeInt, func(e *Evaluator) sdk.Value {
			if e.line == 0 {
				return sdk.Null()
			}
			return e.int(e.line)
		}),
	})
}

// A scope holds the values that the configuration gives an expression.
type scope struct {
	// roots has an object for each of var, local, node and to.
	roots map[string]*node
	// secrets replaces each text that may be a key with its name.
	secrets *strings.Replacer
}

// minSecret keeps short values such as "eu" from blotting out parts of messages.
const minSecret = 6

func readScope(given map[string]json.RawMessage) (scope, error) {
	names, values := map[string][]string{}, map[string][]*node{}
	var secrets []string
	for _, path := range slices.Sorted(maps.Keys(given)) {
		if !json.Valid(given[path]) {
			return scope{}, fmt.Errorf("the value of %s is not JSON", path)
		}
		n, err := constantJSON(bytes.TrimSpace(given[path]))
		if err != nil {
			return scope{}, fmt.Errorf("%s: %w", path, err)
		}
		root, name, _ := strings.Cut(path, ".")
		names[root], values[root] = append(names[root], name), append(values[root], n)
		if text := n.value.Bytes(); n.typ == sdk.TypeText && len(text) >= minSecret && (root == "var" || root == "local") {
			for _, quoted := range []string{strconv.Quote(string(text)), convert.Quote(text)} {
				secrets = append(secrets, quoted[1:len(quoted)-1], "${"+path+"}")
			}
		}
	}
	s := scope{roots: map[string]*node{}, secrets: strings.NewReplacer(secrets...)}
	for root := range names {
		s.roots[root] = object(names[root], values[root])
	}
	return s, nil
}

// hide keeps the scope's text out of an error.
func (s scope) hide(err error) error {
	if err == nil || errors.Is(err, ErrNoColumn) {
		return err
	}
	return errors.New(s.secrets.Replace(err.Error()))
}
