package ddl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxName is the most bytes of a name.
const maxName = 1024

// Validate returns why t breaks a contract of this package, or nil.
func (t *Table) Validate() error {
	if !slices.Contains([]Engine{Postgres, MySQL, SQLite}, t.Engine) {
		return fmt.Errorf("unknown engine %.20q", t.Engine)
	}
	if !isName(t.Name) || !isName(t.Origin) {
		return errors.New("the table has a bad name")
	}
	seen := map[string]bool{}
	for _, c := range t.Columns {
		if seen[c.Name] {
			return fmt.Errorf("two columns are called %.70q", c.Name)
		}
		seen[c.Name] = true
		if err := t.ValidateColumn(c); err != nil {
			return fmt.Errorf("column %.70q: %w", c.Name, err)
		}
	}
	for _, c := range t.Checks {
		if err := t.ValidateCheck(c); err != nil {
			return fmt.Errorf("check %.70q: %w", c.Name, err)
		}
	}
	for _, x := range t.Indexes {
		if err := t.ValidateIndex(x); err != nil {
			return fmt.Errorf("index %.70q: %w", x.Name, err)
		}
	}
	for _, k := range t.ForeignKeys {
		if err := t.validateForeignKey(k); err != nil {
			return fmt.Errorf("foreign key %.70q: %w", k.Name, err)
		}
	}
	for _, o := range t.Omitted {
		known := o.OfDatabase() || o.ofColumn() || slices.Contains(tableObjects, o.Object)
		if !known || o.Name != printable(o.Name) || o.Reason != printable(o.Reason) {
			return errors.New("an entry of what is not carried is malformed")
		}
	}
	return nil
}

func storable(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

func isName(name string) bool { return name != "" && isLabel(name) }

// isLabel is isName for what may have no name.
func isLabel(name string) bool { return len(name) <= maxName && storable(name) }

var errName = errors.New("it has a name that not every database can hold")

// ValidateColumn is [Table.Validate] for one column.
func (t *Table) ValidateColumn(c Column) error {
	if !isName(c.Name) || !isLabel(c.Origin) {
		return errName
	}
	if err := c.Type.validate(); err != nil {
		return err
	}
	if err := c.Collation.validate(); err != nil {
		return err
	}
	switch {
	case c.OnUpdateNow && c.Type.Kind != Timestamp && c.Type.Kind != Instant:
		return errors.New("only a timestamp can be set on update")
	case c.Identity != nil && (c.Default != nil || c.Generated != nil), c.Default != nil && c.Generated != nil:
		return errors.New("it is filled in two ways")
	case c.Identity != nil && (c.Type.Kind != Int || c.Identity.Step == 0):
		return errors.New("only an integer can be numbered, and by a step that is not 0")
	case c.Default != nil:
		return t.validateDefault(c)
	case c.Generated != nil && slices.Contains(c.Generated.Expr.Columns(), c.Name):
		return errors.New("it is computed from itself")
	case c.Generated != nil:
		return t.validateValue(c.Generated.Expr, c.Type.Class())
	}
	return nil
}

// changing gives the kinds of column that each default which is no constant may fill.
var changing = map[Op][]Kind{OpNow: {Timestamp, Instant}, OpToday: {Date}, OpTimeOfDay: {Time}, OpNewUUID: {UUID, Text}}

func (t *Table) validateDefault(c Column) error {
	e := c.Default
	if kinds, ok := changing[e.Op]; ok {
		// SQLite's times are text.
		asText := t.Engine == SQLite && e.Op != OpNewUUID && (c.Type.Kind == Text || c.Type.Kind == Other)
		if (!asText && !slices.Contains(kinds, c.Type.Kind)) || e.Value != "" || len(e.Args) > 0 {
			return fmt.Errorf("it gives the present time or a new UUID to a column of kind %s", c.Type.Kind)
		}
		return nil
	}
	if len(e.Columns()) > 0 {
		return errors.New("it reads another column")
	}
	return t.validateValue(e, c.Type.Class())
}

func (t *Table) validateValue(e *Expr, want Kind) error {
	class, err := t.Class(e)
	if err == nil && !(operand{e, class}).suits(want) {
		return errors.New("its value is not of the type that is wanted")
	}
	return err
}

// ValidateCheck is [Table.Validate] for one check.
func (t *Table) ValidateCheck(c Check) error {
	if !isLabel(c.Name) {
		return errName
	}
	return t.validateValue(c.Expr, Bool)
}

// ValidateIndex is [Table.Validate] for one index.
func (t *Table) ValidateIndex(x Index) error {
	computed := x.Where != nil || slices.ContainsFunc(x.Parts, func(p Part) bool { return p.Expr != nil })
	switch {
	case !isLabel(x.Name):
		return errName
	case len(x.Parts) == 0, x.Primary && !x.Constraint, x.Constraint && (!x.Unique || computed):
		return errors.New("it has no parts, or is a constraint that cannot be one")
	case !slices.Contains([]Method{"", Hash, GIN, GiST, SPGiST, BRIN}, x.Method):
		return fmt.Errorf("it has the access method %.40q", x.Method)
	case !x.Deferral.valid() || !t.hasAll(x.Include):
		return errors.New("it has an unknown deferral or column")
	}
	for _, p := range x.Parts {
		if err := t.validatePart(p); err != nil {
			return err
		}
	}
	if x.Where != nil {
		return t.validateValue(x.Where, Bool)
	}
	return nil
}

func (t *Table) validatePart(p Part) error {
	if p.Class != "" && !slices.Contains(Classes, p.Class) {
		return fmt.Errorf("it has the operator class %.40q", p.Class)
	}
	if p.Collation != nil {
		if err := p.Collation.validate(); err != nil {
			return err
		}
	}
	if p.Expr != nil && p.Column == "" && p.Prefix == 0 {
		if len(p.Expr.Columns()) == 0 {
			return errors.New("it is on a constant")
		}
		_, err := t.Class(p.Expr)
		return err
	}
	if p.Expr != nil || t.Column(p.Column) == nil || p.Prefix < 0 || p.Prefix > maxPrefix {
		return errors.New("a part of it is neither a column nor an expression")
	}
	return nil
}

func (t *Table) validateForeignKey(k ForeignKey) error {
	actions := []Action{"", Restrict, Cascade, SetNull, SetDefault}
	switch {
	case !isLabel(k.Name) || !isName(k.Parent) || slices.ContainsFunc(k.To, func(name string) bool { return !isName(name) }):
		return errName
	case len(k.Columns) == 0 || len(k.Columns) != len(k.To) || !t.hasAll(k.Columns):
		return errors.New("its columns are not the table's, or not as many as the parent's")
	case !slices.Contains(actions, k.OnDelete) || !slices.Contains(actions, k.OnUpdate) || !k.Deferral.valid():
		return errors.New("it has an unknown action or deferral")
	}
	return nil
}

func (t *Table) hasAll(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return t.Column(name) == nil })
}

