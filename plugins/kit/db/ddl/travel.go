package ddl

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
)

// hint names the attribute of a table, and of each of its columns, that holds the description. What
// concerns one column is in that column's, so it follows a rename and goes when any transform drops it.
const hint = "hint.schema"

type columnHint struct {
	// Values and Native are the [sdk.Column]'s type, without which the rest no longer holds.
	Values int     `json:"values"`
	Native string  `json:"native,omitempty"`
	Column Column  `json:"column"`
	Checks []Check `json:"checks,omitempty"`
}

// Has reports whether records have a description.
func Has(t sdk.Table) bool { return t.Attributes.Get(hint) != "" }

// Detach takes any description from t, whose columns it does not change in place.
func Detach(t *sdk.Table) {
	t.Attributes = t.Attributes.With(hint, "")
	t.Columns = slices.Clone(t.Columns)
	for i, c := range t.Columns {
		t.Columns[i].Attributes = c.Attributes.With(hint, "")
	}
}

// Attach gives records a description of their columns, or of some of them. It does not change t's columns in place.
func Attach(t *sdk.Table, d *Table) error {
	if _, err := Encode(d); err != nil {
		return err
	}
	own := map[string][]Check{}
	// The table's hint only names its columns and their own checks, so that a reader can list what has gone.
	rest := *d
	rest.Columns, rest.Checks = nil, nil
	for _, c := range d.Checks {
		if reads := c.Expr.Columns(); len(reads) == 1 {
			own[reads[0]] = append(own[reads[0]], c)
			c = Check{Name: c.Name, Expr: &Expr{Op: OpColumn, Value: reads[0]}}
		}
		rest.Checks = append(rest.Checks, c)
	}
	described := map[string]Column{}
	for _, c := range d.Columns {
		rest.Columns = append(rest.Columns, Column{Name: c.Name})
		described[c.Name] = c
	}
	attached := *t
	Detach(&attached)
	for i, c := range attached.Columns {
		column, ok := described[c.Name]
		if !ok {
			continue
		}
		data, err := json.Marshal(columnHint{Values: int(c.Type), Native: c.Native, Column: column, Checks: own[c.Name]})
		if err != nil {
			return err
		}
		attached.Columns[i].Attributes = c.Attributes.With(hint, string(data))
	}
	data, err := encode(&rest)
	if err != nil {
		return err
	}
	attached.Attributes = attached.Attributes.With(hint, string(data))
	*t = attached
	return nil
}

// Of returns the description that records have, or nil. It is valid, and true of the records as they are now:
// it follows renames, and drops and lists what needs a column that a transform has dropped or changed.
func Of(t sdk.Table) (*Table, error) {
	if !Has(t) || len(t.Columns) == 0 {
		return nil, nil
	}
	d, err := fitted(t)
	if err == nil {
		err = d.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("read the description of table %q: %w", t.Name, err)
	}
	return d, nil
}

// Refit is for a transform that has changed t's columns, and sets filtered if it may leave out rows. It
// removes all that the description says of the columns that are gone or changed, and all of one that it cannot read.
func Refit(t *sdk.Table, filtered bool) {
	if !Has(*t) {
		return
	}
	d, err := Of(*t)
	if d != nil {
		d.Filtered = d.Filtered || filtered
		err = Attach(t, d)
	}
	if d == nil || err != nil {
		Detach(t)
	}
}

func readHints(t sdk.Table) (hints []*columnHint, err error) {
	hints = make([]*columnHint, len(t.Columns))
	size := 0
	for i, c := range t.Columns {
		text := c.Attributes.Get(hint)
		size += len(text)
		if size > 2*MaxSize {
			return nil, ErrTooLarge
		}
		if text == "" {
			continue
		}
		hints[i] = new(columnHint)
		if err := decodeStrictly([]byte(text), hints[i]); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
	}
	return hints, nil
}

// places returns where each described column is among t's. A transform may have copied
// one, hint and all, or put other values under its name.
func places(t sdk.Table, d *Table, hints []*columnHint) map[string]int {
	at := map[string]int{}
	for i, h := range hints {
		if h == nil {
			continue
		}
		if _, taken := at[h.Column.Name]; !taken || t.Columns[i].Name == h.Column.Name {
			at[h.Column.Name] = i
		}
	}
	for _, c := range d.Columns {
		i := t.Index(c.Name)
		if _, found := at[c.Name]; !found && i >= 0 && hints[i] == nil {
			at[c.Name] = i
		}
	}
	return at
}

func fitted(t sdk.Table) (*Table, error) {
	d, err := decode([]byte(t.Attributes.Get(hint)))
	if err != nil {
		return nil, err
	}
	hints, err := readHints(t)
	if err != nil {
		return nil, err
	}
	at := places(t, d, hints)
	var gone, changed []string
	for i, c := range d.Columns {
		place, found := at[c.Name]
		if !found {
			gone = append(gone, c.Name)
			continue
		}
		h := hints[place]
		if h != nil {
			d.Columns[i] = h.Column
			d.Checks = slices.DeleteFunc(d.Checks, func(own Check) bool { return slices.Equal(own.Expr.Columns(), []string{c.Name}) })
			d.Checks = append(d.Checks, h.Checks...)
		}
		if now := t.Columns[place]; h == nil || h.Values != int(now.Type) || h.Native != now.Native {
			changed = append(changed, c.Name)
		}
	}
	for _, name := range gone {
		d.Remove(name)
	}
	for _, name := range changed {
		d.replace(name, slices.Contains(t.Key, t.Columns[at[name]].Name))
	}
	d.RenameColumns(func(name string) string {
		if place, found := at[name]; found {
			return t.Columns[place].Name
		}
		return name
	})
	d.arrange(t)
	return d, nil
}

// replace is for a column that now has other values. An index that only speeds up searches still applies,
// and so does the primary key if the column is still in the records' key.
func (t *Table) replace(name string, inKey bool) {
	const reason = "a transform changes a column that it needs"
	t.Omitted = slices.DeleteFunc(t.Omitted, func(o Omission) bool { return o.ofColumn() && o.Name == printable(name) })
	t.Retype(name, reason)
	t.Omit(ObjectType, name, "a transform changes its values, so it also lacks any default or identity")
	if c := t.Column(name); c != nil {
		*c = Column{Name: name}
	}
	t.omitForeignKeys(name, reason)
	t.Indexes = slices.DeleteFunc(t.Indexes, func(x Index) bool {
		plain := x.Method == "" && !slices.ContainsFunc(x.Parts, func(p Part) bool { return p.Prefix > 0 || p.Class != "" || p.Collation != nil })
		applies := plain && (!x.Unique || (x.Primary && inKey))
		return t.omitIf(!applies && slices.Contains(x.reads(), name), ObjectIndex, x.Name, reason)
	})
}

// arrange gives t the records' name, and their columns in their order.
func (t *Table) arrange(records sdk.Table) {
	t.Name = records.Name
	columns := make([]Column, len(records.Columns))
	for i, c := range records.Columns {
		columns[i] = Column{Name: c.Name}
		if described := t.Column(c.Name); described != nil {
			columns[i] = *described
		}
		if columns[i].Origin == "" {
			columns[i].NotNull = c.NotNull
		}
	}
	t.Columns = columns
}
