package dbtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// A file's text is converted on its way, and a column's limits and domain judge it at the server.
// Each value is written alone, which is as text, and then among enough nulls for the binary format.
func TestLargeSetsTakeAndRefuseWhatSmallOnesDo(t *testing.T) {
	t.Parallel()
	const large = 510
	d := open(t, pg)
	d.sql(`CREATE DOMAIN price AS numeric(6,2) CHECK (value >= 0); CREATE DOMAIN low_price AS price CHECK (value < 10);
		CREATE DOMAIN code AS char(3) CHECK (value <> 'no'); CREATE DOMAIN second AS timestamptz(0);
		DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET timezone = ''Asia/Kathmandu''', current_database()); END $$`)
	const (
		numbers = "0|-0|+1|007|.5|-.5|5.|1e3|1.5E-3| 12 |1,234.50|１２|9.994|9.995|-1|32768|1e39|1e-46|1e309|0.1|16777217|NaN|inf|-Infinity|0x10"
		moments = "2026-03-29 02:30:00|2026-03-29T02:30|2026-03-29|2026/3/9 1:02:03|2026-03-29T02:30:00Z|2026-03-29T02:30:00.100Z|2026-03-29 02:30:00-03:30|" +
			"1999-12-31T23:59:59.9995Z|1900-01-01T00:00:00.0000001Z|2016-12-31T23:59:60Z|2026-01-01T24:00:00|1582-10-10|0000-00-00|0001-01-01T00:00:00+14:00|infinity"
		texts = "|no|no |abc|abc  |abcd|é水😀|\\.|\\N|a\r\n|\x00|\xff"
	)
	cases := map[string]string{
		"smallint": numbers, "bigint": numbers, "real": numbers, "float8": numbers, "numeric": numbers, "numeric(4)": numbers, "low_price": numbers,
		"date": moments, "timestamp": moments, "timestamp(3)": moments, "timestamptz": moments, "second": moments,
		"code": texts, "varchar(3)": texts, "text": texts, "boolean": "t|TRUE|0|no|2", "bytea": "|AA==|\\x00",
		"json": `1| {"a" : 1} |"\u0000"|"\ud800"|{`, "jsonb": `1| {"a" : 1e2} |"\u0000"|"\ud800"|1e200000|{`,
		"uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}|g0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
	}
	l := d.loader(nil)
	for column, values := range cases {
		d.sql(fmt.Sprintf(`CREATE TABLE "%s_t" (id int PRIMARY KEY, v %[1]s, how text DEFAULT current_query())`, column))
		table := sdk.Table{Name: column + "_t", Columns: []sdk.Column{{Name: "id", Type: sdk.TypeInt}, {Name: "v", Type: sdk.TypeText}}}
		var id int64
		load := func(text string, size int) (outcome string) {
			run := &sdk.Rows{Table: table}
			first := id
			for v := sdk.Text(text); run.Len() < size; v = sdk.Null() {
				run.Append(sdk.Row{Values: []sdk.Value{sdk.Int(id), v}})
				id++
			}
			l.Aside = nil
			l.write(run)
			for _, a := range l.Aside {
				outcome += fmt.Sprintf("set aside at %q: %v", a.Column, a.Reason)
			}
			return outcome + d.sql(fmt.Sprintf(`SELECT v FROM "%s" WHERE id = %d`, table.Name, first))
		}
		for text := range strings.SplitSeq(values, "|") {
			if want, got := load(text, 1), load(text, large); got != want {
				t.Errorf("%s: %q gives %q in a large set, and %q alone", column, text, got, want)
			}
		}
		if d.sql(`SELECT count(v) FROM "`+table.Name+`" WHERE how LIKE '%FORMAT binary%'`) == "0" {
			t.Errorf("%s: no value was sent as binary", column)
		}
	}
}

// The server has stored many rows of the set by the time that the binary format is given up.
func TestALargeSetWithALateUnusualValueIsWrittenOnce(t *testing.T) {
	t.Parallel()
	const rows = 2400
	d := open(t, pg)
	d.sql(`CREATE TABLE keyed (id int PRIMARY KEY, due date, note text); CREATE TABLE keyless (id int, due date, note text)`)
	l := d.loader(nil)
	columns := []sdk.Column{{Name: "id", Type: sdk.TypeInt}, {Name: "due", Type: sdk.TypeDate}, {Name: "note", Type: sdk.TypeText}}
	for _, name := range []string{"keyed", "keyless"} {
		for round := range int64(2) {
			run := &sdk.Rows{Table: sdk.Table{Name: name, Columns: columns}}
			for i := range int64(rows) {
				due := "2026-01-01"
				if i == rows-1 {
					due = "Infinity"
				}
				run.Append(sdk.Row{Values: []sdk.Value{sdk.Int(round*rows + i), sdk.Raw(sdk.TypeDate, []byte(due)), sdk.Text(strings.Repeat("x", 200))}})
			}
			l.write(run)
		}
		got := d.sql(`SELECT concat_ws(' ', count(*), count(DISTINCT id), count(*) FILTER (WHERE due = 'infinity')) FROM ` + name)
		if want := fmt.Sprint(2*rows, 2*rows, 2); got != want {
			t.Errorf("%s has rows, ids and infinite dates %s, and should have %s", name, got, want)
		}
	}
}
