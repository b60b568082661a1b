package carry_test

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
	"github.com/xflow-etl/xflow/sdk/wire/carry"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func attribute(name, value string) sdk.Attributes { return sdk.Attributes{}.With(name, value) }

// setAll gives attributes to each part of a batch's description.
func setAll(b *sdk.Batch, next func() sdk.Attributes) *sdk.Batch {
	for i := range b.Parts {
		b.Parts[i].File.Attributes = next()
	}
	for _, run := range b.Rows {
		run.Attributes, run.Table.Attributes = next(), next()
		if run.File != nil {
			run.File.Attributes = next()
		}
		for i := range run.Table.Columns {
			run.Table.Columns[i].Attributes = next()
		}
	}
	return b
}

func layout(t rapid.TB, b *sdk.Batch) []byte {
	data, err := b.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// forgotten returns a batch as code that knows no attributes would give it back.
func forgotten(t rapid.TB, b *sdk.Batch) *sdk.Batch {
	again, err := sdk.ReadBatch(layout(t, b))
	if err != nil {
		t.Fatal(err)
	}
	return setAll(again, func() sdk.Attributes { return sdk.Attributes{} })
}

func draw(t *rapid.T, name string) *sdk.Batch {
	return setAll(sdktest.Batches().Draw(t, "batch"), func() sdk.Attributes { return attribute(name, sdktest.Texts().Draw(t, "value")) })
}

func same(t rapid.TB, got, want *sdk.Batch) {
	t.Helper()
	if a, b := sdktest.Dump(got), sdktest.Dump(want); a != b {
		t.Fatalf("got\n%s\nwant\n%s", a, b)
	}
}

func TestTwinsBringHintsThrough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := draw(t, "hint.a")
		want.Parts = nil
		stowed, ok := carry.StowHints(want)
		if !ok || carry.Any(layout(t, stowed)) {
			t.Fatal("hints are left outside the twins")
		}
		got := forgotten(t, stowed)
		if hinted := carry.Any(layout(t, want)); carry.MayHaveTwins(layout(t, got)) != hinted {
			t.Fatalf("the batch has hints: %t, but twins are not found accordingly", hinted)
		}
		carry.RestoreHints(got)
		same(t, got, want)
	})
}

func TestLabelBringsAttributesThrough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := draw(t, "a\xb1")
		if _, ok := carry.StowHints(want); ok == carry.Any(layout(t, want)) {
			t.Fatal("twins must take no attribute that a reader needs")
		}
		label, body, err := carry.CutLabel(carry.LabelOf(want).Before([]byte("a\nbody")))
		got := forgotten(t, want)
		if err = errors.Join(err, label.Attach(got)); err != nil || string(body) != "a\nbody" {
			t.Fatalf("got %q, %v", body, err)
		}
		same(t, got, want)
	})
}

func stock(name string) *sdk.Rows {
	rows := &sdk.Rows{Table: sdk.Table{Name: name, Columns: []sdk.Column{{Name: "id", Type: sdk.TypeInt, Native: "x:int"}, {Name: "n", Type: sdk.TypeInt}}}}
	rows.Append(sdk.Row{Values: []sdk.Value{sdk.Int(1), sdk.Int(2)}})
	return rows
}

func batch(runs ...*sdk.Rows) *sdk.Batch { return &sdk.Batch{Rows: runs} }

func TestFrozenLabel(t *testing.T) {
	frozen, err := os.ReadFile("../../../testdata/v2/protocols/label")
	if err != nil {
		t.Fatal(err)
	}
	want := batch(stock("t"))
	want.Rows[0].Attributes = attribute("a.b", "1 & 2")
	want.Rows[0].Table.Columns[1].SetLastID(7)
	label, body, err := carry.CutLabel(frozen)
	got := forgotten(t, want)
	if err = errors.Join(err, label.Attach(got)); err != nil || string(carry.LabelOf(want).Before(body)) != string(frozen) {
		t.Errorf("wrote %s, %v", carry.LabelOf(want).Before(body), err)
	}
	same(t, got, want)
	if string(body) != "what the protocol wrote\n" {
		t.Errorf("the body is %q", body)
	}

	if err := label.Attach(batch(stock("t"), stock("u"))); !errors.Is(err, sdk.ErrBad) {
		t.Errorf("the label of another batch gave %v", err)
	}
	for _, damaged := range []string{"XFLOW-ATTRIBUTES 2 []\n", "XFLOW-ATTRIBUTES 1 []", "XFLOW-ATTRIBUTES 1 [\"%\"]\n"} {
		if _, _, err := carry.CutLabel([]byte(damaged)); !errors.Is(err, sdk.ErrBad) {
			t.Errorf("%q gave %v", damaged, err)
		}
	}
}

