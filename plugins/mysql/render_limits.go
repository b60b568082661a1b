package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// maxParts is the most columns of an index.
const maxParts = 16

// adapt takes from the description what this server cannot build with the types that were chosen.
func (r *renderer) adapt() {
	t, d := r.table, r.table.Schema
	r.adaptIdentity()
	for i := range d.Columns {
		c := &d.Columns[i]
		if c.Generated == nil {
			continue
		}
		later := func(name string) bool {
			return slices.ContainsFunc(d.Columns[i:], func(other ddl.Column) bool { return other.Name == name && other.Generated != nil })
		}
		reads := c.Generated.Expr.Columns()
		switch reason := r.refuseReading(reads); {
		case reason != "":
			t.OmitGeneration(c, reason)
		case slices.ContainsFunc(reads, later):
			t.OmitGeneration(c, "it reads a generated column that comes later")
		case t.Refers(c.Name), strings.Contains(r.types[c.Name].sql, instantComment):
			t.OmitGeneration(c, "MySQL cannot generate such a column")
		}
	}
	d.Checks = slices.DeleteFunc(d.Checks, func(c ddl.Check) bool {
		reason := r.refuseReading(c.Expr.Columns())
		if reason != "" {
			d.Omit(ddl.ObjectCheck, c.Name, reason)
		}
		return reason != ""
	})
	var indexes []ddl.Index
	for _, x := range d.Indexes {
		if reason := r.refuseIndex(x); reason != "" {
			d.Omit(ddl.ObjectIndex, x.Name, reason)
		} else {
			indexes = append(indexes, r.fitIndex(x)...)
		}
	}
	d.Indexes = indexes
}

func (r *renderer) adaptIdentity() {
	t, d := r.table, r.table.Schema
	numbered := false
	for i := range d.Columns {
		c := &d.Columns[i]
		switch {
		case c.Identity == nil:
			continue
		case numbered:
			t.OmitIdentity(c, "a MySQL table has only one")
		case c.Identity.Step < 0:
			t.OmitIdentity(c, "MySQL cannot count down")
		case c.Identity.Step > 1:
			d.Differ(ddl.ObjectIdentity, c.Name, fmt.Sprintf("it counts by the server's step, and not by %d", c.Identity.Step))
		}
		numbered = numbered || c.Identity != nil
	}
}

// refuseReading says why a check or a generated column may not read some columns, or returns "".
func (r *renderer) refuseReading(names []string) string {
	d := r.table.Schema
	for _, name := range names {
		acts := func(k ddl.ForeignKey) bool {
			return slices.Contains(k.Columns, name) && (k.OnUpdate == ddl.Cascade || k.OnUpdate == ddl.SetNull || k.OnDelete == ddl.SetNull)
		}
		if d.Column(name).Identity != nil {
			return "MySQL does not let it read an AUTO_INCREMENT column"
		}
		if slices.ContainsFunc(d.ForeignKeys, acts) {
			return "MySQL does not let it read a column that a foreign key's action changes"
		}
	}
	return ""
}

// refuseIndex says why an index cannot be built, or returns "".
func (r *renderer) refuseIndex(x ddl.Index) string {
	switch {
	case x.Primary:
		return ""
	case x.Where != nil && x.Unique:
		return "MySQL has no partial indexes"
	case len(x.Parts) > maxParts:
		return fmt.Sprintf("it has more than %d parts", maxParts)
	}
	for _, p := range x.Parts {
		reads := p.Expr.Columns()
		switch {
		case p.Expr == nil && !r.types[p.Column].indexable():
			return "MySQL cannot index a column of type " + r.types[p.Column].base()
		case p.Expr == nil:
		case r.conn.mariaDB:
			return "MariaDB has no indexes on expressions"
		case slices.ContainsFunc(reads, func(name string) bool { return r.types[name].large() || r.types[name].bytes() > keyBytes }):
			return "MySQL cannot index an expression over such long text or bytes"
		case r.refuseReading(reads) != "":
			return r.refuseReading(reads)
		}
	}
	return ""
}

// unit returns the most bytes that a step of a type's length takes, or 0 if it has no length.
func (t columnType) unit() int {
	charset, _, _ := strings.Cut(t.collation, "_")
	switch base := t.base(); {
	case strings.HasSuffix(base, "binary"), strings.HasSuffix(base, "blob"):
		return 1
	case !strings.HasSuffix(base, "char") && !strings.HasSuffix(base, "text"):
		return 0
	case charset == "utf8" || charset == "utf8mb3":
		return 3
	case charset == "ascii" || strings.HasPrefix(charset, "latin"):
		return 1
	}
	return charBytes
}

// bytes returns the most that a whole value takes in an index.
func (t columnType) bytes() int {
	_, numbers := tables.SplitType(t.sql)
	switch {
	case t.large():
		return keyBytes + 1
	case t.unit() > 0:
		return t.unit() * tables.Number(numbers, 0, 1)
	case t.base() == "decimal" || t.base() == "uuid" || t.base() == "inet6":
		return decimalBytes
	}
	return scalarBytes
}

// fitIndex returns an index whose entries are short enough. A unique one that has too long
// columns becomes two: one on their digests, and one on their starts that searches can use.
func (r *renderer) fitIndex(x ddl.Index) []ddl.Index {
	d := r.table.Schema
	if x.Primary {
		return []ddl.Index{x}
	}
	if x.Where != nil {
		d.Differ(ddl.ObjectIndex, x.Name, "it covers every row, since MySQL has no partial indexes")
		x.Where = nil
	}
	x.Method = ""
	cut := x
	cut.Parts = r.shorten(x.Parts)
	if !x.Unique || slices.EqualFunc(x.Parts, cut.Parts, func(a, b ddl.Part) bool { return a.Prefix == b.Prefix }) {
		return []ddl.Index{cut}
	}
	d.Differ(ddl.ObjectIndex, x.Name, "it is on a digest of its long columns, and a second index on their starts serves searches")
	digest := ddl.Index{Name: x.Name, Unique: true, Method: ddl.Hash, Parts: slices.Clone(cut.Parts)}
	for i := range digest.Parts {
		digest.Parts[i].Descending = false
	}
	return []ddl.Index{digest, {Parts: cut.Parts}}
}

// shorten gives prefixes to the longest parts, until all fit an entry.
func (r *renderer) shorten(parts []ddl.Part) []ddl.Part {
	parts = slices.Clone(parts)
	room := keyBytes
	var sized []*ddl.Part
	for i, p := range parts {
		switch {
		case p.Expr != nil:
			for _, name := range p.Expr.Columns() {
				room -= r.types[name].bytes()
			}
		case r.types[p.Column].unit() == 0:
			room -= r.types[p.Column].bytes()
			parts[i].Prefix = 0
		default:
			sized = append(sized, &parts[i])
		}
	}
	wanted := func(p *ddl.Part) int {
		t := r.types[p.Column]
		if p.Prefix > 0 {
			return p.Prefix * t.unit()
		}
		return t.bytes()
	}
	slices.SortStableFunc(sized, func(a, b *ddl.Part) int { return cmp.Compare(wanted(a), wanted(b)) })
	for i, p := range sized {
		t := r.types[p.Column]
		if portion := room / (len(sized) - i); wanted(p) > portion {
			p.Prefix = max(portion/t.unit(), 1)
		}
		if t.base() == "tinytext" || t.base() == "tinyblob" {
			p.Prefix = min(p.Prefix, textBytes["tinytext"]/t.unit())
		}
		room -= wanted(p)
	}
	return parts
}
