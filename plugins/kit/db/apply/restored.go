package apply

import (
	"cmp"
	"context"
	"fmt"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply/internal/position"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const restoredReason = "the target database has gone back, as if restored from a backup. " +
	"A fresh copy sends the rows again, but not the deletes since then; run xflow verify --repair"

// lacksDeletes reports whether a target that has had a stream's batches up to last, and cannot take
// next, may hold rows that were deleted since. One that has had none is made right by a fresh copy.
func (s Settings) lacksDeletes(last, next position.Position) bool {
	return last.Seq != 0 && !last.Reached(next) && !s.ignoresDeletes()
}

// doubtRestored raises a doubt about each table that the databases of some origins have fed here.
func doubtRestored(ctx context.Context, env *sdk.Env, conn tables.Conn, s *schema.Schema, origins []string, runs []*sdk.Rows) error {
	fed, err := s.Fed(ctx, conn, origins, runs)
	if err != nil {
		return err
	}
	for _, table := range fed {
		if err := env.Doubt(ctx, sdk.Doubt{Table: table, Reason: restoredReason}); err != nil {
			return err
		}
	}
	return nil
}

// Resume implements [sdk.Resumer].
func (s *sink) Resume(ctx context.Context, last sdk.Mark) error {
	known := position.Position{Epoch: last.Epoch, Seq: last.Seq}
	next := position.Position{Epoch: last.Epoch, Seq: last.Seq + 1}
	if s.link.Absent() {
		_, lost := position.Position{}.Compare(next)
		return lost
	}
	return s.use(ctx, func(conn load.Conn) error {
		stored, err := s.own.positions.Peek(ctx, conn, last.Stream)
		if err != nil {
			return fmt.Errorf("read the position: %w", err)
		}
		if stored.Reached(known) {
			return nil
		}
		s.forget()
		_, lost := stored.Compare(next)
		if !s.settings.lacksDeletes(stored, next) {
			return lost
		}
		return cmp.Or(doubtRestored(ctx, s.block.Env, conn, s.schema, s.block.Env.Origins, nil), lost)
	})
}
