package tables

import (
	"context"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// SQL is a statement whose values are kept apart from its text, for each dialect
// to pass in its own way.
type SQL struct {
	Args []Arg
	text []byte
}

// An Arg is a value in a statement.
type Arg struct {
	// Column is what it is stored in or compared with, or nil for plain text.
	Column *Column
	Value  sdk.Value
	Stored bool
	at     int
}

// Statement starts a statement.
func Statement(text ...string) *SQL { return new(SQL).Add(text...) }

// Add appends text.
func (s *SQL) Add(text ...string) *SQL {
	for _, t := range text {
		s.text = append(s.text, t...)
	}
	return s
}

// Value appends a value that is compared with c.
func (s *SQL) Value(c *Column, v sdk.Value) *SQL {
	s.Args = append(s.Args, Arg{Column: c, Value: v, at: len(s.text)})
	return s
}

// Assign appends "c = v", for an UPDATE.
func (s *SQL) Assign(c *Column, v sdk.Value) *SQL {
	s.Add(c.SQL, " = ").Value(c, v)
	s.Args[len(s.Args)-1].Stored = true
	return s
}

// Equal appends the condition that each column has its value.
func (s *SQL) Equal(columns []*Column, values []sdk.Value) *SQL {
	for i, c := range columns {
		s.Add(Separator(i, " AND "), c.SQL, " = ").Value(c, values[i])
	}
	return s
}

// KeysPerStatement keeps [SQL.Among] within every database's limits.
const KeysPerStatement = 250

// Among appends the condition that columns have one of keys, of which there are some.
func (s *SQL) Among(columns []*Column, keys [][]sdk.Value) *SQL {
	if len(columns) == 1 {
		s.Add(columns[0].SQL, " IN ")
	}
	s.Add("(")
	for i, key := range keys {
		if len(columns) == 1 {
			s.Add(Separator(i, ", ")).Value(columns[0], key[0])
		} else {
			s.Add(Separator(i, " OR ")).Equal(columns, key)
		}
	}
	return s.Add(")")
}

// Render returns the text, with what arg appends in the place of each value.
func (s *SQL) Render(arg func(dst []byte, i int) []byte) string {
	var out []byte
	from := 0
	for i, a := range s.Args {
		out, from = arg(append(out, s.text[from:a.at]...), i), a.at
	}
	return string(append(out, s.text[from:]...))
}

// Separator returns what comes before item i of a list.
func Separator(i int, separator string) string {
	if i == 0 {
		return ""
	}
	return separator
}

// List joins the quoted names of columns.
func List(columns []*Column) string {
	return Join(columns, ", ", func(c *Column) string { return c.SQL })
}

// Join joins the text of each item.
func Join[T any](items []T, separator string, text func(T) string) string {
	var out strings.Builder
	for i, item := range items {
		out.WriteString(Separator(i, separator) + text(item))
	}
	return out.String()
}

// Texts runs a small query whose text is constant, with a "?" for each of args.
// Null is returned as "".
func Texts(ctx context.Context, s Session, query string, args ...string) (rows [][]string, err error) {
	statement := new(SQL)
	for i, part := range strings.SplitN(query, "?", len(args)+1) {
		if statement.Add(part); i < len(args) {
			statement.Value(nil, sdk.Text(args[i]))
		}
	}
	err = s.Query(ctx, statement, nil, func(values []sdk.Value) error {
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = v.String()
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// Run runs statements that have no values, and passes over empty ones.
func Run(ctx context.Context, s Session, statements ...string) error {
	for _, text := range statements {
		if text == "" {
			continue
		}
		if _, err := s.Exec(ctx, Statement(text)); err != nil {
			return err
		}
	}
	return nil
}

// Exists reports whether a query has a row.
func Exists(ctx context.Context, s Session, query *SQL) (found bool, err error) {
	err = s.Query(ctx, s.Limit(query, 1, 0), nil, func([]sdk.Value) error {
		found = true
		return nil
	})
	return found, err
}

// Subquery puts a user's query in brackets, whatever comment or semicolon ends it.
func Subquery(query string) string { return "(" + strings.TrimRight(query, "; \t\r\n") + "\n)" }

// CreateTable returns the statement that makes t under a quoted name.
func CreateTable(name string, t sdk.Table, quote func(string) string, typeOf func(sdk.Column) string) *SQL {
	s := Statement("CREATE TABLE ", name, " (")
	for i, c := range t.Columns {
		s.Add(Separator(i, ", "), quote(c.Name), " ", typeOf(c))
		if c.NotNull || slices.Contains(t.Key, c.Name) {
			s.Add(" NOT NULL")
		}
	}
	if len(t.Key) > 0 {
		s.Add(", PRIMARY KEY (", Join(t.Key, ", ", quote), ")")
	}
	return s.Add(")")
}
