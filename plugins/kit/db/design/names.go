package design

import (
	"slices"
	"strconv"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A Kind is one of the things that have names in a schema. Its text is stored.
type Kind string

// The kinds. A Unique is a constraint; a unique index that is none is an Index.
const (
	KindTable      Kind = "table"
	KindIndex      Kind = "index"
	KindUnique     Kind = "unique constraint"
	KindCheck      Kind = "check"
	KindForeignKey Kind = "foreign key"
)

// An Object is a name that is in use.
type Object struct {
	Kind Kind
	// Table is the [tables.Ref.Name] of the table that it belongs to, or that it is.
	Table, Name string
}

// ObjectsOf takes a catalog's rows of kind, table and name.
func ObjectsOf(rows [][]string) []Object {
	objects := make([]Object, len(rows))
	for i, row := range rows {
		objects[i] = Object{Kind: Kind(row[0]), Table: row[1], Name: row[2]}
	}
	return objects
}

// Names hands out names that are free. It takes those that differ only in case for one.
type Names struct {
	// Blank is set for a script, which is written for a database that has none of what it makes.
	Blank bool
	// Enums has the members of each type that has been rendered, by its quoted name.
	Enums map[string][]string

	style Style
	taken map[scopedName]bool
}

type scopedName struct{ scope, name string }

// NewNames returns names of which none is taken.
func NewNames(style Style) *Names {
	return &Names{Enums: map[string][]string{}, style: style, taken: map[scopedName]bool{}}
}

func (n *Names) keys(o Object) (keys []scopedName) {
	for _, scope := range n.style.Scopes(o.Kind, o.Table) {
		keys = append(keys, scopedName{scope, strings.ToLower(o.Name)})
	}
	return keys
}

// Take notes that some names are in use.
func (n *Names) Take(objects ...Object) {
	for _, o := range objects {
		for _, key := range n.keys(o) {
			n.taken[key] = true
		}
	}
}

// Claim takes and returns the first free one of these: o's name, that name after its table's, and
// the latter with a number. With derived set, it starts at the second.
func (n *Names) Claim(o Object, derived bool) string {
	wanted := o.Name
	for try := 0; ; try++ {
		if try == 0 && (derived || reserved(wanted)) {
			continue
		}
		o.Name = n.style.Candidate(o.Table, wanted, try)
		if !slices.ContainsFunc(n.keys(o), func(key scopedName) bool { return n.taken[key] }) {
			n.Take(o)
			return o.Name
		}
	}
}

// reserved reports whether some database keeps a name for itself.
func reserved(name string) bool {
	name = strings.ToLower(name)
	return name == "primary" || name == "gen_clust_index" || strings.HasPrefix(name, "sqlite_")
}

// Candidate returns the name to try, counting from 0, for something of a table's that would like another.
func (s Style) Candidate(table, wanted string, try int) string {
	if try > 0 {
		wanted = table[strings.LastIndex(table, ".")+1:] + "_" + wanted
	}
	if try > 1 {
		wanted += "_" + strconv.Itoa(try)
	}
	// MySQL takes neither of these.
	name := strings.Map(func(r rune) rune {
		if r > 0xffff {
			return '_'
		}
		return r
	}, wanted)
	if strings.TrimRight(name, " \t\r\n") != name {
		name += "_"
	}
	if len(name) <= s.MaxName {
		return name
	}
	const digestLength = 8
	return strings.ToValidUTF8(name[:s.MaxName-digestLength-1], "") + "_" + tables.ID(wanted)[:digestLength]
}
