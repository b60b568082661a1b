package csv

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/plugins/kit/records"
)

func scanAll(s *scanner) (list []string) {
	for {
		r, err := s.Next()
		if err != nil {
			return append(list, err.Error())
		}
		list = append(list, fmt.Sprintf("%q on line %d to %v, column %d: %v", r.Cells, r.Line, r.End, r.Column, r.Fault))
	}
}

func TestPlainScanAgreesWithFull(t *testing.T) {
	usual := []string{",", ",", ";", "\t", " ", "a", "-", "+", "\x00", "12345", "abcdefghijklmnopqrstuvwxyz01234", "é", "¬"}
	piece := rapid.OneOf(rapid.SampledFrom(usual), rapid.SampledFrom(append(usual, "\"", "\r", "\xac", `"a,b"`, strings.Repeat("x", 700))))
	line := rapid.Custom(func(t *rapid.T) string {
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r", ""}).Draw(t, "end")
		return strings.Join(rapid.SliceOfN(piece, 0, 40).Draw(t, "pieces"), "") + end
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(line, 5, 30).Draw(t, "lines"), "")
		for _, delimiter := range []string{",", "\t", " ", "\x00", "\xac", "¬"} {
			d := dialect{delimiter: delimiter, quote: rapid.SampledFrom([]byte{'"', '"', 0}).Draw(t, "quote"), spaced: rapid.IntRange(0, 5).Draw(t, "spaced") == 5}
			full := newScanner(strings.NewReader(text), records.Position{}, d)
			full.plain = false
			got, want := scanAll(newScanner(strings.NewReader(text), records.Position{}, d)), scanAll(full)
			for i := range want {
				if got[i] != want[i] {
					t.Fatalf("with %q, got %s, want %s", delimiter, got[i], want[i])
				}
			}
		}
	})
}
