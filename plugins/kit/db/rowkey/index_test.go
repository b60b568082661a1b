package rowkey_test

import (
	"slices"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func TestIDIsTheSameForEachSpellingOfAValue(t *testing.T) {
	columns := []*tables.Column{{Column: sdk.Column{Name: "a"}}, {Column: sdk.Column{Name: "b"}}}
	index := func(name string) *rowkey.Index {
		return rowkey.NewIndex(&tables.Table{Ref: tables.Ref{Name: name}, Columns: columns}, []*tables.Column{columns[1], columns[0]})
	}
	x := index("t")
	decimal := func(text string) sdk.Value { return sdk.Raw(sdk.TypeDecimal, []byte(text)) }
	for _, c := range []struct {
		one, other []sdk.Value
		same       bool
	}{
		{[]sdk.Value{decimal("1.50"), decimal("2.0")}, []sdk.Value{decimal("1.5"), sdk.Int(2)}, true},
		{[]sdk.Value{decimal("10"), sdk.Int(2)}, []sdk.Value{decimal("1"), sdk.Int(2)}, false},
		{[]sdk.Value{sdk.Text("ab"), sdk.Text("c")}, []sdk.Value{sdk.Text("a"), sdk.Text("bc")}, false},
	} {
		if (x.ID(c.one) == x.ID(c.other)) != c.same {
			t.Errorf("%v and %v have one ID: %t", c.one, c.other, !c.same)
		}
		if x.ID(c.one) == index("u").ID(c.one) {
			t.Errorf("%v has one ID in two tables", c.one)
		}
	}
	if !slices.Equal(x.Key, columns) {
		t.Error("the key is not in the table's order")
	}
}
