package apply

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/sdk"
)

var _ sdk.Screener = (*sink)(nil)

// Screen implements [sdk.Screener].
func (s *sink) Screen(ctx context.Context, b *sdk.Batch, q sdk.Screening) (holds []sdk.TableHold, err error) {
	err = s.use(ctx, func(conn load.Conn) (err error) {
		holds, err = s.follower.Screen(ctx, conn, b, q)
		return err
	})
	return holds, err
}
