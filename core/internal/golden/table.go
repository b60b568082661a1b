package golden

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/xflow-etl/xflow/sdk"
)

// A TABLE.jsonl file has a line of columns, and then a line for each change:
//
//	{"columns": {"id": "int", "ph": "decimal"}, "key": ["id"]}
//	{"op": "update", "row": {"id": 2, "ph": 7.10}, "old": {"id": 1}}
//
// docs/testing.md specifies it.
const tableSuffix = ".jsonl"

var errNoColumns = errors.New(`the file must start with its columns, as in {"columns": {"id": "int", "name": "text"}, "key": ["id"]}`)

// fileOf escapes what some system would not take in a file's name.
func fileOf(table string) string {
	var name strings.Builder
	for i, c := range []byte(table) {
		if c < ' ' || strings.IndexByte(`%/\:*?"<>|`, c) >= 0 || (i == 0 && c == '.') {
			fmt.Fprintf(&name, "%%%02X", c)
		} else {
			name.WriteByte(c)
		}
	}
	return name.String() + tableSuffix
}

func tableOf(file string) (table string, ok bool) {
	stem, ok := strings.CutSuffix(file, tableSuffix)
	if table, err := url.PathUnescape(stem); err == nil {
		return table, ok && !strings.Contains(stem, "/")
	}
	return stem, ok && !strings.Contains(stem, "/")
}

func columnsLine(t sdk.Table) string {
	var columns, key []string
	for _, c := range t.Columns {
		columns = append(columns, quote(c.Name)+": "+quote(typeName(c.Type)))
	}
	for _, name := range t.Key {
		key = append(key, quote(name))
	}
	line := `{"columns": {` + strings.Join(columns, ", ") + "}"
	if len(key) > 0 {
		line += `, "key": [` + strings.Join(key, ", ") + "]"
	}
	return line + "}\n"
}

// appendChange writes the members that describe a record.
func appendChange(dst []byte, t sdk.Table, row sdk.Row) []byte {
	dst = fmt.Appendf(dst, `"op": %q`, row.Op)
	if row.Op != sdk.OpTruncate {
		dst = appendValues(append(dst, `, "row": `...), t, row.Values)
	}
	if row.Old != nil {
		dst = appendValues(append(dst, `, "old": `...), t, row.Old)
	}
	return dst
}

func appendValues(dst []byte, t sdk.Table, values []sdk.Value) []byte {
	dst = append(dst, '{')
	gap := ""
	for i, v := range values {
		if c := t.Columns[i]; v.Type() != sdk.TypeAbsent {
			dst, gap = appendValue(append(dst, gap+quote(c.Name)+": "...), c.Type, v), ", "
		}
	}
	return append(dst, '}')
}

// A tableFile is a TABLE.jsonl being written.
type tableFile struct {
	text    []byte
	columns string
}

func (f *tableFile) add(t sdk.Table, rows *sdk.Rows) {
	if columns := columnsLine(t); columns != f.columns && (rows.Len() > 0 || f.columns == "") {
		f.text, f.columns = append(f.text, columns...), columns
	}
	for _, row := range rows.All() {
		f.text = append(appendChange(append(f.text, '{'), t, row), "}\n"...)
	}
}

// readTable returns a run for each line of columns. Its errors start with a line number.
func readTable(name string, data []byte) ([]*sdk.Rows, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("line 1: %w", err)
	}
	var runs []*sdk.Rows
	for i, text := range bytes.Split(data, []byte("\n")) {
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		line, err := readLine(text)
		switch {
		case err != nil && len(runs) == 0 && json.Valid(text) && line["columns"] == nil:
			err = errNoColumns
		case err != nil:
		case line["columns"] != nil:
			runs = append(runs, &sdk.Rows{Table: sdk.Table{Name: name}})
			err = readColumns(&runs[len(runs)-1].Table, line)
		case len(runs) == 0:
			err = errNoColumns
		default:
			err = readChange(runs[len(runs)-1], line)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(runs) == 0 {
		return nil, fmt.Errorf("line 1: %w", errNoColumns)
	}
	return runs, nil
}

// readLine returns a line's members, even if it has one that it should not.
func readLine(text []byte) (map[string]json.RawMessage, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("it is not UTF-8")
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("it is not one JSON object: %w", err)
	}
	members, err := readObject(text)
	line, allowed := map[string]json.RawMessage{}, []string{"op", "row", "old"}
	for _, m := range members {
		if line[m.name] = m.value; m.name == "columns" {
			allowed = []string{"columns", "key"}
		}
	}
	for _, m := range members {
		if !slices.Contains(allowed, m.name) {
			return line, fmt.Errorf("%q has no meaning here; this line may have %s", m.name, strings.Join(allowed, ", "))
		}
	}
	return line, err
}

func readColumns(t *sdk.Table, line map[string]json.RawMessage) error {
	columns, err := readObject(line["columns"])
	if err != nil || len(columns) == 0 {
		return fmt.Errorf("columns: %w", cmp.Or(err, errors.New("there are none")))
	}
	for _, c := range columns {
		kind, err := readType(strings.Trim(string(c.value), `"`))
		if err != nil {
			return fmt.Errorf("column %q: %w", c.name, err)
		}
		t.Columns = append(t.Columns, sdk.Column{Name: c.name, Type: kind})
	}
	if line["key"] != nil && json.Unmarshal(line["key"], &t.Key) != nil {
		return errors.New("key must be a list of column names")
	}
	for _, name := range t.Key {
		if t.Index(name) < 0 {
			return fmt.Errorf("key: there is no column %q", name)
		}
	}
	return nil
}

func readChange(run *sdk.Rows, line map[string]json.RawMessage) (err error) {
	var row sdk.Row
	for op := line["op"]; op != nil && string(op) != quote(row.Op.String()); {
		if row.Op++; row.Op > sdk.OpTruncate {
			return fmt.Errorf(`op is "insert", "update", "delete" or "truncate", not %s`, op)
		}
	}
	switch {
	case row.Op == sdk.OpTruncate && line["row"] != nil:
		return errors.New("a truncate has no row")
	case row.Op != sdk.OpUpdate && line["old"] != nil:
		return errors.New("only an update has old values")
	case row.Op == sdk.OpTruncate:
		line["row"] = json.RawMessage("{}")
	}
	if row.Values, err = readValues(run.Table, line["row"]); err != nil {
		return fmt.Errorf("row: %w", err)
	}
	if line["old"] != nil {
		if row.Old, err = readValues(run.Table, line["old"]); err != nil {
			return fmt.Errorf("old: %w", err)
		}
	}
	for _, name := range run.Table.Key {
		if row.Op != sdk.OpTruncate && row.Values[run.Table.Index(name)].Type() == sdk.TypeAbsent {
			return fmt.Errorf("row: it lacks the key column %q", name)
		}
	}
	run.Append(row)
	return nil
}

func readValues(t sdk.Table, raw json.RawMessage) ([]sdk.Value, error) {
	members, err := readObject(raw)
	if err != nil {
		return nil, err
	}
	values := make([]sdk.Value, len(t.Columns))
	for _, m := range members {
		i := t.Index(m.name)
		if i < 0 {
			return nil, fmt.Errorf("there is no column %q", m.name)
		}
		if values[i], err = readValue(t.Columns[i].Type, m.value); err != nil {
			return nil, fmt.Errorf("column %q: %w", m.name, err)
		}
	}
	return values, nil
}
