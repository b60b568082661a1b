package image

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// Any document of the log is absent or sound JSON.
func FuzzJSON(f *testing.F) {
	f.Add(insertion[len(insertion)-13:])
	f.Fuzz(func(t *testing.T, document []byte) {
		if text := appendJSON([]byte{}, document); text != nil && sdk.Raw(sdk.TypeJSON, text).Check() != nil {
			t.Errorf("it gives %s", text)
		}
	})
}

// Any event gives a whole row or an error.
func FuzzRows(f *testing.F) {
	f.Add(insertion)
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = ParseTableMap(body)
		if texts, err := readRow(t, description, body, rightTypes); err == nil && len(texts) != len(rightTypes) {
			t.Errorf("it gives %q", texts)
		}
	})
}
