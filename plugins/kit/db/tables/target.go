package tables

import (
	"context"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/sdk"
)

// An Inspector tells a load what a table does with the rows that it is given.
type Inspector interface {
	// Inspect is called for each table of each batch, outside the transaction. It leaves
	// t.Select reading the rows of the target's From.
	Inspect(ctx context.Context, t *Table) (*Target, error)
	// Insert appends a set, whatever its key, and returns how many rows the database counted.
	Insert(ctx context.Context, s *Set) (int64, error)
	// Select starts a query of some columns, up to the table's name.
	Select(columns []*Column) string
	// CheckNames returns why no table can have the names in t, or nil.
	CheckNames(t sdk.Table) error
	// Denied reports whether err is for want of a privilege.
	Denied(err error) bool
	// Dependants lists the foreign keys by which deleting or updating a row of t changes other rows.
	Dependants(ctx context.Context, t *Table) ([]Dependant, error)
}

// A Streamer is a [Conn] that can insert rows as they are made.
type Streamer interface {
	// Stream inserts, in a transaction, rows that probably have new keys. s has no rows of its own, and each
	// of rows is borrowed. It may stop at any row, or take none: just those are written for which it asks for more.
	Stream(ctx context.Context, s *Set, rows iter.Seq[[]sdk.Value]) error
}

// A Resumer is a [Conn] on which a [Violation] may roll back the whole transaction.
type Resumer interface {
	// Resume begins another transaction if the last has ended, and reports whether it had.
	Resume(ctx context.Context) (bool, error)
}

// A Target says what may make a statement do more or less to a table than it asks.
type Target struct {
	// From names the table's own rows in a SELECT, an UPDATE or a DELETE.
	From string
	// Heirs names the tables that inherit from it, whose rows From leaves out.
	Heirs []string
	// Triggers has its rules too, but none of xflow's own triggers.
	Triggers []Trigger
	// View is set if its rows are kept elsewhere, so that counts mean little.
	View bool
	// Unknown is set if it may have triggers that the account is not shown.
	Unknown bool
	// Restricted is set if row security applies, and Hides if that may keep rows from a SELECT.
	Restricted, Hides bool
	// Resolves is set if a conflict clause of SQLite's would skip or evict rows.
	Resolves bool
	// Stamps is set if an UPDATE may give the present time to a column that it does not assign.
	Stamps bool
	// Loose lists the columns in which texts that differ may be equal.
	Loose []*Column
	// Refusal, if set, turns an error that one of its triggers raised into a [Violation].
	Refusal func(error) error
}

// Events is a set of the statements that fire a trigger.
type Events uint8

// The events.
const (
	OnInsert Events = 1 << iota
	OnUpdate
	OnDelete
)

// EventNamed returns the event of a word such as "INSERT".
func EventNamed(word string) Events {
	return map[string]Events{"INSERT": OnInsert, "UPDATE": OnUpdate, "DELETE": OnDelete}[strings.ToUpper(word)]
}

// A Trigger is a trigger or a rule.
type Trigger struct {
	Name   string
	Events Events
	// Preempts is set if it runs before or instead of the change, and so can cancel it.
	Preempts bool
	// Body is its text, with that of the routines which it calls.
	Body string
}

// A Dependant is a foreign key of another table.
type Dependant struct {
	// Name is that table's, and SQL its name in statements.
	Name, SQL string
	// Columns are its quoted columns, and To the names of the parent's.
	Columns, To []string
	// Deletes is set if its rows are deleted with their parent.
	Deletes bool
}

// GroupDependants takes a catalog's rows of constraint, table, column, parent's column and rule for deletes.
func GroupDependants(rows [][]string, quote func(string) string) (list []Dependant) {
	for _, group := range Groups(rows) {
		d := Dependant{Name: group[0][1], SQL: quote(group[0][1]), Deletes: group[0][4] == "CASCADE"}
		for _, row := range group {
			d.Columns = append(d.Columns, quote(row[2]))
			d.To = append(d.To, row[3])
		}
		list = append(list, d)
	}
	return list
}

const identifier = "(?:\"[^\"]+\"|`[^`]+`|\\[[^\\]]+\\]|[\\pL_][\\pL\\pN_$]*)"

var (
	writing = regexp.MustCompile(`(?i)\b(?:(?:insert|replace|merge)(?:\s+or\s+\w+|\s+ignore|\s+low_priority)*\s+into|` +
		`update(?:\s+or\s+\w+|\s+ignore|\s+low_priority)*|delete\s+from|truncate(?:\s+table)?)(?:\s+only)?\s+` +
		`(?:(` + identifier + `)\s*\.\s*)?(` + identifier + `)`)
	calling = regexp.MustCompile(`(?i)(` + identifier + `)\s*\(|\bcall\s+(` + identifier + `)`)
	comment = regexp.MustCompile(`(?s)--\s[^\n]*|/\*.*?\*/`)
)

func unquote(name string) string { return strings.Trim(name, "\"`[]") }

// Writes returns the names of those tables among refs that the trigger's text writes to.
// A name that is put together while it runs is not found.
func (g Trigger) Writes(refs []Ref) (names []string) {
	for _, m := range writing.FindAllStringSubmatch(comment.ReplaceAllString(g.Body, " "), -1) {
		i, _ := Find(unquote(m[1])+"."+unquote(m[2]), refs)
		if i < 0 {
			i, _ = Find(unquote(m[2]), refs)
		}
		if i >= 0 && !slices.Contains(names, refs[i].Name) {
			names = append(names, refs[i].Name)
		}
	}
	return names
}

// AddRoutines appends to each trigger's body those of the routines that it calls, at any
// depth. Given names in lower case, find returns rows of such a name and a body.
func AddRoutines(triggers []Trigger, find func(names []string) ([][]string, error)) error {
	bodies := map[string]string{}
	for i := range triggers {
		seen := map[string]bool{}
		for text := triggers[i].Body; text != ""; {
			var called, unknown []string
			for _, m := range calling.FindAllStringSubmatch(text, -1) {
				name := strings.ToLower(unquote(m[1] + m[2]))
				if !seen[name] {
					called = append(called, name)
				}
				if _, known := bodies[name]; !known {
					unknown = append(unknown, name)
					bodies[name] = ""
				}
				seen[name] = true
			}
			if len(unknown) > 0 {
				rows, err := find(unknown)
				if err != nil {
					return err
				}
				for _, row := range rows {
					bodies[row[0]] += "\n" + row[1]
				}
			}
			text = Join(called, "", func(name string) string { return bodies[name] })
			triggers[i].Body += text
		}
	}
	return nil
}
