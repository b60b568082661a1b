package ddl

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// An Omission names something of the source's that is not carried, or not wholly. It holds no
// value or expression of the source's. Its texts have no control characters, so each fits a line or an SQL comment.
type Omission struct {
	Object Object `json:"object"`
	// Name is the object's own, or its column's. It is empty if it has none.
	Name string `json:"name,omitempty"`
	// Reason is a clause, such as "it calls md5()".
	Reason string `json:"reason"`
	// Partly is set if the object is carried, and Reason says how it differs.
	Partly bool `json:"partly,omitempty"`
}

// An Object is a kind of thing in a schema, as people call it.
type Object string

// The objects that belong to a table.
const (
	ObjectDefault    Object = "default of column"
	ObjectIdentity   Object = "identity of column"
	ObjectGeneration Object = "expression of generated column"
	ObjectOnUpdate   Object = "ON UPDATE of column"
	ObjectType       Object = "type of column"
	ObjectCollation  Object = "collation of column"
	ObjectCheck      Object = "check"
	ObjectIndex      Object = "index"
	ObjectForeignKey Object = "foreign key"
	ObjectTrigger    Object = "trigger"
	ObjectRule       Object = "rule"
	ObjectPolicy     Object = "policy"
	// ObjectProperty is one of the table as a whole, such as its partitioning.
	ObjectProperty Object = "property"
)

// The objects that belong to the database.
const (
	ObjectView      Object = "view"
	ObjectRoutine   Object = "routine"
	ObjectSequence  Object = "sequence"
	ObjectEvent     Object = "event"
	ObjectExtension Object = "extension"
)

// tableObjects are those that belong to a table, and to no one column.
var tableObjects = []Object{ObjectCheck, ObjectIndex, ObjectForeignKey, ObjectTrigger, ObjectRule, ObjectPolicy, ObjectProperty}

// ofColumn reports whether Name is a column's.
func (o Omission) ofColumn() bool {
	return slices.Contains([]Object{ObjectDefault, ObjectIdentity, ObjectGeneration, ObjectOnUpdate, ObjectType, ObjectCollation}, o.Object)
}

// OfDatabase reports whether the object belongs to no table.
func (o Omission) OfDatabase() bool {
	return slices.Contains([]Object{ObjectView, ObjectRoutine, ObjectSequence, ObjectEvent, ObjectExtension}, o.Object)
}

// String returns a sentence such as: check "positive" is not carried: it calls md5().
func (o Omission) String() string {
	subject := string(o.Object)
	if o.Name != "" {
		subject += fmt.Sprintf(" %q", o.Name)
	}
	if o.Partly {
		return subject + " is carried with a difference: " + o.Reason
	}
	return subject + " is not carried: " + o.Reason
}

// Omit notes that an object is not carried.
func (t *Table) Omit(object Object, name, reason string) {
	t.note(Omission{Object: object, Name: name, Reason: reason})
}

// Differ notes that an object is carried with a difference.
func (t *Table) Differ(object Object, name, reason string) {
	t.note(Omission{Object: object, Name: name, Reason: reason, Partly: true})
}

func (t *Table) note(o Omission) {
	o.Name = printable(o.Name)
	o.Reason = printable(o.Reason)
	if o.Name != "" && !o.Partly {
		// How it would have differed no longer matters.
		t.Omitted = slices.DeleteFunc(slices.Clone(t.Omitted), func(earlier Omission) bool {
			return earlier.Partly && earlier.Object == o.Object && earlier.Name == o.Name
		})
	}
	if o.Name == "" || !slices.Contains(t.Omitted, o) {
		t.Omitted = append(t.Omitted, o)
	}
}

// maxLine is the most bytes of an omission's name or reason.
const maxLine = 400

// printable returns text as one short line.
func printable(text string) string {
	if len(text) > maxLine {
		text = text[:maxLine]
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '?'
		}
		return r
	}, strings.ToValidUTF8(text, "?"))
}
