package cursor

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// errTakenOver ends the read of a [successor], and so its session.
var errTakenOver = errors.New("no earlier mode is left")

// A successor is a [capture.Feed] and its reader, with no tables. A [capture.Source] that
// has it does nothing but take over from the block's earlier modes.
type successor struct{}

func (s successor) Prepare(context.Context, tables.Conn, capture.Planner) (capture.Reader, error) {
	return s, nil
}

func (successor) Ack(context.Context, []byte) error        { return nil }
func (successor) Units() []*snapshot.Unit                  { return nil }
func (successor) Resume(context.Context) error             { return errTakenOver }
func (successor) Read(context.Context, capture.Emit) error { return errTakenOver }
func (successor) Wait(context.Context) (bool, error)       { return true, nil }

// HasPolled reports whether the state shows that a block has had this mode.
func HasPolled(ctx context.Context, env *sdk.Env) (bool, error) {
	for _, err := range env.State(ctx, positionPrefix) {
		return true, err
	}
	return false, nil
}

// takeOver sends the changes that an earlier mode has recorded, whose last token has that mode removed from the database.
func takeOver(ctx context.Context, env *sdk.Env, former *capture.Source, emit capture.Emit) error {
	found := false
	err := former.Read(ctx, func(b *sdk.Batch, c sdk.Checkpoint) error {
		found = true
		return emit(b, c)
	})
	if !errors.Is(err, errTakenOver) {
		return err
	}
	captured, err := capture.Begun(ctx, env)
	if found || !captured || err != nil {
		return err
	}
	positions, err := readPositions(ctx, env)
	if err == nil && len(positions) == 0 {
		// MySQL hides the tables that an account has no right to.
		env.Log.Warn("the block has captured changes before, and this account sees none of its triggers; " +
			"unless they have been removed, run xflow detach with the account that made them, or they will fill their buffer")
	}
	return err
}
