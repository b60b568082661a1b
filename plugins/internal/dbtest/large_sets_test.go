package dbtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// PostgreSQL gets a large set in its binary format, unless a value is unusual. A small set is always text.
func TestLargeSetsHaveTheValuesOfSmallOnes(t *testing.T) {
	const large, small = 600, 300
	random := rand.New(rand.NewPCG(1, 2))
	digits := func() string { return fmt.Sprint(random.Uint64() >> random.IntN(64)) }
	moment := func(as sdk.Type) func() string {
		const years, before1970 = 9998 * 365 * 86400e6, 1968 * 365 * 86400e6
		return func() string { return sdk.Time(as, time.UnixMicro(random.Int64N(years)-before1970).UTC()).String() }
	}
	d := open(t, pg)
	d.sql("CREATE DOMAIN positive AS int CHECK (value > 0)")
	l := d.loader(nil)
	for i, c := range []struct {
		column string
		as     sdk.Type
		// usual and edges are sent as binary, and a set that has one of unusual as text.
		usual          func() string
		edges, unusual string
	}{
		{"boolean", sdk.TypeBool, func() string { return "true" }, "false", ""},
		{"smallint", sdk.TypeInt, func() string { return fmt.Sprint(int16(random.Uint32())) }, "-32768 32767", ""},
		{"positive", sdk.TypeInt, func() string { return fmt.Sprint(1 + random.IntN(9999)) }, "2147483647", ""},
		{"bigint", sdk.TypeInt, func() string { return fmt.Sprint(int64(random.Uint64())) }, "-9223372036854775808 0", ""},
		{"real", sdk.TypeFloat, func() string { return sdk.Float(float64(random.Float32())).String() }, "0.1 0 1e-45 -Infinity", "NaN -0"},
		{"float8", sdk.TypeFloat, func() string { return sdk.Float(math.Ldexp(random.Float64(), random.IntN(2000)-1000)).String() }, "5e-324", "1e-400"},
		{"numeric", sdk.TypeDecimal, func() string { return digits() + "." + digits() }, "0 -0.00 0.00001 -10000 99990000.00009999", "NaN " + strings.Repeat("7", 1001)},
		{"numeric(24,3)", sdk.TypeDecimal, func() string { return "-" + digits() }, "1.5 1.5000000", ""},
		{"char(24)", sdk.TypeText, digits, "é\\N\t", ""},
		{"varchar(24)", sdk.TypeText, digits, "水", ""},
		{"bytea", sdk.TypeBytes, digits, "\x00\xff\\", ""},
		{"uuid", sdk.TypeText, func() string { return fmt.Sprintf("%08X-abcd-0123-4567-%012x", random.Uint32(), random.Uint32()) }, "", strings.Repeat("a", 32) + " no"},
		{"json", sdk.TypeJSON, digits, `{"a":1,"a":"\n"}`, ""},
		{"jsonb", sdk.TypeJSON, digits, `{"b":[1.50],"a":null}`, ""},
		{"date", sdk.TypeDate, moment(sdk.TypeDate), "0001-01-01 9999-12-31 2024-02-29", "2023-02-29 0000-01-01 -0044-03-15 10000-01-01 Infinity"},
		{"timestamp", sdk.TypeTimestamp, moment(sdk.TypeTimestamp), "1999-12-31T23:59:59.9 2000-01-01T00:00:00", "-Infinity 2026-04-31T00:00:00"},
		{"timestamptz", sdk.TypeTimestampTZ, moment(sdk.TypeTimestampTZ), "1969-12-31T23:59:59.000001Z", "2026-01-01T00:00:00+05:45"},
	} {
		name := fmt.Sprint("t", i)
		d.sql(fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v %s, how text DEFAULT current_query())", name, c.column))
		table := sdk.Table{Name: name, Key: []string{"id"}, Columns: []sdk.Column{{Name: "id", Type: sdk.TypeInt}, {Name: "v", Type: c.as}}}
		load := func(values []sdk.Value, size int) (rows string) {
			d.sql("TRUNCATE " + name)
			for first := 0; first < large; first += size {
				run := &sdk.Rows{Table: table}
				for id := first; id < first+size; id++ {
					run.Append(sdk.Row{Values: []sdk.Value{sdk.Int(int64(id)), values[id]}})
				}
				l.write(run)
			}
			return d.sql("SELECT id, v FROM " + name + " ORDER BY id")
		}
		values := []sdk.Value{sdk.Null(), sdk.Null()}
		for edge := range strings.SplitSeq(c.edges, " ") {
			if edge != "" {
				values = append(values, sdk.Raw(c.as, []byte(edge)))
			}
		}
		for len(values) < large {
			values = append(values, sdk.Raw(c.as, []byte(c.usual())))
		}
		for _, unusual := range slices.Concat([]string{""}, strings.Fields(c.unusual)) {
			if unusual != "" {
				values[0] = sdk.Raw(c.as, []byte(unusual))
			}
			if want := load(values, small); load(values, large) != want {
				t.Errorf("%s, with %q: a large set gives other values", c.column, unusual)
			}
			if unusual == "" {
				d.want("SELECT count(*) FROM "+name+" WHERE how LIKE '%FORMAT binary%'", fmt.Sprint(large))
			}
		}
	}
}

