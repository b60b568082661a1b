package ddl

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func frozen(t testing.TB, name string) []byte {
	data, err := os.ReadFile("../../../../testdata/v2/description/" + name)
	must(t, err)
	var compact bytes.Buffer
	must(t, json.Compact(&compact, data))
	return compact.Bytes()
}

func frozenTable(t testing.TB) *Table {
	d, err := Decode(frozen(t, "table.json"))
	must(t, err)
	return d
}

func wantOmitted(t *testing.T, d *Table, want ...string) {
	t.Helper()
	for _, start := range want {
		if !slices.ContainsFunc(d.Omitted, func(o Omission) bool { return strings.HasPrefix(o.String(), start) }) {
			t.Errorf("nothing listed starts with %s: %q", start, d.Omitted)
		}
	}
}

func TestFrozenDescriptionLosesNoField(t *testing.T) {
	data, err := Encode(frozenTable(t))
	must(t, err)
	var got, want any
	must(t, json.Unmarshal(data, &got))
	must(t, json.Unmarshal(frozen(t, "table.json"), &want))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("it is written again as %s", data)
	}
}

func TestFrozenHintsAreRead(t *testing.T) {
	var records sdk.Table
	must(t, json.Unmarshal(frozen(t, "records.json"), &records))
	d, err := Of(records)
	must(t, err)
	if len(d.Checks) != 1 || d.Checks[0].Expr.String() != "(> n 0)" || d.Column("n").Default.String() != "1" || !d.Indexes[0].Primary {
		t.Errorf("they are read as %+v", d)
	}
}

func TestDecodeRefusesWhatBreaksAContract(t *testing.T) {
	for _, edit := range [][2]string{
		{`"version":1`, `"version":2`},
		{`"engine":"postgres"`, `"engine":"oracle"`},
		{`"filtered"`, `"sql":"x","filtered"`},
		{`"name":"qty"`, `"name":"id"`},
		{`"name":"by_code"`, `"name":"a\u0000"`},
		{`"kind":"uuid"`, `"kind":"uuid); --"`},
		{`"bits":64`, `"bits":65`},
		{`"fraction":3`, `"fraction":7`},
		{`"length":20`, `"length":-1`},
		{`"step":5`, `"step":0`},
		{`"name":"en-x-icu"`, `"name":"a\" b"`},
		{`"op":"number","value":"1.5"`, `"op":"number","value":"1 OR 1"`},
		{`"op":"number","value":"1.5"`, `"op":"column","value":"qty"`},
		{`"op":"number","value":"1.5"`, `"op":"now"`},
		{`"op":"number","value":"1.5"`, `"op":"text","value":"1.5"`},
		{`"op":"bytes","value":"00ff"`, `"op":"bytes","value":"0'"`},
		{`"op":"lower"`, `"op":"sleep"`},
		{`"op":"lower"`, `"op":"abs"`},
		{`"op":"*"`, `"op":"not"`},
		{`"op":"*","args":[`, `"op":"*","args":[null,`},
		{`"op":"column","value":"code"`, `"op":"column","value":"other"`},
		{`"method":"gin"`, `"method":"gin (a); --"`},
		{`"class":"jsonb_path_ops"`, `"class":"x"`},
		{`"include":["qty"]`, `"include":["other"]`},
		{`"on_delete":"CASCADE"`, `"on_delete":"CASCADE; --"`},
		{`"deferral":"DEFERRABLE"`, `"deferral":"x"`},
		{`"to":["id","n"]`, `"to":["id"]`},
		{`"reason":"it is code"`, `"reason":"a\nDROP"`},
		{`"object":"view"`, `"object":"x\n"`},
		{`"name":"orders"`, `"name":"` + strings.Repeat("a", MaxSize) + `"`},
	} {
		data := string(frozen(t, "table.json"))
		if !strings.Contains(data, edit[0]) {
			t.Fatalf("the fixture lacks %s", edit[0])
		}
		if _, err := Decode([]byte(strings.Replace(data, edit[0], edit[1], 1))); err == nil {
			t.Errorf("it takes %.60s", edit[1])
		}
	}
}

func recordsOf(t testing.TB, d *Table) sdk.Table {
	records := sdk.Table{Name: d.Name, Key: []string{"id"}}
	for _, c := range d.Columns {
		records.Columns = append(records.Columns, sdk.Column{Name: c.Name, Type: sdk.TypeText, Native: "postgres:x"})
	}
	must(t, Attach(&records, d))
	return records
}