// A load trusts a sender that says "captured" further than one whose columns only imply it.
func TestCapturedComesThroughThoughNativeImpliesIt(t *testing.T) {
	for captured, twins := range map[bool]int{true: 2, false: 4} {
		want := batch(stock("t"), stock("u"), stock("t"), stock("u"))
		for _, run := range want.Rows {
			run.Table.SetCaptured(captured)
		}
		want.Rows = append(want.Rows, stock("unsaid"))
		stowed, _ := carry.StowHints(want)
		if len(stowed.Rows) != len(want.Rows)+twins {
			t.Errorf("want %d twins, but the batch is sent as\n%s", twins, sdktest.Dump(stowed))
		}
		got := forgotten(t, stowed)
		carry.RestoreHints(got)
		same(t, got, want)

		got = forgotten(t, want)
		if _, err := carry.NewInput(want).Restore(got); err != nil {
			t.Fatal(err)
		}
		same(t, got, want)
	}
}

func TestHintsAfterAHubThatKnowsNoTwins(t *testing.T) {
	run := stock("t")
	run.Table.Columns[0].SetLastID(7)
	run.Table.Columns[1].SetLastID(8)
	stowed, _ := carry.StowHints(batch(run))
	got := forgotten(t, stowed)
	for _, run := range got.Rows {
		run.Table.Columns = []sdk.Column{{Name: "n", Type: sdk.TypeText}, run.Table.Columns[0]}
	}
	carry.RestoreHints(got)
	if c := got.Rows[0].Table.Columns; len(got.Rows) != 1 || c[0].LastID() != 0 || c[1].LastID() != 7 {
		t.Errorf("got\n%s", sdktest.Dump(got))
	}
}

func TestRestoreAfterATransform(t *testing.T) {
	tagged := func(table, tag string) *sdk.Rows {
		run := stock(table)
		run.File = &sdk.File{ID: "f"}
		return setAll(batch(run), func() sdk.Attributes { return attribute("a.tag", tag) }).Rows[0]
	}
	renamed := tagged("t", "1")
	renamed.Table.Columns[1].Name = "count"
	retyped := tagged("t", "1")
	retyped.Table.Columns[1] = sdk.Column{Name: "n", Type: sdk.TypeText}
	other := func(table string) *sdk.Rows {
		run := tagged(table, "2")
		run.File.Attributes = attribute("a.tag", "1")
		return run
	}
	moved := tagged("t", "1")
	moved.File.Name = "elsewhere"
	second := other("t").Like()
	second.Append(sdk.Row{Values: []sdk.Value{sdk.Int(3), sdk.Int(4)}})
	one, two := batch(tagged("t", "1")), batch(tagged("t", "1"), other("u"))
	for name, c := range map[string]struct{ in, want *sdk.Batch }{
		"unchanged":        {two, two},
		"reordered":        {two, batch(other("u"), tagged("t", "1"))},
		"renamed tables":   {two, batch(tagged("v", "1"), other("w"))},
		"one table twice":  {batch(tagged("t", "1"), other("t")), batch(tagged("t", "1"), other("t"))},
		"split":            {one, batch(tagged("t", "1"), tagged("t", "1"), tagged("v", "1"))},
		"set aside":        {batch(tagged("t", "1"), second, tagged("t", "1")), batch(second)},
		"a renamed column": {one, batch(renamed)},
		"a retyped column": {one, batch(retyped)},
		"a renamed file":   {one, batch(moved)},
	} {
		t.Run(name, func(t *testing.T) {
			got := forgotten(t, c.want)
			if changed, err := carry.NewInput(c.in).Restore(got); err != nil || !changed {
				t.Fatalf("changed: %t, %v", changed, err)
			}
			same(t, got, c.want)
		})
	}
	if _, err := carry.NewInput(two).Restore(forgotten(t, batch(tagged("joined", "1")))); err == nil || !strings.Contains(err.Error(), `"a.tag" would be lost`) {
		t.Errorf("runs that were joined gave %v", err)
	}
}
