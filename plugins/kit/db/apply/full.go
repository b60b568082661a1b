package apply

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

var _ sdk.Definer = (*sink)(nil)

// Define implements [sdk.Definer].
func (s *sink) Define(ctx context.Context, b *sdk.Batch) (out sdk.Definition, err error) {
	link := tables.Link{Dialect: s.link.Dialect}
	if link.Absent() && link.StandIn != nil {
		link.Connect = link.StandIn
	}
	defer link.Close()
	err = link.Use(ctx, func(conn tables.Conn) (err error) {
		out, err = s.schema.Define(ctx, conn, b.Rows)
		return err
	})
	return out, err
}

// complete builds the indexes and constraints that are due after a batch.
func (s *sink) complete(ctx context.Context, conn load.Conn, b *sdk.Batch) error {
	built, err := s.schema.Complete(ctx, conn, b)
	if built > 0 || err != nil {
		s.awaited.ForgetChildless()
	}
	if err != nil {
		s.forget()
	}
	return err
}
