package lineage

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A Table is one that a source reads.
type Table struct {
	Local *tables.Table
	// Sent describes it under the names that travel, column for column.
	Sent sdk.Table
}

// An Identifier is a session whose catalogue can tell a table or a column under another name.
type Identifier interface {
	// Identify may be called in a transaction. prefix starts the names of the block's triggers.
	Identify(ctx context.Context, t *tables.Table, prefix string) (Identity, error)
}

// An Identity is what a catalogue shows of a table. Any part may be empty.
type Identity struct {
	// Table survives a rename. So does each of Columns, which numbers them from 1 in the order that they were added.
	Table   string
	Columns map[string]int
	// Labels has, by a column's name, a text that changes with the labels of its enumeration.
	Labels map[string]string
	// Filled names the columns whose addition gave values to the rows that were there.
	Filled []string
	// Pinned names the columns that the block's triggers use, in a database which
	// rewrites a trigger for a rename, and drops no column that one uses.
	Pinned []string
}

// A record is a table as it was at the last look.
type record struct {
	Local    string   `json:"local"`
	Sent     string   `json:"sent"`
	Identity string   `json:"identity,omitempty"`
	Columns  []column `json:"columns"`
	Key      []int    `json:"key,omitempty"`
	Sample   *sample  `json:"sample,omitempty"`
	History  History  `json:"history,omitempty"`
	// Recopy is the revision of the last step that needs a copy which a feed may not order by itself.
	Recopy int64 `json:"recopy,omitempty"`
	// Layouts has a digest of each layout that it has had before this one.
	Layouts []string `json:"layouts,omitempty"`
	// Advanced is set if the last step dropped no column, and led to none of Layouts.
	Advanced bool `json:"advanced,omitempty"`
}

type column struct {
	Local   string `json:"local"`
	Sent    string `json:"sent"`
	Number  int    `json:"number,omitempty"`
	Type    string `json:"type"`
	NotNull bool   `json:"not_null,omitempty"`
}

// asText returns a name as JSON keeps it.
func asText(name string) string { return strings.ToValidUTF8(name, "\ufffd") }

// A look is a table as it is now, with the record that it will have.
type look struct {
	Table
	identity Identity
	record   *record
	// before is the record that it had, or nil.
	before *record
}

func newLook(t Table, identity Identity) *look {
	r := &record{Local: asText(t.Local.Name), Sent: asText(t.Sent.Name), Identity: identity.Table}
	for i, c := range t.Local.Columns {
		kind := cmp.Or(c.Native, c.Type.String())
		if labels := identity.Labels[c.Name]; labels != "" {
			kind += " " + labels
		}
		r.Columns = append(r.Columns, column{
			Local: asText(c.Name), Sent: asText(t.Sent.Columns[i].Name), Number: identity.Columns[c.Name], Type: asText(kind), NotNull: c.NotNull,
		})
	}
	for _, c := range t.Local.Key() {
		r.Key = append(r.Key, slices.Index(t.Local.Columns, c))
	}
	return &look{Table: t, identity: identity, record: r}
}

func (r *record) index(local string) int {
	return slices.IndexFunc(r.Columns, func(c column) bool { return c.Local == local })
}

// sameTable reports whether the catalogue shows two records to be of one table.
func (r *record) sameTable(other *record) bool {
	return r.Identity != "" && r.Identity == other.Identity
}

// sameLayout reports whether two records have the same columns and key.
func (r *record) sameLayout(other *record) bool {
	return slices.Equal(r.Columns, other.Columns) && slices.Equal(r.Key, other.Key)
}

// layout returns a digest of the columns, in whatever order.
func (r *record) layout() string {
	parts := make([]string, len(r.Columns))
	for i, c := range r.Columns {
		parts[i] = tables.ID(c.Local, c.Type, strconv.FormatBool(c.NotNull))
	}
	slices.Sort(parts)
	return tables.ID(parts...)[:16]
}
