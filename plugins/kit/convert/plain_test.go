package convert

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// FuzzPlainMoment checks that the shortcut agrees with the full reader.
func FuzzPlainMoment(f *testing.F) {
	for _, seed := range []string{
		"2024-02-29", "2026-02-29", "0000-01-01", "2026-01-05 08:30:00", "2026-01-05T08:30:00.25", "2026-01-05T08:30:00.250",
		"2026-01-05 23:59:59Z", "2026-01-05T24:00:00", "2026-01-05_08:30:00", "2026-01-05T08:30:00.Z",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c, _ := New(Options{})
		for typ := sdk.TypeDate; typ <= sdk.TypeTimestampTZ; typ++ {
			if quick, ok := c.plainMoment(text, typ); ok {
				if full, _, err := c.readMoment(text, typ); err != nil || !full.Equal(quick) {
					t.Errorf("%q as %s: the shortcut gives %s, the reader %s and %v", text, typ, quick, full, err)
				}
			}
		}
	})
}
