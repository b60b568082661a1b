package names

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// patternSigns are those that [path.Match] gives a meaning.
const patternSigns = `*?[\`

// IsPattern reports whether an entry of a list of tables may stand for several.
func IsPattern(entry string) bool {
	_, err := path.Match(entry, "")
	return err == nil && strings.ContainsAny(entry, patternSigns)
}

// Covers reports whether an entry of a list of tables, which is a name or a pattern such
// as "sales_*", stands for a table. It is for where the other tables are not known, and
// takes a table that has no schema to be in PostgreSQL's usual one.
func Covers(entry, table string) bool {
	if bare, ok := strings.CutPrefix(strings.ToLower(entry), "public."); ok && !strings.Contains(table, ".") {
		if Alike(bare, table) || matches(entry[len("public."):], table) {
			return true
		}
	}
	return Alike(entry, table) || matches(entry, table)
}

func matches(pattern, name string) bool {
	// A name that is not a sound pattern is only a name.
	matched, _ := path.Match(pattern, name)
	return matched
}

// Only returns an entry that [Covers] one table, and none that is merely like it.
func Only(table string) string {
	var entry []byte
	for i, c := range []byte(table) {
		if i == 0 || strings.IndexByte(patternSigns, c) >= 0 {
			entry = append(entry, '\\')
		}
		entry = append(entry, c)
	}
	return string(entry)
}

// Select returns those of a source's tables that an entry stands for. An entry that
// finds none is tried without its schema, since a database leaves out that of the tables
// on its search path. Its only error is an [*AmbiguousError].
func Select(entry string, tables []string) ([]string, error) {
	chosen, err := selectAmong(entry, tables)
	_, bare, qualified := strings.Cut(entry, ".")
	if len(chosen) > 0 || err != nil || !qualified {
		return chosen, err
	}
	return selectAmong(bare, slices.DeleteFunc(slices.Clone(tables), func(t string) bool { return strings.Contains(t, ".") }))
}

func selectAmong(entry string, tables []string) (chosen []string, err error) {
	for _, t := range tables {
		if t == entry || matches(entry, t) {
			chosen = append(chosen, t)
		}
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	i, err := FindIn(Database, entry, tables, func(t string) string { return t })
	if i >= 0 || err != nil {
		return tables[max(i, 0) : i+1], err
	}
	for _, t := range tables {
		if matches(strings.ToLower(entry), strings.ToLower(t)) {
			chosen = append(chosen, t)
		}
	}
	return chosen, nil
}

// Match reports whether a pattern stands for a name. As in the rule for names, letter case does not
// count, nor how the name's words are joined: "order_*" and "OrderL*" both take OrderLine and order_line.
// But an underscore in the pattern must fall between words, or "sales_*" would take salesman.
// Unlike [Select], its answer does not depend on which other names there are, and "*" takes a slash too.
func Match(pattern, name string) bool {
	pattern = strings.ReplaceAll(pattern, "/", "\x00")
	name = strings.ReplaceAll(name, "/", "\x00")
	lower := strings.Map(foldCase, pattern)
	if matches(pattern, name) || matches(lower, strings.Map(foldCase, name)) {
		return true
	}
	// "?" and "[…]" count characters, so they take a name only as it is spelled.
	if strings.ContainsAny(pattern, "?[") {
		return false
	}
	joined := !strings.HasPrefix(name, "_") && matches(lower, Fold(name))
	return joined || matches(underscored(pattern), underscored(name))
}

// underscored spells "OrderLine" and "Order Line" as "order_line".
func underscored(name string) string {
	var out strings.Builder
	var last rune
	for _, r := range name {
		if IsSpace(r) {
			r = '_'
		}
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			out.WriteByte('_')
		}
		out.WriteRune(foldCase(r))
		last = r
	}
	return out.String()
}
