package verify

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

var things = sdk.Table{Name: "things", Key: []string{"id"}, Columns: []sdk.Column{{Name: "id", Type: sdk.TypeInt}, {Name: "name", Type: sdk.TypeText}}}

type table map[int64]string

func (t table) scan(emit func(*sdk.Rows) error) error {
	rows := &sdk.Rows{Table: things}
	for id, name := range t {
		rows.Append(sdk.Row{Values: []sdk.Value{sdk.Int(id), sdk.Text(name)}})
	}
	return emit(rows)
}

func (t table) apply(rows *sdk.Rows) error {
	for _, row := range rows.All() {
		id, _ := row.Values[0].Int()
		if t[id] = row.Values[1].String(); row.Op == sdk.OpDelete {
			delete(t, id)
		}
	}
	return nil
}

func compare(t *testing.T, source, target table, shared bool, settle func()) *Result {
	t.Helper()
	side := func(of table, settle func()) Side {
		return &Local{
			Dir:  t.TempDir(),
			Scan: func(_ context.Context, _ string, _ sdk.Table, emit func(*sdk.Rows) error) error { return of.scan(emit) },
			Settle: func(context.Context) error {
				settle()
				return nil
			},
		}
	}
	r, err := (&Comparison{Source: side(source, settle), Target: side(target, func() {}), Table: things, Shared: shared}).Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestDriftIsFoundAndRepaired(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int64{0, 1, 600, 40_000} {
		for _, tampered := range []int{0, 3, 7000} {
			source := table{}
			for id := range size {
				source[id] = fmt.Sprint("name ", id)
			}
			target, changed := maps.Clone(source), map[int64]bool{}
			for range tampered {
				id := random.Int64N(size + 50)
				if target[id] = "tampered"; random.IntN(2) == 0 {
					delete(target, id)
				}
				if changed[id] = true; source[id] == target[id] {
					delete(changed, id)
				}
			}
			r := compare(t, source, target, false, func() {})
			if r.Differing != int64(len(changed)) || r.Changing != 0 || len(r.Rows) != min(len(changed), MaxNamed) {
				t.Fatalf("%d rows, %d changed: found %d, named %d", size, len(changed), r.Differing, len(r.Rows))
			}
			sent := 0
			err := r.Repair(things, sdk.Limits{Rows: 100, Bytes: 1 << 20}, source.scan, func(rows *sdk.Rows) error {
				sent += rows.Len()
				return target.apply(rows)
			})
			if err != nil || sent != len(changed) || !maps.Equal(source, target) {
				t.Fatalf("%d rows, %d changed: sent %d, error %v", size, len(changed), sent, err)
			}
		}
	}
}

func TestChangesInFlightAreNotDrift(t *testing.T) {
	source, target := table{1: "new", 2: "b", 3: "c", 4: "d"}, table{1: "old", 2: "b", 3: "tampered", 4: "d", 9: "deleted"}
	r := compare(t, source, target, false, func() {
		target[1], source[2], source[5] = "new", "newer", "e"
		delete(target, 9)
		delete(source, 4)
	})
	if fmt.Sprint(r.Rows) != "[{different [3]}]" || r.Changing != 3 {
		t.Errorf("found %v, and %d changing", r.Rows, r.Changing)
	}
}

func TestRepairDeletesNoRowThatTheSourceHasGained(t *testing.T) {
	source, target := table{1: "a"}, table{1: "a", 2: "extra", 3: "extra"}
	r := compare(t, source, target, false, func() {})
	source[2] = "b"
	err := r.Repair(things, sdk.Limits{Rows: 1, Bytes: 1}, source.scan, func(rows *sdk.Rows) error {
		err := target.apply(rows)
		if _, kept := target[2]; !kept {
			t.Error("row 2 was deleted")
		}
		return err
	})
	if err != nil || !maps.Equal(source, target) {
		t.Errorf("the target has %v, error %v", target, err)
	}
}

func TestSharedTargetMayHaveMore(t *testing.T) {
	if r := compare(t, table{1: "a", 2: "b"}, table{1: "a", 3: "another's"}, true, func() {}); fmt.Sprint(r.Rows) != "[{missing [2]}]" {
		t.Errorf("found %v", r.Rows)
	}
}

func TestValuesAreComparedByMeaning(t *testing.T) {
	groups := [][]sdk.Value{
		{sdk.Null()},
		{sdk.Text("")},
		{sdk.Int(1), sdk.Bool(true), raw(sdk.TypeDecimal, "1.00"), sdk.Float(1)},
		{sdk.Int(100), raw(sdk.TypeDecimal, "100")},
		{raw(sdk.TypeDecimal, "0.00000010"), sdk.Float(1e-7)},
		{raw(sdk.TypeDecimal, "9007199254740993")},
		{raw(sdk.TypeDecimal, "9007199254740992")},
		{raw(sdk.TypeDate, "2026-01-05"), raw(sdk.TypeTimestamp, "2026-01-05T00:00:00")},
		{raw(sdk.TypeTimestampTZ, "2026-01-05T08:00:00+08:00"), raw(sdk.TypeTimestampTZ, "2026-01-05T00:00:00Z")},
		{raw(sdk.TypeJSON, `{"b": [1.50, 1e2], "a": "\u0041"}`), raw(sdk.TypeJSON, `{"a":"A","b":[1.5,100]}`)},
		{raw(sdk.TypeJSON, `null`)},
	}
	var h hasher
	seen := map[uint64]int{}
	for i, group := range groups {
		for _, v := range group {
			hash := h.row([]sdk.Value{v})
			if other, ok := seen[hash]; (ok && other != i) || hash != h.row(group[:1]) {
				t.Errorf("%s %q is in the wrong group", v.Type(), v)
			}
			seen[hash] = i
		}
	}
}

func FuzzEntries(f *testing.F) {
	f.Add(entry{hash: 7, version: sdk.Version{Clock: 5, Node: "n"}, key: []sdk.Value{sdk.Int(3), raw(sdk.TypeJSON, "[1]")}}.append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = readEntries(data, func(id ID, e entry) {
			err := readEntries(e.append(nil), func(again ID, _ entry) {
				if again != id {
					t.Error("an entry changed its ID")
				}
			})
			if err != nil {
				t.Error(err)
			}
		})
	})
}

func raw(t sdk.Type, text string) sdk.Value { return sdk.Raw(t, []byte(text)) }
