package sdk_test

import (
	"bytes"
	"errors"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func layout(t rapid.TB, b *sdk.Batch) []byte {
	var data bytes.Buffer
	if _, err := b.WriteTo(&data); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestRecordsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := sdktest.Batches().Draw(t, "batch")
		got, err := sdk.ReadBatch(layout(t, want))
		if err != nil {
			t.Fatal(err)
		}
		if a, b := sdktest.Dump(got), sdktest.Dump(want); a != b {
			t.Fatalf("got\n%s\nwant\n%s", a, b)
		}
	})
}

func TestDamagedRecordsAreRefusedOrReadable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := layout(t, sdktest.Batches().Draw(t, "batch"))
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		if b, err := sdk.ReadBatch(data); err == nil {
			sdktest.Dump(b)
		} else if !errors.Is(err, sdk.ErrBad) {
			t.Fatalf("%v is not marked as bad input", err)
		}
	})
}

func TestValueForms(t *testing.T) {
	for typ, forms := range map[sdk.Type][2][]string{
		sdk.TypeInt:         {{"0", "-9223372036854775808"}, {"", "01", "+1", "-0", "9223372036854775808"}},
		sdk.TypeDecimal:     {{"7.10", "-0.5", "NaN", "12345678901234567890.0123456789"}, {"1.", ".5", "1e3", "007"}},
		sdk.TypeFloat:       {{"1.5", "1e+30", "-Infinity"}, {"0x1p3", "inf", "1_0"}},
		sdk.TypeDate:        {{"0000-00-00", "-0043-03-15", "12026-01-05"}, {"2026-1-5", "2026-13-01"}},
		sdk.TypeTime:        {{"-838:59:59", "24:00:00", "08:30:00.25"}, {"8:30:00", "08:30:00.250", "08:60:00"}},
		sdk.TypeTimestamp:   {{"2026-01-05T08:30:00"}, {"2026-01-05 08:30:00", "2026-01-05T24:00:00", "2026-01-05T"}},
		sdk.TypeTimestampTZ: {{"2026-01-05T08:30:00Z", "2026-01-05T08:30:00.5-06:00"}, {"2026-01-05T08:30:00", "Z"}},
		sdk.TypeJSON:        {{"null", `{"a": 1}`}, {"", "{"}},
	} {
		for i, texts := range forms {
			for _, text := range texts {
				if err := sdk.Raw(typ, []byte(text)).Check(); (err == nil) != (i == 0) {
					t.Errorf("%s %q: %v", typ, text, err)
				}
			}
		}
	}
	for want, v := range map[string]sdk.Value{
		"-0": sdk.Float(math.Copysign(0, -1)), "1e+21": sdk.Float(1e21), "NaN": sdk.Float(math.NaN()), "-5": sdk.Int(-5),
		"2026-01-05T08:30:00.5+08:00": sdk.Time(sdk.TypeTimestampTZ, time.Date(2026, 1, 5, 8, 30, 0, 5e8, time.FixedZone("", 8*3600))),
	} {
		if v.String() != want {
			t.Errorf("got %s, want %s", v, want)
		}
	}
}

func TestValuesCostNoAllocation(t *testing.T) {
	rows := &sdk.Rows{Table: sdk.Table{Columns: make([]sdk.Column, 3)}}
	values := make([]sdk.Value, 3)
	allocations := testing.AllocsPerRun(5, func() {
		rows.Reset()
		for i := range 1000 {
			values[0], values[1], values[2] = sdk.Int(int64(i)), sdk.Float(0.5), sdk.Text("text")
			rows.Append(sdk.Row{Values: values})
		}
		for i, row := range rows.All() {
			if n, _ := row.Values[0].Int(); n != int64(i) || !row.Values[2].Equal(values[2]) {
				t.Fatalf("row %d is %v", i, row)
			}
		}
	})
	if allocations > 20 {
		t.Errorf("%v allocations for 3,000 values", allocations)
	}
}
