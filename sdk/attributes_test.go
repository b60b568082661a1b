package sdk

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAttributesAreAMap(t *testing.T) {
	texts := rapid.OneOf(rapid.SampledFrom([]string{"", "a", "b", "&=;%+ ", "\xb1\x00"}), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		var a Attributes
		want := map[string]string{}
		for range rapid.IntRange(0, 8).Draw(t, "changes") {
			name, value := texts.Draw(t, "name"), texts.Draw(t, "value")
			a, want[name] = a.With(name, value), value
			if a.Get(name) != value {
				t.Fatalf("%q is %q, want %q", name, a.Get(name), value)
			}
		}
		maps.DeleteFunc(want, func(_, value string) bool { return value == "" })
		var backwards Attributes
		for _, name := range slices.Backward(slices.Sorted(maps.Keys(want))) {
			backwards = backwards.With(name, want[name])
		}
		if !maps.Equal(maps.Collect(a.All()), want) || a != backwards {
			t.Fatalf("got %s, and %s in another order, want %q", a, backwards, want)
		}

		stored, _ := json.Marshal(Column{Attributes: a})
		var read Column
		if err := json.Unmarshal(stored, &read); err != nil || read.Attributes != a {
			t.Fatalf("%s is read as %s, %v", stored, read.Attributes, err)
		}
		if strings.Contains(string(stored), "Attributes") != (len(want) > 0) {
			t.Fatalf("with %d attributes a column is stored as %s", len(want), stored)
		}
	})
}

// A plugin written against the first release may give these structs to an encoder as they are.
func TestEncodersTakeTheStructsAsBefore(t *testing.T) {
	type message struct {
		File    File
		Table   Table
		Version Version
	}
	plain := message{Table: Table{Columns: []Column{{Name: "a"}}}}
	text, err := json.Marshal([]any{plain, Rows{}})
	if err != nil || bytes.Contains(text, []byte("Attributes")) || bytes.Contains(text, []byte("Trail")) {
		t.Errorf("JSON has fields that the first release lacks: %s, %v", text, err)
	}

	tagged := plain
	tagged.File.Attributes = Attributes{}.With("a\xb1", "1 & 2")
	for _, want := range []message{plain, tagged} {
		var stream bytes.Buffer
		if err := gob.NewEncoder(&stream).Encode(want); err != nil {
			t.Fatal(err)
		}
		var got message
		if err := gob.NewDecoder(&stream).Decode(&got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("gob gives %v, %v, want %v", got, err, want)
		}
	}
}

func TestCapturedIsSaidOrElseFollowsNative(t *testing.T) {
	for _, native := range []string{"", "parquet:INT64"} {
		table := Table{Columns: []Column{{Name: "a"}, {Name: "b", Native: native}}}
		if table.Captured() != (native != "") {
			t.Errorf("a table with the native type %q that says nothing: captured is %t", native, table.Captured())
		}
		for _, said := range []bool{true, false} {
			table.SetCaptured(said)
			if table.Captured() != said {
				t.Errorf("a table with the native type %q that says %t: captured is not", native, said)
			}
		}
	}
}

func TestTrailKeepsItsReleasedEncoding(t *testing.T) {
	const trail = "0123456789.abcdef0123 3210fedcba.9876543210"
	run := func(v Version) *Rows {
		rows := new(Rows)
		rows.Append(Row{Version: v})
		return rows
	}
	for released, want := range map[string]Version{
		"shop<" + trail: {Node: "shop", Trail: trail}, "<" + trail: {Trail: trail},
		"shop": {Node: "shop"}, "a<": {Node: "a<"}, "a<1": {Node: "a<1"}, "a<x" + trail: {Node: "a<x" + trail},
	} {
		old, now := run(Version{Node: released}), run(want)
		if got := old.Collect()[0].Version; got != want || !slices.Equal(old.heads, now.heads) {
			t.Errorf("%q is read as %+v, and written as %q", released, got, now.heads)
		}
		keepTrailsInNodes(&Batch{Rows: []*Rows{now}})
		if got := now.Collect()[0].Version; got != (Version{Node: released}) {
			t.Errorf("a protocol that knows no trails is shown %+v for %q", got, released)
		}
	}
}

func sinkOf[C any]() Service {
	return NewSink(Info{Code: "test"}, func(context.Context, *Env, C) (Sink, error) { return nil, nil })
}

type appending struct{}

func (appending) Declare() []Role { return []Role{RoleKeepsRows} }

type alwaysTable struct{}

func (alwaysTable) Declare() []Role { return []Role{RoleTable} }

func TestRoles(t *testing.T) {
	type embedded struct {
		OnClash string `xflow:"on_clash" role:"conflict,needs_versions=latest"`
	}
	tagged := sinkOf[struct{ embedded }]().describe()
	if tagged.Declaration == nil || !slices.Equal(tagged.Settings[0].Roles, []string{"conflict", "needs_versions=latest"}) {
		t.Errorf("a tagged service is described as %v", tagged)
	}
	if got := sinkOf[appending]().describe().Declaration.GetAlways(); !slices.Equal(got, []string{"keeps_rows"}) {
		t.Errorf("a declarer is described with %q", got)
	}
	if got := sinkOf[struct{}]().describe().Declaration; got != nil {
		t.Errorf("a service that knows of no roles declares %v", got)
	}

	for want, s := range map[string]Service{
		`there is no role "tabel"`: sinkOf[struct {
			A string `xflow:"a" role:"tabel"`
		}](),
		"a secret cannot": sinkOf[struct {
			A Secret `xflow:"a" role:"table"`
		}](),
		"of this type cannot": sinkOf[struct {
			A string `xflow:"a" role:"key"`
		}](),
		"takes no value": sinkOf[struct {
			A string `xflow:"a" role:"table=t"`
		}](),
		"not one of the setting's choices": sinkOf[struct {
			A string `xflow:"a" choices:"x,y" role:"keeps_rows=z"`
		}](),
		`cannot have the role "keeps_rows"`: sinkOf[struct {
			A []string `xflow:"a" role:"keeps_rows"`
		}](),
		`cannot have the role "aliases"`: sinkOf[struct {
			A map[string]string `xflow:"a" role:"aliases"`
		}](),
		`"a" and "b" both have the role "table"`: sinkOf[struct {
			A string `xflow:"a" role:"table"`
			B string `xflow:"b" role:"table"`
		}](),
		"inside a block": sinkOf[struct {
			A map[string]embedded `xflow:"a"`
		}](),
		"belongs in the tag": sinkOf[alwaysTable](),
	} {
		if s.err == nil || !strings.Contains(s.err.Error(), want) {
			t.Errorf("got %v, want %s", s.err, want)
		}
	}
}
