package difftest

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A row holds each value's text, by column.
type row map[string]string

// null is no value that a workload writes.
const null = "<null>"

const timestampLayout = "2006-01-02 15:04:05.999999999"

// textOf gives the text of a value from any of the drivers.
func textOf(value any) string {
	switch v := value.(type) {
	case nil:
		return null
	case []byte:
		return string(v)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case time.Time:
		return v.Format(timestampLayout)
	}
	return fmt.Sprint(value)
}

// canonical gives one spelling to each decimal and timestamp. Other text stays as it is.
func canonical(kind extraKind, text string) string {
	switch kind {
	case decimalExtra:
		if number, ok := new(big.Rat).SetString(text); ok {
			digits, _ := number.FloatPrec()
			return number.FloatString(digits)
		}
	case timestampExtra:
		if moment, err := time.Parse(timestampLayout, strings.Replace(text, "T", " ", 1)); err == nil {
			return moment.Format(timestampLayout)
		}
	}
	return text
}

func (r row) key(t table) string {
	var parts []string
	for _, column := range t.keyColumns() {
		parts = append(parts, r[column])
	}
	return strings.Join(parts, ",")
}

func (r row) String() string {
	if r == nil {
		return "no row"
	}
	var parts []string
	for _, column := range slices.Sorted(maps.Keys(r)) {
		const shown = 64
		part := fmt.Sprintf("%s=%.*q", column, shown, r[column])
		if len(r[column]) > shown {
			part += fmt.Sprintf("(%d bytes)", len(r[column]))
		}
		parts = append(parts, part)
	}
	return strings.ReplaceAll(strings.Join(parts, " "), strconv.Quote(null), "NULL")
}

// A difference is a key whose row is not the same at both ends.
type difference struct {
	table, key string
	// rows has nil for an end that lacks the row.
	rows [2]row
}

func (d difference) String() string {
	return fmt.Sprintf("%s, key %s\n    source: %s\n    target: %s", d.table, d.key, d.rows[source], d.rows[target])
}

// compare returns the differences in the source's tables and columns. A table
// that the target lacks counts as empty.
func compare(c *Case, contents [2]map[string][]row) (differences []difference) {
	for _, name := range slices.Sorted(maps.Keys(contents[source])) {
		t, _ := c.table(name)
		unmatched := map[string]row{}
		for _, r := range contents[source][name] {
			unmatched[r.key(t)] = r
		}
		for _, got := range contents[target][name] {
			key := got.key(t)
			want := unmatched[key]
			delete(unmatched, key)
			if want == nil || !got.has(want) {
				differences = append(differences, difference{name, key, [2]row{want, got}})
			}
		}
		for _, key := range slices.Sorted(maps.Keys(unmatched)) {
			differences = append(differences, difference{name, key, [2]row{unmatched[key], nil}})
		}
	}
	return differences
}

// has reports whether a row has every value of another.
func (r row) has(other row) bool {
	for column, want := range other {
		if got, ok := r[column]; !ok || got != want {
			return false
		}
	}
	return true
}
