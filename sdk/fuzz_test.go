package sdk_test

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// What is accepted can be walked to its last value, and written and read again unchanged.
func FuzzReadBatch(f *testing.F) {
	for seed := range 8 {
		data, err := sdktest.Batches().Example(seed).Bytes()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b, err := sdk.ReadBatch(data)
		if err != nil {
			return
		}
		written, err := b.Bytes()
		if err != nil {
			t.Fatal(err)
		}
		again, err := sdk.ReadBatch(written)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := sdktest.Dump(again), sdktest.Dump(b); got != want {
			t.Fatalf("%s\nbecame\n%s", want, got)
		}
	})
}
