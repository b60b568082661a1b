package difftest

import (
	"fmt"
	"slices"
)

func (g *generator) makeSchema() {
	for i := range 3 + g.IntN(3) {
		g.tables = append(g.tables, g.newTable(fmt.Sprint("t", i+1)))
	}
	for i := range g.tables {
		g.addReference(i)
		g.addTriggers(&g.tables[i])
	}
	if g.c.Pair.Kinds[source] == Postgres && g.sometimes(inheritance, 50) {
		parent := g.newPlainTable("base")
		child := parent
		child.name = "heir"
		child.inherits = parent.name
		g.tables = append(g.tables, parent, child)
	}
	if g.uses(swappedTables) {
		blue := g.newPlainTable("blue")
		green := blue
		green.name = "green"
		g.tables = append(g.tables, blue, green)
	}
	g.c.tables = slices.Clone(g.tables)
}

func (g *generator) newPlainTable(name string) table {
	t := table{name: name, text: "s", extra: pick(g, decimalExtra, timestampExtra, bytesExtra, enumExtra)}
	if g.c.Pair.TwoWay && t.extra == enumExtra {
		t.extra = labelExtra
	}
	t.large = g.uses(largeValues) && g.chance(60)
	return t
}

func (g *generator) newTable(name string) table {
	t := g.newPlainTable(name)
	switch {
	case g.sometimes(compositeKeys, 15):
		t.key = compositeKey
	case g.sometimes(textKeys, 15):
		t.key = textKey
	case g.sometimes(caselessKeys, 15):
		t.key = caselessKey
	}
	t.partitioned = t.numbered() && g.c.Pair.Kinds[source] != SQLite && g.sometimes(partitions, 25)
	t.unique = !t.partitioned && g.sometimes(uniqueIndexes, 50)
	t.deferrable = g.sometimes(deferrables, 25)
	t.generated = g.sometimes(generatedColumns, 25)
	t.storedAtTarget = t.generated && !g.c.Pair.TwoWay && g.chance(50)
	t.withoutRowid = g.chance(25)
	return t
}

// addReference may give a table a parent: an earlier table, or for a circle any.
func (g *generator) addReference(i int) {
	t := &g.tables[i]
	candidates := g.tables[:i]
	if g.sometimes(circles, 40) {
		candidates = g.tables
	}
	if len(candidates) == 0 || !g.sometimes(foreignKeys, 65) {
		return
	}
	parent := pick(g, candidates...)
	// PostgreSQL cannot refer to a deferrable key.
	if parent.key != intKey || parent.deferrable {
		return
	}
	if g.c.Pair.Kinds[source] == MySQL && (t.partitioned || parent.partitioned) {
		return
	}
	r := reference{parent: parent.name, onDelete: noAction, onUpdate: noAction}
	r.sourceOnly = g.c.create || !g.c.Pair.TwoWay && g.chance(15)
	if g.uses(cascades) && (!r.sourceOnly || g.uses(unmatchedCascades)) {
		r.onDelete = pick(g, "CASCADE", "CASCADE", "SET NULL", noAction)
		r.onUpdate = pick(g, "CASCADE", "CASCADE", "SET NULL", noAction)
	}
	t.reference = r
}

func (g *generator) addTriggers(t *table) {
	if g.sometimes(sourceTriggers, 40) {
		t.trigger = trigger{kind: pick(g, stamp, amend, veto, tally), prefix: pick(g, "app", "zapp")}
	}
	if t.trigger.kind == tally {
		other := pick(g, g.tables...)
		t.trigger.other = other.name
		// A tally that leads back to its own table would never end.
		if other.name <= t.name || !other.numbered() {
			t.trigger = trigger{}
		}
	}
	// In an UPDATE of several tables, MariaDB may store a g that it computed before a trigger changed n.
	// No target that computes g can equal that, so the target is sent the value, or there is no g.
	if g.c.Pair.Kinds[source] == MySQL && t.generated && (t.trigger.kind == stamp || t.trigger.kind == veto) {
		t.generated = !g.c.Pair.TwoWay
		t.storedAtTarget = t.generated
	}
	switch {
	case g.c.create:
	case g.sometimes(refusals, 50):
		t.targetTrigger = refuse
	case g.sometimes(targetTriggers, 30):
		t.targetTrigger = pick(g, audit, tripwire)
	}
	// The application's own writes would set these off.
	if g.c.Pair.TwoWay && t.targetTrigger != refuse {
		t.targetTrigger = noTrigger
	}
}

// standsAlone reports whether a table can be dropped or renamed with no harm to another.
func (g *generator) standsAlone(t table) bool {
	if t.reference.parent != "" || t.inherits != "" || t.partitioned || t.targetTrigger != noTrigger || t.trigger.kind != noTrigger {
		return false
	}
	return !slices.ContainsFunc(g.tables, func(o table) bool {
		return o.reference.parent == t.name || o.inherits == t.name || o.trigger.other == t.name
	})
}

// inFamily reports whether DDL on a table's columns would reach another table.
func (g *generator) inFamily(t table) bool {
	return t.inherits != "" || slices.ContainsFunc(g.tables, func(o table) bool { return o.inherits == t.name })
}