// The start of a large batch of changes is written while the rest is fitted.
func TestLargeBatchOfChangesKeepsItsOrder(t *testing.T) {
	const rows = 20_100
	each(t, func(_ *testing.T, d *database) {
		d.sql("CREATE TABLE p (id int PRIMARY KEY, v text); CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id))")
		parents := strings.Fields(series(rows, " ", "#,a"))
		l := d.loader(nil).write(
			ofDatabase("c: id* p", fmt.Sprint("1,", rows), "2,0"),
			ofDatabase("p: id* v", append(parents, "update 1,b", "delete 2,?")...),
			ofDatabase("c: id* p", "update 2,1"),
		)
		l.wantAside("")
		d.want("SELECT * FROM c ORDER BY id", fmt.Sprintf("1,%d 2,1", rows))
		d.want("SELECT * FROM p WHERE id < 4 ORDER BY id", "1,b 3,a")

		// The parent's truncation ends the first part, and works only after the child's. That part is a fifth of the batch.
		l.write(
			ofDatabase("p: id* v", append(parents[:rows/4-1:rows/4-1], "truncate ?,?")...),
			ofDatabase("c: id* p", "truncate ?,?"),
			ofDatabase("p: id* v", parents[1:]...),
		).wantAside("")
		d.want("SELECT count(*), min(id), (SELECT count(*) FROM c) FROM p", fmt.Sprintf("%d,2,0", rows-1))
	})
}

// What a cascade does at the target is judged by the whole batch, whose end has the child's own change.
func TestLargeBatchOfChangesExplainsItsCascades(t *testing.T) {
	t.Parallel()
	captured := func(heading string, rows ...string) *sdk.Rows {
		run := ofDatabase(heading, rows...)
		run.Table.SetCaptured(true)
		return run
	}
	moved := captured("p: id*")
	moved.Append(sdk.Row{Op: sdk.OpUpdate, Values: []sdk.Value{sdk.Text("2")}, Old: []sdk.Value{sdk.Text("1")}})
	padding := captured("padding: id*", strings.Fields(series(50_000, " ", "#"))...)
	for _, c := range []struct {
		parent *sdk.Rows
		child  string
	}{{captured("p: id*", "delete 1"), "delete 1,?"}, {moved, "update 1,2"}} {
		d := open(t, lite)
		d.sql(`CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE padding (id int PRIMARY KEY);
			CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p ON DELETE CASCADE ON UPDATE CASCADE)`)
		l := d.loader(nil).write(captured("p: id*", "1"), captured("c: id* p", "1,1"))
		l.write(c.parent, padding, captured("c: id* p", c.child)).wantAside("")
		l.wantDoubts()
	}
}
