package sdk_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// lengths lie on both sides of each size at which a cell is written or copied in another way.
var lengths = []int{0, 1, 7, 8, 29, 30, 31, 32, 1023, 1024, 1 << 17}

// drawRecords returns a table and its records. They are inserts, unless changes is set.
func drawRecords(t *rapid.T, changes bool) (sdk.Table, []sdk.Row) {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	table := sdk.Table{Columns: make([]sdk.Column, rapid.IntRange(0, 30).Draw(t, "width"))}
	longest := rapid.IntRange(1, len(lengths)).Draw(t, "longest")
	values := func() []sdk.Value {
		list := make([]sdk.Value, len(table.Columns))
		for i := range list {
			length := lengths[random.IntN(1+random.IntN(longest))]
			text := strings.Repeat(string([]byte{byte(random.Uint32())}), length)
			list[i] = []sdk.Value{{}, sdk.Null(), sdk.Int(random.Int64()), sdk.Text(text), sdk.Raw(sdk.TypeJSON, []byte(text))}[random.IntN(5)]
		}
		return list
	}
	records := make([]sdk.Row, rapid.IntRange(0, 20).Draw(t, "count"))
	for i := range records {
		r := sdk.Row{Values: values(), Line: random.Int64() >> random.IntN(64), Number: random.Int64() >> random.IntN(64)}
		if random.IntN(3) == 0 {
			r.Version = sdk.Version{Clock: random.Int64(), Node: strings.Repeat("n", random.IntN(12))}
		}
		if changes && random.IntN(2) == 0 {
			r.Op, r.Old = sdk.OpUpdate, values()
		}
		records[i] = r
	}
	return table, records
}

func runOf(table sdk.Table, records []sdk.Row) *sdk.Rows {
	run := &sdk.Rows{Table: table, Sheet: "sheet", Last: true}
	for _, r := range records {
		run.Append(r)
	}
	return run
}

func sameRuns(t *rapid.T, got, want *sdk.Rows) {
	if !bytes.Equal(layout(t, &sdk.Batch{Rows: []*sdk.Rows{got}}), layout(t, &sdk.Batch{Rows: []*sdk.Rows{want}})) {
		t.Fatalf("got\n%.2000s\nwant\n%.2000s", sdktest.Dump(&sdk.Batch{Rows: []*sdk.Rows{got}}), sdktest.Dump(&sdk.Batch{Rows: []*sdk.Rows{want}}))
	}
}

func TestProjectGivesWhatWasAppended(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, records := drawRecords(t, true)
		// The second filling has room, and so takes the quick way.
		run := runOf(table, records)
		run.Reset()
		for _, r := range records {
			run.Append(r)
		}
		b, err := sdk.ReadBatch(layout(t, &sdk.Batch{Rows: []*sdk.Rows{run}}))
		if err != nil {
			t.Fatal(err)
		}
		var columns []int
		for c := range table.Columns {
			if !rapid.Bool().Draw(t, "skip") {
				columns = append(columns, c)
			}
		}
		only := func(all []sdk.Value) []sdk.Value {
			some := make([]sdk.Value, len(all))
			for _, c := range columns {
				if all != nil {
					some[c] = all[c]
				}
			}
			return some
		}
		count := 0
		for i, got := range b.Rows[0].Project(columns) {
			want := records[i]
			if got.Op != want.Op || got.Line != want.Line || got.Number != want.Number || got.Version != want.Version ||
				!slices.EqualFunc(got.Values, only(want.Values), sdk.Value.Equal) || !slices.EqualFunc(got.Old, only(want.Old), sdk.Value.Equal) {
				t.Fatalf("record %d differs", i)
			}
			count++
		}
		if count != len(records) {
			t.Fatalf("got %d records of %d", count, len(records))
		}
	})
}

func TestSelectAgreesWithAppend(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, records := drawRecords(t, true)
		keep := rapid.SliceOfN(rapid.Bool(), len(records), len(records)).Draw(t, "keep")
		var kept []sdk.Row
		for i, r := range records {
			if keep[i] {
				kept = append(kept, r)
			}
		}
		run := runOf(table, records)
		got := run.Select(keep, bytes.Repeat([]byte{0xff}, rapid.IntRange(0, 2).Draw(t, "room")*run.Size()))
		sameRuns(t, got, runOf(table, kept))
		for _, r := range records {
			got.Append(r)
		}
		sameRuns(t, got, runOf(table, slices.Concat(kept, records)))
		sameRuns(t, run, runOf(table, records))
	})
}

func TestChunksAgreeWithAppend(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, records := drawRecords(t, true)
		n := rapid.IntRange(1, 8).Draw(t, "n")
		run := runOf(table, records)
		run.First = true
		chunks := slices.Collect(run.Chunks(n))
		if want := max((len(records)+n-1)/n, 1); len(chunks) != want {
			t.Fatalf("got %d chunks, want %d", len(chunks), want)
		}
		for i, got := range chunks {
			want := runOf(table, records[i*n:min(i*n+n, len(records))])
			want.First, want.Last = i == 0, i == len(chunks)-1
			sameRuns(t, got, want)
		}
		run.First = false
		sameRuns(t, run, runOf(table, records))
	})
}

func TestWithCellsAgreesWithAppend(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, records := drawRecords(t, false)
		run := runOf(table, records)
		// The columns are turned round, and each record's line is added.
		var columns []sdk.Cells
		for c := range slices.Backward(table.Columns) {
			columns = append(columns, run.Cells(c))
		}
		var lines sdk.Cells
		lines.Append(sdk.Text("from before"))
		lines.Reset()
		for i, r := range records {
			lines.Append(sdk.Int(r.Line))
			slices.Reverse(r.Values)
			records[i].Values = append(records[i].Values, sdk.Int(r.Line))
		}
		wider := sdk.Table{Name: "wider", Columns: make([]sdk.Column, len(columns)+1)}
		sameRuns(t, run.WithCells(wider, append(columns, lines)), runOf(wider, records))
	})
}

func TestColumnsThatDoNotFitPanic(t *testing.T) {
	table, values := sdk.Table{Columns: make([]sdk.Column, 1)}, []sdk.Value{sdk.Int(1)}
	insert, update := runOf(table, []sdk.Row{{Values: values}}), runOf(table, []sdk.Row{{Values: values, Old: values}})
	for name, misuse := range map[string]func(){
		"a short selection": func() { insert.Select(nil, nil) },
		"empty chunks":      func() { insert.Chunks(0) },
		"too few columns":   func() { insert.WithCells(table, nil) },
		"too few values":    func() { insert.WithCells(table, []sdk.Cells{{}}) },
		"old values":        func() { update.WithCells(table, []sdk.Cells{update.Cells(0)}) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("there was no panic")
				}
			}()
			misuse()
		})
	}
}
