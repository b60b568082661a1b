package cursor

import (
	"context"

	"github.com/xflow-etl/xflow/sdk"
)

// CopyTables implements [sdk.TableCopier].
func (s *Source) CopyTables(ctx context.Context, names []string, from []byte, emit func(*sdk.Batch, []byte) error) error {
	defer s.copier.Restrict(names)()
	return s.Copy(ctx, from, emit)
}

// ReadCounters implements [sdk.CounterReader].
func (s *Source) ReadCounters(ctx context.Context) ([]sdk.Table, error) {
	return s.copier.ReadCounters(ctx)
}
