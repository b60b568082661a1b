package difftest

import "slices"

// A table describes a table for any dialect. Every table has these columns,
// so that a statement stays valid when the shrinker removes a constraint:
//
//	id   the key, with k if that is composite
//	n    an integer, which triggers read and write
//	s    text, which DDL drops and renames
//	u    an integer that may be unique
//	ref  an integer that may be a foreign key
//	x    a value of another type
type table struct {
	name  string
	key   keyKind
	extra extraKind
	// text is the present name of s, and added lists the columns that DDL has added.
	text  string
	added []string
	// readded is set once s may have been dropped and added again, and so be the last column.
	readded bool

	unique bool
	// large adds doc, for text of some kilobytes, which only an UPDATE sets.
	large bool
	// deferrable puts off the checks of the key, of u and of ref, where the dialect can.
	deferrable bool
	// generated adds g, which is n * 2. With storedAtTarget it is a plain column there.
	generated, storedAtTarget bool
	partitioned               bool
	withoutRowid              bool
	inherits                  string
	reference                 reference
	trigger                   trigger
	targetTrigger             triggerKind
}

// renamedSuffix is what a rename adds to the name of a table or a column.
const renamedSuffix = "_v2"

type keyKind int

const (
	intKey keyKind = iota
	compositeKey
	textKey
	caselessKey
)

type extraKind int

const (
	decimalExtra extraKind = iota
	timestampExtra
	bytesExtra
	enumExtra
	// labelExtra is text, and takes an enum's values at a target.
	labelExtra
)

const noAction = "NO ACTION"

// A reference is a foreign key on ref, if it has a parent.
type reference struct {
	parent             string
	onDelete, onUpdate string
	// sourceOnly is set if the target lacks it.
	sourceOnly bool
}

func (r reference) cascades() bool {
	return r.parent != "" && (r.onDelete != noAction || r.onUpdate != noAction)
}

// A trigger is one of the application's own.
type trigger struct {
	kind triggerKind
	// other is the table that a tally writes to.
	other string
	// prefix puts its name before or after those of xflow's triggers.
	prefix string
}

type triggerKind int

const (
	noTrigger triggerKind = iota
	// stamp changes n in each row that is updated.
	stamp
	// amend updates each row again once it is inserted.
	amend
	// veto skips, with no error, the update or delete of some rows.
	veto
	// tally updates a row of another table for each one updated.
	tally
	// audit logs each update in a table that only the target has.
	audit
	// tripwire spoils a row that is inserted while its key is already there.
	tripwire
	// refuse fails some writes while the table named gate has a row.
	refuse
)

func (t table) keyColumns() []string {
	if t.key == compositeKey {
		return []string{"id", "k"}
	}
	return []string{"id"}
}

// columns returns those that an insert gives, the key first.
func (t table) columns() []string {
	return slices.Concat(t.keyColumns(), []string{"n", t.text, "u", "ref", "x"})
}

func (t table) numbered() bool { return t.key == intKey || t.key == compositeKey }

// at returns the table as one end of a case has it.
func (t table) at(e end, p Pair) table {
	kind := p.Kinds[e]
	if kind != Postgres {
		t.inherits = ""
	}
	if e == source {
		return t
	}
	t.trigger = trigger{kind: t.targetTrigger, prefix: "app"}
	t.generated = t.generated && !t.storedAtTarget
	if t.storedAtTarget {
		t.added = []string{"g"}
	}
	// MySQL has no foreign keys on partitioned tables.
	t.partitioned = t.partitioned && (kind == Postgres || kind == p.Kinds[source])
	if t.extra == enumExtra {
		t.extra = labelExtra
	}
	if t.reference.sourceOnly {
		t.reference = reference{}
	}
	return t
}
