package sdk

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestQuickCheckPassesOnlySoundColumns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 6).Draw(t, "count")
		columns := make([][]byte, rapid.IntRange(1, 26).Draw(t, "width"))
		for i := range columns {
			for range count {
				text := bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, rapid.IntRange(0, 10).Draw(t, "length"))
				columns[i] = appendCell(columns[i], Raw(TypeJSON, text))
			}
		}
		if sound := countSound(slices.Concat(columns...), columns, count); sound != len(columns) {
			t.Fatalf("only %d of %d sound columns pass", sound, len(columns))
		}
		for range 20 {
			damaged := slices.Clone(columns)
			i := rapid.IntRange(0, len(columns)-1).Draw(t, "column")
			at := rapid.IntRange(0, len(columns[i])-1).Draw(t, "at")
			damaged[i] = slices.Concat(columns[i][:at], rapid.SliceOfN(rapid.Byte(), 0, 2).Draw(t, "damage"), columns[i][at+1:])
			if countSound(slices.Concat(damaged...), damaged, count) > i && !holdsCells(damaged[i], count) {
				t.Fatalf("column %d passes as %x", i, damaged[i])
			}
		}
	})
}