// A transform that knows no descriptions leaves the hints on whatever it does.
func TestOfFitsWhateverBecomesOfTheColumns(t *testing.T) {
	whole := recordsOf(t, frozenTable(t))
	rapid.Check(t, func(r *rapid.T) {
		records := sdk.Table{Name: "renamed", Attributes: whole.Attributes}
		origins := map[string]string{}
		for _, c := range rapid.Permutation(whole.Columns).Draw(r, "order") {
			origin := c.Name
			switch rapid.IntRange(0, 7).Draw(r, "edit") {
			case 0:
				continue
			case 1:
				c.Name += "2"
			case 2:
				c.Native, origin = "", ""
			case 3:
				c.Attributes, origin = sdk.Attributes{}, ""
			}
			origins[c.Name] = origin
			records.Columns = append(records.Columns, c)
		}
		records.Columns = append(records.Columns, sdk.Column{Name: "added"})
		d, err := Of(records)
		if err != nil {
			r.Fatal(err)
		}
		for i, c := range d.Columns {
			if c.Name != records.Columns[i].Name || c.Origin != origins[c.Name] {
				r.Fatalf("column %d is %+v", i, c)
			}
		}
		// Every check, index and foreign key is either there or listed.
		listed := slices.DeleteFunc(slices.Clone(d.Omitted), func(o Omission) bool { return o.OfDatabase() || o.ofColumn() })
		if n := len(d.Checks) + len(d.Indexes) + len(d.ForeignKeys) + len(listed); n != 8 {
			r.Fatalf("%d objects are accounted for in %+v", n, d)
		}
		for _, target := range []Engine{Postgres, MySQL, SQLite} {
			if err := d.For(target).Validate(); err != nil {
				r.Fatalf("for %s: %v", target, err)
			}
		}
	})
}

func TestDamagedHintsAreRefusedOrValid(t *testing.T) {
	whole := recordsOf(t, frozenTable(t))
	pieces := []string{`null`, `{}`, `[]`, `"id"`, `"column"`, `-1`, `[null]`, `""`}
	rapid.Check(t, func(r *rapid.T) {
		records := whole
		records.Columns = slices.Clone(whole.Columns)
		attributes := &records.Attributes
		if i := rapid.IntRange(-4, len(records.Columns)-1).Draw(r, "place"); i >= 0 {
			attributes = &records.Columns[i].Attributes
		}
		fields := strings.SplitAfter(attributes.Get(hint), ":")
		i := rapid.IntRange(1, len(fields)-1).Draw(r, "field")
		rest := strings.Join(fields[i:], "")
		var value json.RawMessage
		_ = json.NewDecoder(strings.NewReader(rest)).Decode(&value)
		*attributes = attributes.With(hint, strings.Join(fields[:i], "")+rapid.SampledFrom(pieces).Draw(r, "value")+rest[len(value):])
		if d, err := Of(records); err == nil {
			for _, target := range []Engine{Postgres, MySQL, SQLite} {
				if err := d.For(target).Validate(); err != nil {
					r.Fatalf("for %s: %v", target, err)
				}
			}
		}
	})
}

func TestForKeepsWhatMeansTheSame(t *testing.T) {
	d := frozenTable(t)
	if !reflect.DeepEqual(d.For(Postgres), frozenTable(t)) {
		t.Error("it changes a description for its own engine")
	}
	wantOmitted(t, d.For(MySQL), `index "docs" is not carried`, `foreign key "up" is carried with a difference: it cannot be deferred`,
		`index "pair" is carried with a difference: it takes any number of rows with a null`)
	lite := d.For(SQLite)
	wantOmitted(t, lite, `index "by_code" is carried with a difference: SQLite changes the case`, `expression of generated column "total" is not carried`)
	if part := lite.Indexes[len(lite.Indexes)-1].Parts[0]; part.Expr.String() != "(substring code 1 3)" {
		t.Errorf("a unique prefix becomes %+v", part)
	}
	if !reflect.DeepEqual(d, frozenTable(t)) {
		t.Error("it changes the original")
	}
}

func TestResolveFollowsTheParent(t *testing.T) {
	parent := frozenTable(t)
	k := ForeignKey{Columns: []string{"a"}, Parent: parent.Origin, To: []string{"id"}}
	if _, err := k.Resolve(parent); err == nil || !strings.Contains(err.Error(), "filter") {
		t.Errorf("a filtered parent gives %v", err)
	}
	parent.Filtered = false
	parent.RenameColumns(strings.ToUpper)
	if to, err := k.Resolve(parent); err != nil || to[0] != "ID" {
		t.Errorf("a renamed column gives %v, %v", to, err)
	}
	for _, column := range []string{"price", "gone"} {
		k.To[0] = column
		if _, err := k.Resolve(parent); err == nil {
			t.Errorf("a key may refer to %s", column)
		}
	}
}

func TestWhatIsNotCarriedIsNotAlsoListedAsDiffering(t *testing.T) {
	var d Table
	d.Differ(ObjectIndex, "a", "it differs")
	d.Differ(ObjectIndex, "b", "it differs")
	d.Differ(ObjectCheck, "a", "it differs")
	d.Omit(ObjectIndex, "a", "it is unknown")
	want := []Omission{{ObjectIndex, "b", "it differs", true}, {ObjectCheck, "a", "it differs", true}, {ObjectIndex, "a", "it is unknown", false}}
	if !slices.Equal(d.Omitted, want) {
		t.Errorf("the list is %v", d.Omitted)
	}
}
