package snapshot

import "github.com/xflow-etl/xflow/sdk"

// SizeOf returns about how many bytes a row takes in a batch.
func SizeOf(row []sdk.Value) (size int) {
	for _, v := range row {
		size += 2
		if v.Type() >= sdk.TypeText || v.Type() == sdk.TypeDecimal {
			size += len(v.Bytes())
		} else {
			size += 8
		}
	}
	return size
}
