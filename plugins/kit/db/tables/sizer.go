package tables

import (
	"context"

	"github.com/xflow-etl/xflow/sdk"
)

// A Sizer is a [Conn] that must choose lengths for columns which have none at their source.
type Sizer interface {
	// CreateFor is as Create, and leaves room for the rows of sample, whose columns are in t's order.
	CreateFor(ctx context.Context, t sdk.Table, sample *sdk.Rows) error
}
