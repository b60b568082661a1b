package records

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

var anyType = rapid.Map(rapid.IntRange(0, int(sdk.TypeJSON)), func(n int) sdk.Type { return sdk.Type(n) })

func TestReadAgreesWithEachValue(t *testing.T) {
	texts := rapid.OneOf(rapid.SampledFrom([]string{"", " ", "NA", "NULL", " NULL ", "text", "longer text ", "2026-01-05"}),
		rapid.StringMatching(`-?[019]{1,4}([.,][019]{1,4})?`))
	rapid.Check(t, func(t *rapid.T) {
		s := Settings{Trim: rapid.Bool().Draw(t, "trim"), Nulls: rapid.SliceOfN(texts, 0, 2).Draw(t, "nulls")}
		s.Decimal = rapid.SampledFrom([]string{"", ".", ","}).Draw(t, "mark")
		for _, want := range []sdk.Type{sdk.TypeText, sdk.TypeInt, sdk.TypeDecimal, sdk.TypeFloat, sdk.TypeDate, sdk.TypeAbsent} {
			quick, slow := newTyper(s, []sdk.Column{{Type: want}}), newTyper(s, []sdk.Column{{Type: want}})
			for range 20 {
				c := Cell{Type: rapid.SampledFrom([]sdk.Type{Bare, sdk.TypeText}).Draw(t, "type"), Text: []byte(texts.Draw(t, "text"))}
				_, fault := quick.read(&Record{Cells: []Cell{c}})
				v, err := slow.value(0, c)
				if fmt.Sprint(fault) != fmt.Sprint(err) || !quick.values[0].Equal(v) || quick.seen[0] != slow.seen[0] {
					t.Fatalf("%q as %s gives %v, %v; want %v, %v", c.Text, want, quick.values[0], fault, v, err)
				}
			}
		}
	})
}

func TestDoubtfulNumberAgreesWithThePoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(rapid.StringMatching(`[ +-]?[019]{1,3}[.,][019]{3} ?`).Draw(t, "text"))
		for _, want := range []sdk.Type{sdk.TypeInt, sdk.TypeDecimal, sdk.TypeFloat} {
			typer := newTyper(Settings{}, []sdk.Column{{Type: want}})
			custom, clue, refusal := typer.converters[0].Read(text, want)
			if clue != convert.Doubtful {
				continue
			}
			typer.seen[0] = convert.Point
			got, fault := typer.disambiguate(0, text, custom, refusal)
			v, _, err := typer.converters[convert.Point].Read(text, want)
			if fmt.Sprint(fault) != fmt.Sprint(err) || !got.Equal(v) {
				t.Fatalf("%q as %s gives %v, %v; want %v, %v", text, want, got, fault, v, err)
			}
		}
	})
}

func TestReadyRowsNeedNoConversion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			converter, _ := convert.New(convert.Options{})
			target := rapid.OneOf(rapid.Just(sdk.TypeAbsent), anyType).Draw(t, "target")
			p := &preparer{targets: []sdk.Type{target}, converter: converter, values: make([]sdk.Value, 1)}
			values := []sdk.Value{sdktest.Values(anyType.Draw(t, "type")).Draw(t, "value")}
			if rapid.IntRange(0, 5).Draw(t, "damaged") == 5 {
				values[0] = sdk.Raw(values[0].Type(), append(values[0].Append(nil), 0xff))
			}
			if converted, err := p.convert(values); p.ready(values) && (err != nil || !slices.EqualFunc(converted, values, sdk.Value.Equal)) {
				t.Fatalf("%v is ready for %s, but converts to %v, %v", values, target, converted, err)
			}
		}
	})
}

func TestIsASCIILooksAtEveryByte(t *testing.T) {
	for length := range 26 {
		text := bytes.Repeat([]byte{0x7f}, length)
		if !isASCII(text) {
			t.Errorf("%q is refused", text)
		}
		for at := range length {
			if other := slices.Concat(text[:at], []byte{0x80}, text[at+1:]); isASCII(other) {
				t.Errorf("%q passes", other)
			}
		}
	}
}
