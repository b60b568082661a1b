package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	tablenames "github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/sdk"
)

var (
	errKeyless = errors.New("it changes a row of a table with no key, so the rows that were made of it cannot be found")
	errLacking = errors.New("the change does not carry this value, and each of its rows needs it")
)

// kept is the columns of a record that each of its rows begins with.
type kept struct {
	*change
	// at has their positions in a record, and key those of its key's columns, all of which are kept.
	at, key []int
}

// newKept refuses to lose a part of the key, since a later change could not then find the rows.
func newKept(t sdk.Table, at []int) (*kept, error) {
	k := &kept{change: newChange(t), at: at}
	for _, name := range t.Key {
		i := t.Index(name)
		if !slices.Contains(at, i) {
			return nil, fmt.Errorf("keep: it lacks %q, which is in the table's key; to be rid of that column, drop it in a map that follows", name)
		}
		k.key = append(k.key, i)
	}
	return k, nil
}

// findAll returns the positions of the columns that a setting lists.
func findAll(t sdk.Table, setting string, list []string) ([]int, error) {
	at := make([]int, 0, len(list))
	for _, name := range list {
		i, err := expr.Find(t, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", setting, err)
		}
		if slices.Contains(at, i) {
			return nil, fmt.Errorf("%s: column %q is there twice", setting, t.Columns[i].Name)
		}
		at = append(at, i)
	}
	return at, nil
}

// others returns the positions of a table's columns, but for some.
func others(t sdk.Table, but ...int) []int {
	at := []int{}
	for i := range t.Columns {
		if !slices.Contains(but, i) {
			at = append(at, i)
		}
	}
	return at
}

// checkList fails if a setting has an empty name, or the same one twice.
func checkList(setting string, list []string) error {
	for i, name := range list {
		if name == "" {
			return fmt.Errorf("%s: a column's name is empty", setting)
		}
		if slices.Contains(list[:i], name) {
			return fmt.Errorf("%s: %q is there twice", setting, name)
		}
	}
	return nil
}

// addColumn appends a column that a setting names, unless a target could take it for one that is there.
func addColumn(t *sdk.Table, setting string, c sdk.Column) error {
	i := slices.IndexFunc(t.Columns, func(other sdk.Column) bool { return tablenames.Alike(other.Name, c.Name) })
	if i >= 0 {
		return fmt.Errorf("%s: there is a column %q already; give the new one another name", setting, t.Columns[i].Name)
	}
	t.Columns = append(t.Columns, c)
	return nil
}

// layout begins the table of the rows. It takes none of the source's history, which is of other columns.
func (k *kept) layout(name string) sdk.Table {
	t := sdk.Table{Name: name, Attributes: k.table.Attributes}
	t.SetCaptured(k.table.Captured())
	lineage.Detach(&t)
	if name != k.table.Name {
		t.SetFormerNames(nil)
	}
	for _, i := range k.at {
		c := k.table.Columns[i]
		c.SetLastID(0)
		t.Columns = append(t.Columns, c)
	}
	return t
}

// finish gives the table of the rows its key, in which a column tells apart the rows of one record, and its description.
func (k *kept) finish(t *sdk.Table, distinct string) {
	if len(k.key) > 0 {
		t.Key = append(slices.Clone(k.table.Key), distinct)
	}
	d, err := ddl.Of(*t)
	ddl.Detach(t)
	if d == nil || err != nil {
		return
	}
	describeRows(d, *t, t.Name != k.table.Name)
	// It fails only for a name that no database would take, and leaves t undescribed.
	_ = ddl.Attach(t, d)
}

// describeRows turns the description of some records into that of their rows. beside says that the
// records go on too, and take their indexes and constraints with them.
func describeRows(d *ddl.Table, t sdk.Table, beside bool) {
	const reason = "a transform makes several rows of one"
	for i := range d.Columns {
		if c := &d.Columns[i]; c.Identity != nil {
			d.Omit(ddl.ObjectIdentity, c.Name, reason)
			c.Identity = nil
		}
	}
	d.Indexes = slices.DeleteFunc(d.Indexes, func(x ddl.Index) bool {
		if x.Unique && !x.Primary {
			d.Omit(ddl.ObjectIndex, x.Name, reason)
		}
		return x.Unique || beside
	})
	if beside {
		d.Origin = t.Name
		d.Checks = nil
		d.ForeignKeys = nil
		d.Omitted = nil
	}
	if len(t.Key) == 0 {
		return
	}
	primary := ddl.Index{Primary: true, Unique: true, Constraint: true}
	for _, name := range t.Key {
		primary.Parts = append(primary.Parts, ddl.Part{Column: name})
	}
	d.Indexes = append(d.Indexes, primary)
}

// begin takes in a record that is no truncate. It returns all that is known of its values, and those
// by which to delete the rows that it had, if it is a delete or changes the key.
func (k *kept) begin(row *sdk.Row) (values, former []sdk.Value, err error) {
	values = k.read(row)
	if row.Op == sdk.OpInsert {
		return values, nil, nil
	}
	if len(k.key) == 0 {
		return nil, nil, errKeyless
	}
	if err := k.require(values, k.key); err != nil {
		return nil, nil, err
	}
	if row.Op == sdk.OpDelete {
		return nil, values, nil
	}
	if k.movesKey() {
		former = k.before
	}
	// An update may make rows that the target lacks, so they must be whole.
	return values, former, k.require(values, k.at)
}

func (k *kept) require(values []sdk.Value, columns []int) error {
	if name := k.lacking(values, columns); name != "" {
		return &expr.Error{Column: name, Err: errLacking}
	}
	return nil
}

// add adds a row that begins with the kept columns of values, and returns the rest of it.
func (k *kept) add(out *brood, op sdk.Op, values []sdk.Value) []sdk.Value {
	row := out.add(op)
	pick(row, values, k.at)
	return row[len(k.at):]
}

// addDelete is add for a delete. It has only the key, so no later filter can take it for that of a row which it never passed.
func (k *kept) addDelete(out *brood, values []sdk.Value) []sdk.Value {
	row := out.add(sdk.OpDelete)
	for i, at := range k.at {
		if k.isKey[at] {
			row[i] = values[at]
		}
	}
	return row[len(k.at):]
}

// mayReplace reports whether a record may take the place of one that has given rows. Besides
// an update, a captured insert may: SQLite's REPLACE removes a row without a trigger's knowing.
func (k *kept) mayReplace(row sdk.Row, out *brood) bool {
	if row.Op != sdk.OpInsert {
		return true
	}
	// The records of a scan have no file, but are numbered.
	captured := !out.copied && row.Number == 0
	return captured && len(k.key) > 0 && !reportsEveryDelete(k.table)
}

func reportsEveryDelete(t sdk.Table) bool {
	return slices.ContainsFunc(t.Columns, func(c sdk.Column) bool {
		return strings.HasPrefix(c.Native, string(ddl.Postgres)+":") || strings.HasPrefix(c.Native, string(ddl.MySQL)+":")
	})
}
