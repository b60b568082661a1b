package difftest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// hotKeys is how many keys most statements choose among. They are few, so that statements collide.
const hotKeys = 12

var placeholder = regexp.MustCompile(`\{[a-z]+\}`)

// A writer makes random pieces of SQL for one table at one end.
type writer struct {
	*generator
	end     end
	dialect dialect
	t       *table
}

func (g *generator) writer(e end, i int) writer {
	return writer{generator: g, end: e, dialect: dialects[g.c.Pair.Kinds[e]], t: &g.tables[i]}
}

// sql fills in a template, and returns its statements, which semicolons part.
//
//	{t} {s}        the table, and its text column
//	{columns}      the columns of a row; {key} those of the key
//	{row} {rows}   random rows, in parentheses; {rest} is the values after id
//	{id} {set}     a random value of id, and a random assignment
//	{where}        a random condition
//	{n} {text}     random values of n and s
//	{a} {b}        two values of id, each the same wherever it appears
func (w writer) sql(template string) []string {
	first := w.IntN(hotKeys)
	second := (first + 1 + w.IntN(hotKeys-1)) % hotKeys
	fields := map[string]func() string{
		"t":       func() string { return w.t.name },
		"s":       func() string { return w.t.text },
		"columns": func() string { return strings.Join(w.t.columns(), ", ") },
		"key":     func() string { return strings.Join(w.t.keyColumns(), ", ") },
		"a":       func() string { return w.id(first) },
		"b":       func() string { return w.id(second) },
		"id":      w.anyID,
		"rest":    w.rest,
		"row":     w.row,
		"rows":    w.rows,
		"set":     w.assignment,
		"where":   w.condition,
		"n":       w.number,
		"text":    w.text,
	}
	var statements []string
	for part := range strings.SplitSeq(template, "; ") {
		statements = append(statements, placeholder.ReplaceAllStringFunc(part, func(field string) string {
			return fields[strings.Trim(field, "{}")]()
		}))
	}
	return statements
}

// words are text keys. Some differ only in case, and none only in an accent or a space at the end.
var words = [hotKeys]string{"a", "A", "b", "B", "ab", "aB", "AB", "c", "é", "o'k", "10", "9"}

func (w writer) id(i int) string {
	switch {
	case w.t.numbered():
		return strconv.Itoa(i + 1)
	case i < hotKeys:
		return w.dialect.quote(words[i])
	}
	return fmt.Sprintf("'w%d'", i)
}

func (w writer) anyID() string { return w.id(w.IntN(hotKeys)) }

func (w writer) number() string { return strconv.Itoa(w.IntN(100)) }

func (w writer) text() string {
	if w.chance(15) {
		return w.dialect.quote(pick(w, "", "it's", `a\b`, `"q", (r)`, "水😀", "NULL", "end ", "1.0"))
	}
	return fmt.Sprintf("'v%d'", w.next())
}

func (w writer) orNull(percent int, value string) string {
	if w.chance(percent) {
		return "NULL"
	}
	return value
}

func (w writer) uniqueValue() string { return w.orNull(30, strconv.Itoa(w.IntN(2*hotKeys))) }

func (w writer) parentID() string { return w.orNull(30, strconv.Itoa(1+w.IntN(hotKeys))) }

func (w writer) extra() string {
	var value string
	switch w.t.extra {
	case decimalExtra:
		value = fmt.Sprintf("%d.%02d", w.IntN(200)-100, w.IntN(100))
	case timestampExtra:
		value = fmt.Sprintf("'2026-03-%02d 02:30:00%s'", 1+w.IntN(31), pick(w, "", ".25", ".750001"))
	case bytesExtra:
		value = w.dialect.bytes(pick(w, "", "00", "ff00", "5c27", "616263"))
	case enumExtra, labelExtra:
		value = pick(w, "'new'", "'open'", "'shut'")
	}
	return w.orNull(30, value)
}

// rest gives the values of a row after its id.
func (w writer) rest() string {
	values := []string{w.number(), w.orNull(10, w.text()), w.uniqueValue(), w.parentID(), w.extra()}
	if w.t.key == compositeKey {
		values = append([]string{strconv.Itoa(w.IntN(2))}, values...)
	}
	return strings.Join(values, ", ")
}

func (w writer) values(id string) string { return id + ", " + w.rest() }

func (w writer) row() string { return "(" + w.values(w.anyID()) + ")" }

func (w writer) rows() string {
	var rows []string
	for _, i := range w.Perm(hotKeys)[:1+w.IntN(3)] {
		rows = append(rows, "("+w.values(w.id(i))+")")
	}
	return strings.Join(rows, ", ")
}

// insertFree inserts rows that no constraint but the key can refuse.
func (w writer) insertFree(ids []int) []string {
	var rows []string
	for _, i := range ids {
		id := w.id(i)
		if w.t.key == compositeKey {
			id += ", 0"
		}
		rows = append(rows, fmt.Sprintf("(%s, %s, %s, %d, NULL, %s)", id, w.number(), w.text(), i, w.extra()))
	}
	insert := w.sql(w.dialect.insertIgnoring(*w.t, "INTO {t} ({columns}) VALUES {}"))[0]
	return []string{strings.Replace(insert, "{}", strings.Join(rows, ", "), 1)}
}

func (w writer) fill() []string { return w.insertFree(w.Perm(hotKeys)[:hotKeys*2/3]) }

func (w writer) assignment() string {
	if len(w.t.added) > 0 && w.chance(20) {
		return pick(w, w.t.added...) + " = " + w.number()
	}
	if w.t.reference.parent != "" && w.chance(40) {
		return "ref = " + w.parentID()
	}
	return pick(w,
		"n = n + 1", "n = "+w.number(), "n = n", w.t.text+" = "+w.text(), w.t.text+" = NULL",
		"u = "+w.uniqueValue(), "u = "+w.uniqueValue(), "x = "+w.extra())
}

func (w writer) condition() string {
	switch w.IntN(6) {
	case 0:
		return fmt.Sprintf("n %% 3 = %d", w.IntN(3))
	case 1:
		return pick(w, "id > ", "id < ") + w.anyID()
	case 2:
		return fmt.Sprintf("id IN (%s, %s, %s)", w.anyID(), w.anyID(), w.anyID())
	}
	return "id = " + w.anyID()
}
