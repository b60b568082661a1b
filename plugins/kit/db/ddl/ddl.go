// Package ddl describes a table's schema as plain data, which a source reads from its
// catalogue and a target renders in its own SQL. A description holds no SQL text: only
// names, numbers, values, and words from the fixed sets that this package defines.
//
// A source calls [Attach]. A target calls [Of], which checks what has arrived and fits it to
// the records; then [Table.For], which leaves what means the same in its own engine; and
// [ForeignKey.Resolve] once it knows the parent. What any step drops is named in [Table.Omitted].
package ddl

import (
	"slices"

	"github.com/xflow-etl/xflow/sdk"
)

// An Engine is a kind of database, by its service code.
type Engine string

// The engines. MySQL stands for MariaDB too.
const (
	Postgres Engine = "postgres"
	MySQL    Engine = "mysql"
	SQLite   Engine = "sqlite"
)

// A Table is the description of one table.
//
// Every name in it is valid UTF-8 without NUL, but may be too long for a target, or clash
// there with another table's: MySQL scopes the names of indexes by table, and the others do not.
// The name of an index or a constraint is empty if the source has none for it.
type Table struct {
	// Engine is the source's.
	Engine Engine `json:"engine"`
	// Name is the one that the records have. Origin is the one that they had when they left
	// the source, by which foreign keys refer to the table.
	Name   string `json:"name"`
	Origin string `json:"origin"`
	// Filtered is set if a transform may have left out some of its rows.
	Filtered bool `json:"filtered,omitempty"`

	// Columns are, after [Of], the records' columns, in their order.
	Columns     []Column     `json:"columns,omitempty"`
	Checks      []Check      `json:"checks,omitempty"`
	Indexes     []Index      `json:"indexes,omitempty"`
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`

	// Omitted lists what the source has and the description lacks. That of one table of a
	// source also lists what belongs to no table, such as views: see [Omission.OfDatabase].
	Omitted []Omission `json:"omitted,omitempty"`
}

// Column returns the column of exactly that name, or nil.
func (t *Table) Column(name string) *Column {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return &t.Columns[i]
	}
	return nil
}

// A Column is one column of a table. It has at most one of Default, Identity and Generated.
type Column struct {
	Name string `json:"name"`
	// Origin is the name that it had when it left the source. It is empty for a column
	// whose values a transform has made, which has no type here and nothing but a name and NotNull.
	Origin string `json:"origin,omitempty"`

	Type      Type      `json:"type,omitzero"`
	NotNull   bool      `json:"not_null,omitempty"`
	Collation Collation `json:"collation,omitzero"`

	// Default reads no column, and suits Type: that of a [Bool] is no number.
	Default *Expr `json:"default,omitempty"`
	// OnUpdateNow is MySQL's ON UPDATE CURRENT_TIMESTAMP.
	OnUpdateNow bool       `json:"on_update_now,omitempty"`
	Identity    *Identity  `json:"identity,omitempty"`
	Generated   *Generated `json:"generated,omitempty"`
}

// A Collation says how texts compare. The zero Collation compares them as they are spelled.
type Collation struct {
	// Name is the source engine's, and has only letters, digits and "_-.@". A target may lack it.
	Name string `json:"name,omitempty"`
	// Ignores decides which texts a unique index takes for the same.
	Ignores sdk.Folding `json:"ignores,omitempty"`
}

// An Identity numbers new rows: an identity or serial column, AUTO_INCREMENT, or SQLite's
// rowid. Its column is of kind [Int]. The last number that it handed out is the
// [sdk.Column.LastID] of a copy's first and last runs.
type Identity struct {
	// Always is set if an insert may not give a value: GENERATED ALWAYS.
	Always bool `json:"always,omitempty"`
	// Serial is set if it is a PostgreSQL default that draws on a sequence.
	Serial bool `json:"serial,omitempty"`
	// Reuses is set if it goes on from the largest value present, as a rowid without AUTOINCREMENT does.
	Reuses bool `json:"reuses,omitempty"`
	// Start is its first number. Step is never 0, and may be negative.
	Start int64 `json:"start"`
	Step  int64 `json:"step"`
}

// Generated says how a column is computed from others of its row. The records have its
// values, so a target that does not compute it can store them.
type Generated struct {
	Expr   *Expr `json:"expr"`
	Stored bool  `json:"stored,omitempty"`
}

// A Check is a condition that no row makes false. That of a domain is given for each of its columns.
type Check struct {
	Name string `json:"name,omitempty"`
	Expr *Expr  `json:"expr"`
	// Unvalidated is set if the source has rows that it has not checked: NOT VALID.
	Unvalidated bool `json:"unvalidated,omitempty"`
}

// An Index is an index, a unique constraint, or the primary key.
type Index struct {
	Name string `json:"name,omitempty"`
	// Primary implies Unique and Constraint. Constraint is set if it was declared as
	// one; its parts are then columns, and it has no Where.
	Primary    bool `json:"primary,omitempty"`
	Unique     bool `json:"unique,omitempty"`
	Constraint bool `json:"constraint,omitempty"`

	Parts []Part `json:"parts"`
	// Where is the condition of a partial index, or nil.
	Where *Expr `json:"where,omitempty"`

	// The rest is PostgreSQL's alone, and [Table.For] clears it for the others.
	Method Method `json:"method,omitempty"`
	// Include names the columns that it stores, and does not sort by.
	Include          []string `json:"include,omitempty"`
	NullsNotDistinct bool     `json:"nulls_not_distinct,omitempty"`
	Deferral         Deferral `json:"deferral,omitempty"`
}

// A Part is one column or one expression of an index.
type Part struct {
	// Exactly one of Column and Expr is set.
	Column string `json:"column,omitempty"`
	Expr   *Expr  `json:"expr,omitempty"`

	Descending bool `json:"descending,omitempty"`
	// Prefix is how many of the column's characters or bytes MySQL indexes, or 0 for all.
	Prefix int `json:"prefix,omitempty"`
	// Collation is nil unless the index has another than the column's.
	Collation *Collation `json:"collation,omitempty"`
	// NullsReversed is PostgreSQL's NULLS FIRST if the part ascends, and NULLS LAST if it descends.
	NullsReversed bool `json:"nulls_reversed,omitempty"`
	// Class is one of [Classes], or empty for PostgreSQL's default operator class.
	Class string `json:"class,omitempty"`
}

// Classes are the operator classes that a [Part] may have. Every PostgreSQL has them.
var Classes = []string{"text_pattern_ops", "varchar_pattern_ops", "bpchar_pattern_ops", "jsonb_path_ops"}

// A Method is a PostgreSQL index's access method, as SQL names it. It is empty for a B-tree.
type Method string

// The methods.
const (
	Hash   Method = "hash"
	GIN    Method = "gin"
	GiST   Method = "gist"
	SPGiST Method = "spgist"
	BRIN   Method = "brin"
)

// A Deferral says when a constraint is checked, as SQL does. It is empty if that is always at once.
type Deferral string

// The deferrals.
const (
	Deferrable Deferral = "DEFERRABLE"
	Deferred   Deferral = "DEFERRABLE INITIALLY DEFERRED"
)

// A ForeignKey refers to a table that the same source sends, which may be its own.
type ForeignKey struct {
	Name    string   `json:"name,omitempty"`
	Columns []string `json:"columns"`
	// Parent is that table's Origin, and To has the Origin of each of its columns. See [ForeignKey.Resolve].
	Parent string   `json:"parent"`
	To     []string `json:"to"`

	OnDelete Action   `json:"on_delete,omitempty"`
	OnUpdate Action   `json:"on_update,omitempty"`
	Deferral Deferral `json:"deferral,omitempty"`
	// MatchFull is PostgreSQL's: the columns are all null, or none is.
	MatchFull bool `json:"match_full,omitempty"`
	// Unvalidated is set if the source has rows that it has not checked: NOT VALID.
	Unvalidated bool `json:"unvalidated,omitempty"`
}

// An Action is what a foreign key does to children, as SQL says it. It is empty for NO ACTION.
type Action string

// The actions.
const (
	Restrict   Action = "RESTRICT"
	Cascade    Action = "CASCADE"
	SetNull    Action = "SET NULL"
	SetDefault Action = "SET DEFAULT"
)
