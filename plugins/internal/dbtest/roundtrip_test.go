package dbtest

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// meaning is the same for values that differ only in spelling.
func meaning(v sdk.Value) string {
	if at, ok := v.Time(); ok && v.Type() == sdk.TypeTimestampTZ {
		return sdk.Time(v.Type(), at.UTC()).String()
	}
	if v.Type() == sdk.TypeBool {
		return map[bool]string{true: "1", false: "0"}[v.Bool()]
	}
	if v.Type() >= sdk.TypeInt && v.Type() <= sdk.TypeFloat {
		if n, ok := new(big.Rat).SetString(v.String()); ok {
			return n.RatString()
		}
	}
	// MySQL spells JSON in its own way.
	if members := map[string]string{}; v.Type() == sdk.TypeJSON && json.Unmarshal(v.Bytes(), &members) == nil {
		return fmt.Sprintf("%q", members)
	} else if v.Type() == sdk.TypeJSON {
		return strings.ReplaceAll(v.String(), " ", "")
	}
	return sdktest.Show([]sdk.Value{v})
}

// arrived allows for a column that was made text, as one of its values needed.
func arrived(got, want sdk.Value) bool {
	if got.Type() == sdk.TypeText && want.Type() >= sdk.TypeDate && want.Type() <= sdk.TypeTimestampTZ {
		got = sdk.Raw(want.Type(), []byte(strings.Replace(got.String(), " ", "T", 1)))
	}
	if got.Type() == sdk.TypeText && want.Type() == sdk.TypeDecimal {
		got = sdk.Raw(want.Type(), got.Bytes())
	}
	return meaning(got) == meaning(want)
}

// cannotHold says which of the values that are drawn a kind may set aside.
func cannotHold(d *database, v sdk.Value) bool {
	text := v.String()
	special := v.Type() != sdk.TypeText && v.Type() != sdk.TypeBytes && (text == "NaN" || strings.HasSuffix(text, "Infinity"))
	switch d.kind {
	case lite:
		return v.Type() == sdk.TypeFloat && text == "NaN"
	case pg:
		return (v.Type() == sdk.TypeText && strings.Contains(text, "\x00")) ||
			(v.Type() == sdk.TypeDecimal && strings.HasSuffix(text, "Infinity") && d.before(14)) ||
			slices.Contains([]string{"0000-00-00", "2020-05-00", "-838:59:59", "0000-00-00T00:00:00"}, text)
	}
	// MySQL, unlike MariaDB, keeps JSON's numbers in 64 bits.
	return special || text == "-0043-03-15" || (v.Type() == sdk.TypeJSON && strings.Contains(text, "1e400"))
}

func TestRandomRoundTrip(t *testing.T) {
	for _, from := range kinds {
		for _, to := range kinds {
			t.Run(from+" to "+to, func(t *testing.T) {
				source, target, round := open(t, from), open(t, to), 0
				rapid.Check(t, func(rt *rapid.T) {
					round++
					roundTrip(rt, source, target, fmt.Sprint("t", round))
				})
			})
		}
	}
}

// roundTrip has one value in each row, so that one that is refused takes no other with it.
func roundTrip(t *rapid.T, source, target *database, name string) {
	run := &sdk.Rows{Table: sdk.Table{Name: name, Key: []string{"id"}, Columns: []sdk.Column{{Name: "id", Type: sdk.TypeInt}}}}
	for typ := sdk.TypeBool; typ <= sdk.TypeJSON; typ++ {
		run.Table.Columns = append(run.Table.Columns, sdk.Column{Name: typ.String(), Type: typ})
	}
	width := len(run.Table.Columns)
	for id := range 15 * (width - 1) {
		values, at := slices.Repeat([]sdk.Value{sdk.Null()}, width), 1+id%(width-1)
		values[0], values[at] = sdk.Int(int64(id)), sdktest.Values(run.Table.Columns[at].Type).Draw(t, "value")
		run.Append(sdk.Row{Values: values})
	}
	want, runs := run.Collect(), []*sdk.Rows{run}
	for _, d := range []*database{source, target} {
		l := d.loader(settings{"create": true})
		l.mark.Stream = name
		for _, a := range l.write(runs...).Aside {
			if !slices.ContainsFunc(a.Row.Values, func(v sdk.Value) bool { return cannotHold(d, v) }) {
				t.Fatalf("%s set aside %s: %v", d.kind, sdktest.Show(a.Row.Values), a.Reason)
			}
			want = slices.DeleteFunc(want, func(r sdk.Row) bool { return r.Values[0].Equal(a.Row.Values[0]) })
		}
		runs = d.reader(settings{"tables": []string{name}}).read()
		got := runs[0].Collect()
		if len(got) != len(want) {
			t.Fatalf("%s has %d rows, want %d", d.kind, len(got), len(want))
		}
		for i := range got {
			if !slices.EqualFunc(got[i].Values, want[i].Values, arrived) {
				t.Fatalf("%s has %s\nwant %s", d.kind, sdktest.Show(got[i].Values), sdktest.Show(want[i].Values))
			}
		}
	}
}

