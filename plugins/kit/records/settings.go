package records

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/sdk"
)

// Settings are those of every parser.
type Settings struct {
	Table string              `xflow:"table" role:"table" doc:"The name of the records' table. The default is the file's name without its extension."`
	Key   []string            `xflow:"key" doc:"The columns that identify a row."`
	Types map[string]sdk.Type `xflow:"types" doc:"The types of columns, by name. Letter case, spaces and underscores do not count, and the column takes the name as written here."`
	Nulls []string            `xflow:"nulls" doc:"Texts that stand for null, such as \"NA\". For CSV the default is the empty field."`
	Trim  bool                `xflow:"trim" doc:"Drop the spaces around text, unless it is in CSV's quotes."`
	convert.Options
	Currency    []string          `xflow:"currency" doc:"Signs to drop from before or after numbers, such as \"$\", \"EUR\" or \"元\"."`
	DateFormats map[string]string `xflow:"date_formats" doc:"How the dates and times of columns in types are written, by name, as in { day = \"%d%m%y\" }."`
}

// Validate checks the options of conversion.
func (s Settings) Validate() error {
	_, err := convert.New(s.Options)
	return cmp.Or(err, s.validateNotations())
}

// Declared returns the type that `types` gives a name in a file, or absent.
func (s Settings) Declared(name string) sdk.Type {
	if t, ok := s.Types[name]; ok {
		return t
	}
	declared := sdk.TypeAbsent
	for _, written := range slices.Sorted(maps.Keys(s.Types)) {
		if names.Heading.Near(written, name) {
			return s.Types[written]
		}
		if declared == sdk.TypeAbsent && names.Alike(written, name) {
			declared = s.Types[written]
		}
	}
	return declared
}

// find returns the position of the column that name stands for, or -1. It passes
// over columns that are named exactly in types.
func find(columns []sdk.Column, name string, types map[string]sdk.Type) (int, error) {
	var free []int
	for i, c := range columns {
		if _, taken := types[c.Name]; !taken || c.Name == name {
			free = append(free, i)
		}
	}
	at, err := names.FindIn(names.Heading, name, free, func(i int) string { return columns[i].Name })
	if both, ok := errors.AsType[*names.AmbiguousError](err); ok {
		return -1, fmt.Errorf("%q could be column %q or column %q: write it exactly", name, both.First, both.Second)
	}
	if at < 0 {
		return -1, nil
	}
	return free[at], nil
}

// retype gives columns their names and types from `types`. missing lists the names that no column has.
func retype(columns []sdk.Column, types map[string]sdk.Type) (typed []sdk.Column, missing []string, err error) {
	// A name with a column's own underscores has the first claim on it.
	var first, second []string
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if (sdk.Table{Columns: columns}).Index(name) >= 0 || slices.ContainsFunc(columns, func(c sdk.Column) bool { return names.Heading.Near(name, c.Name) }) {
			first = append(first, name)
		} else {
			second = append(second, name)
		}
	}
	typed = slices.Clone(columns)
	for _, name := range append(first, second...) {
		switch at, err := find(typed, name, types); {
		case err != nil:
			return nil, nil, fmt.Errorf("types: %w", err)
		case at < 0:
			missing = append(missing, name)
		default:
			typed[at] = sdk.Column{Name: name, Type: types[name]}
		}
	}
	return typed, missing, nil
}

// Missing returns the names in `types` that no column has.
func (s Settings) Missing(columns []sdk.Column) []string {
	// An error comes again when the table is made.
	_, missing, _ := retype(columns, s.Types)
	return missing
}

// table describes the records that columns of a file give.
func (s Settings) table(name string, columns []sdk.Column) (t sdk.Table, missing []string, err error) {
	t.Name = cmp.Or(s.Table, name)
	if len(columns) == 0 {
		return t, nil, nil
	}
	if t.Columns, missing, err = retype(columns, s.Types); err != nil {
		return t, nil, err
	}
	if len(missing) > 0 && len(missing) == len(s.Types) {
		return t, nil, fmt.Errorf("types names %s, but the columns are %s", List(missing), listColumns(columns))
	}
	for _, key := range s.Key {
		at, err := find(t.Columns, key, nil)
		if err != nil {
			return t, nil, fmt.Errorf("key: %w", err)
		} else if at < 0 {
			return t, nil, fmt.Errorf("key names %q, but the columns are %s", key, listColumns(columns))
		}
		t.Key = append(t.Key, t.Columns[at].Name)
	}
	return t, missing, nil
}

// List quotes the first few of names for a message.
func List(names []string) string {
	const most = 12
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, convert.Quote([]byte(name)))
	}
	if len(names) > most {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}

func listColumns(columns []sdk.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return List(names)
}
