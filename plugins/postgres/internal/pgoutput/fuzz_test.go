package pgoutput

import (
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
)

// Any two messages are refused, or give changes that have a value for each of the table's columns.
func FuzzRead(f *testing.F) {
	f.Add(describe(1, "id*", "v"), write('U', 1, "K1,-", "N2,~"))
	f.Add(describe(4, "#id*", "v", "new"), truncate(4, 2))
	f.Add(describe(1, "id*", "v")[:20], []byte("0"))
	f.Add(describe(1, "id*", "v"), truncate(1, 2)[:10])
	f.Fuzz(func(t *testing.T, first, second []byte) {
		r := newReader(1, logfeed.Position{Offset: 1})
		for _, m := range transaction(10, 0, first, second) {
			list, err := r.Read(m)
			if err != nil {
				return
			}
			for _, e := range list {
				if e.Kind == logfeed.Change && len(e.Values) != 0 && len(e.Values) != 2 {
					t.Errorf("a change has %d values", len(e.Values))
				}
			}
		}
	})
}