// Each pair is a type and a value of it.
var ownTypes = map[string][][2]string{
	lite: {
		{"NVARCHAR(40)", "'a'"}, {"NUMERIC(10,2)", "0.99"}, {"NUMERIC", "1e300"}, {"BOOLEAN", "2"}, {"", "x'01'"}, {"DATETIME", "1767600000"},
		{"DATETIME", "'2026-01-05 08:30:00'"}, {"UNSIGNED BIG INT", "1"}, {"DOUBLE", "0.1 + 0.2"}, {"JSON", "'1.5'"},
	},
	pg: {
		{"uuid", "gen_random_uuid()"}, {"int[]", "'[0:1]={1,NULL}'"}, {"varchar(3)[]", `'{"a,b"}'`}, {"interval day to second(2)", "'-1 day 2.25 seconds'"},
		{"inet", "'10.1.2.3/8'"}, {"money", "'-1234.56'"}, {"character(4)", "'ab'"}, {"real", "1.1"}, {"timetz", "'08:30+08'"}, {"tstzrange", "'[2026-01-05,)'"},
		{"bit varying(9)", "b'001'"}, {"xml", "'<a/>'"}, {"point", "'(1.5,2)'"}, {"timestamptz(3)", "'0044-03-15 12:00:00.120+00 BC'"}, {"date", "'0001-01-01 BC'"},
		{"timestamp", "'12345-01-01'"}, {"json", `'{"b": 1, "b": 2}'`}, {"smallint", "1"}, {"date", "'-infinity'"},
	},
	my: {
		{"enum('a''s','b\\\\c')", "'b\\\\c'"}, {"set('x','y')", "'x,y'"}, {"year", "2026"}, {"float", "1.2345678"}, {"mediumint unsigned", "16777215"},
		{"decimal(6,2) zerofill", "1.5"}, {"binary(2)", "x'0100'"}, {"time(2)", "'-100:00:00.50'"}, {"timestamp(3) NULL", "'0000-00-00'"},
		{"point", "Point(1, 2)"}, {"json", "'[1]'"}, {"tinyint(1)", "5"}, {"mediumtext", "'a '"}, {"bigint unsigned", "18446744073709551615"},
	},
}

func TestOwnTypesStay(t *testing.T) {
	each(t, func(t *testing.T, source *database) {
		var columns, values, reads []string
		for i, pair := range ownTypes[source.kind] {
			name := fmt.Sprint("c", i)
			columns, values = append(columns, name+" "+pair[0]), append(values, pair[1])
			reads = append(reads, source.by("quote("+name+")", name, name))
		}
		row := strings.Join(values, ", ")
		source.sql(fmt.Sprintf("CREATE TABLE t (id int PRIMARY KEY, %s); INSERT INTO t VALUES (1, %s), (2, %[2]s)", strings.Join(columns, ", "), row))
		target := open(t, source.kind)
		// The second copy is merged.
		source.copyTo(target).write(source.reader(nil).read()...).wantAside("")
		query := "SELECT " + strings.Join(reads, ", ") + " FROM t ORDER BY id"
		target.want(query, source.sql(query))
		// The hints describe the collation too, which is binary in a table that create has made.
		sameType := func(a, b sdk.Column) bool {
			a.Attributes = b.Attributes
			return a == b
		}
		if want, got := source.reader(nil).read()[0].Table, target.reader(nil).read()[0].Table; !slices.EqualFunc(got.Columns[1:], want.Columns[1:], sameType) {
			t.Errorf("the columns are\n%v\nwant\n%v", got, want)
		}
	})
}

func TestPostgresSchemasAndPartitions(t *testing.T) {
	source, target := open(t, pg), open(t, pg)
	source.sql(`CREATE SCHEMA sales; CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE sales.t (id int PRIMARY KEY, m mood) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF sales.t FOR VALUES FROM (0) TO (9); INSERT INTO sales.t VALUES (1, 'ok');
		CREATE TABLE base (n int); CREATE TABLE heir () INHERITS (base); INSERT INTO heir VALUES (2)`)
	target.sql("CREATE TABLE heir (n int); ALTER TABLE heir ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p ON heir USING (true)")
	source.copyTo(target).wantAside("")
	target.want("SELECT *, (SELECT count(*) FROM base), to_regclass('low') FROM sales.t, heir", "1,ok,2,0,NULL")
}
