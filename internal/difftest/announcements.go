package difftest

import (
	"slices"
	"strings"
)

// An asideRow is a row that xflow keeps set aside.
type asideRow struct {
	table, op, reason string
	values            row
}

// withoutAside returns the differences that no row set aside accounts for. Such a row accounts for:
//   - its own key;
//   - if it is an update, one row that only one end has, since it may change a key and does not show the old one;
//   - if it has no values, as a truncation has none, its whole table;
//   - the rows that refer to any of those, which a cascade may have yet to reach.
func withoutAside(c *Case, differences []difference, aside []asideRow) (rest []difference) {
	type rowID struct{ table, key string }
	identify := func(name, key string) rowID {
		t, _ := c.table(name)
		if t.key == caselessKey {
			key = strings.ToLower(key)
		}
		return rowID{t.name, key}
	}
	excused := map[rowID]bool{}
	wholeTables := map[string]bool{}
	oldKeys := map[string]int{}
	for _, a := range aside {
		t, _ := c.table(a.table)
		excused[identify(a.table, a.values.key(t))] = true
		if len(a.values) == 0 {
			wholeTables[t.name] = true
		}
		if a.op == "update" {
			oldKeys[t.name]++
		}
	}
	accountedFor := func(d difference) bool {
		t, _ := c.table(d.table)
		id := identify(d.table, d.key)
		refersToExcused := slices.ContainsFunc(d.rows[:], func(r row) bool { return excused[rowID{t.reference.parent, r["ref"]}] })
		if !excused[id] && !wholeTables[t.name] && !refersToExcused {
			return false
		}
		excused[id] = true
		return true
	}
	mayBeOldKey := func(d difference) bool {
		t, _ := c.table(d.table)
		leftBehind := d.rows[source] == nil || c.Pair.TwoWay && d.rows[target] == nil
		return leftBehind && oldKeys[t.name] > 0
	}

	rest = slices.Clone(differences)
	for {
		before := len(rest)
		rest = slices.DeleteFunc(rest, accountedFor)
		if len(rest) < before {
			continue
		}
		i := slices.IndexFunc(rest, mayBeOldKey)
		if i < 0 {
			return rest
		}
		id := identify(rest[i].table, rest[i].key)
		excused[id] = true
		oldKeys[id.table]--
	}
}

// withoutTables returns the differences in tables other than the named ones.
func withoutTables(differences []difference, named map[string]string) []difference {
	return slices.DeleteFunc(slices.Clone(differences), func(d difference) bool { return named[d.table] != "" })
}

// namesTable reports whether a message names one of a case's tables, in quotes.
func namesTable(c *Case, message string) bool {
	return slices.ContainsFunc(strings.Split(message, `"`), func(word string) bool {
		_, ok := c.table(word)
		return ok
	})
}