func (d Deferral) valid() bool { return d == "" || d == Deferrable || d == Deferred }

var collationName = regexp.MustCompile(`^[\w.@-]{0,128}$`)

func (c Collation) validate() error {
	if !collationName.MatchString(c.Name) {
		return errors.New("its collation has a name with unusual characters")
	}
	return nil
}

// The bounds of a type's numbers and of a prefix, which no engine exceeds.
const (
	maxLength = 1<<31 - 1
	maxDigits = 1000
	maxPrefix = 3072
)

var kinds = []Kind{"", Bool, Int, Decimal, Float, Text, Bytes, BitString, Date, Time, Timestamp, Instant, Year, UUID, JSON, Enum, Set, Array, Other}

func (t Type) validate() error {
	widths := map[Kind][]int{Int: {8, 16, 24, 32, 64}, Float: {32, 64}}[t.Kind]
	within := func(n, least, most int) bool { return n >= least && n <= most }
	switch {
	case !slices.Contains(kinds, t.Kind):
		return fmt.Errorf("unknown kind of type %.20q", t.Kind)
	case widths != nil && !slices.Contains(widths, t.Bits), widths == nil && t.Bits != 0,
		!within(t.Length, 0, maxLength), !within(t.Fraction, 0, 6), !within(t.Precision, 0, maxDigits), !within(t.Scale, -maxDigits, maxDigits):
		return errors.New("a size of its type is out of range")
	case len(t.Members) > 0 && t.Kind != Enum && t.Kind != Set, (t.Element != nil) != (t.Kind == Array):
		return errors.New("its type has parts that its kind cannot have")
	case !isLabel(t.Name) || slices.ContainsFunc(t.Members, func(m string) bool { return !storable(m) }):
		return errors.New("its type has a name or a member that not every database can hold")
	case t.Element == nil:
		return nil
	case t.Element.Kind == Array:
		return errors.New("it is an array of arrays")
	}
	return t.Element.validate()
}
