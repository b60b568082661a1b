package convert

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// Any text is refused, or gives a value in the form of its type.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{"(1.234,5)", "1'234e-3", "Mon, 5 Jan 2026 at 8:30 pm +08", "2026年1月5日24时", "01/02/26", `{"a":1}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, o := range []Options{{}, {Decimal: ",", DateOrder: "dmy", Zone: "+08:00"}} {
			c, _ := New(o)
			for typ := sdk.TypeBool; typ <= sdk.TypeJSON; typ++ {
				if v, _, err := c.Read(text, typ); err == nil && typ != sdk.TypeText && v.Check() != nil {
					t.Errorf("%q as %s gives %q: %v", text, typ, v, v.Check())
				}
			}
		}
	})
}
