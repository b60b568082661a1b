package logfeed

import (
	"context"
	"errors"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Leave returns the source of a block that only copies. If the block read the log
// before, the source first has the server keep no more of it.
func Leave(env *sdk.Env, d tables.Dialect, copier *snapshot.Source) sdk.Source {
	if !noted(env) {
		return copier
	}
	return &leaver{Source: copier, feed: New(env, Options{}, d)}
}

// A leaver is also an [sdk.Detacher].
type leaver struct {
	*snapshot.Source
	feed *Feed
	// left is set once the log has been removed.
	left bool
}

func (l *leaver) Read(ctx context.Context, emit capture.Emit) error {
	if !l.left {
		if err := l.leave(ctx, emit); err != nil {
			return err
		}
		l.left = true
	}
	return l.Source.Read(ctx, emit)
}

// leave asks for healing if the log has changes, since a copy would not remove the rows that they delete.
func (l *leaver) leave(ctx context.Context, emit capture.Emit) error {
	f := l.feed
	if _, err := f.Rewind(ctx); err != nil {
		return err
	}
	sent := false
	err := l.use(ctx, func(ctx context.Context, conn tables.Conn) error {
		// A log that cannot be read must still go.
		sent = f.refuseUnsent(ctx, conn) == nil
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	if !sent {
		doubt := capture.Abandoned(f.Name())
		// What has not been read may be the restore of a dump.
		doubt.Behind = true
		if err := f.block.env.Doubt(ctx, doubt); err != nil {
			return err
		}
	}
	// If the log had been given up, healing has now been asked for.
	if err := f.block.env.Review(ctx, limitTopic, nil); err != nil {
		return err
	}
	c := sdk.Checkpoint{State: map[string][]byte{}}
	for _, key := range f.StateKeys() {
		c.State[key] = nil
	}
	if err := emit(new(sdk.Batch), c); err != nil {
		return err
	}
	return l.Detach(ctx, true)
}

func (l *leaver) Ack(ctx context.Context, token []byte) error {
	if !snapshot.IsToken(token) {
		return nil
	}
	return l.Source.Ack(ctx, token)
}

func (l *leaver) Detach(ctx context.Context, force bool) error {
	return l.use(ctx, func(ctx context.Context, conn tables.Conn) error { return l.feed.Detach(ctx, conn, force) })
}

// use calls f with a session that it then ends.
func (l *leaver) use(ctx context.Context, f func(context.Context, tables.Conn) error) error {
	link := tables.Link{Dialect: l.feed.block.dialect}
	err := link.Use(ctx, func(conn tables.Conn) error { return f(ctx, conn) })
	return errors.Join(err, link.Close())
}
