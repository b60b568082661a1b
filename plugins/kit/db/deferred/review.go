package deferred

import (
	"context"
	"slices"

	"github.com/xflow-etl/xflow/sdk"
)

// A review is one topic's doubts. It tells xflow of them only when they change.
type review struct {
	topic string
	// doubts are those that xflow has, once sent is set.
	doubts []sdk.Doubt
	sent   bool
}

func (r *review) update(ctx context.Context, env *sdk.Env, doubts []sdk.Doubt) error {
	if r.sent && slices.Equal(doubts, r.doubts) {
		return nil
	}
	if err := env.Review(ctx, r.topic, doubts); err != nil {
		return err
	}
	r.doubts = doubts
	r.sent = true
	return nil
}
