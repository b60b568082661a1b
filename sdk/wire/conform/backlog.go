package conform

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/sdk/wire/host"
)

// backlogTimeout tells a Backlog that waits for Read from one that is only slow.
const backlogTimeout = 30 * time.Second

// backlog asks an instance that has not read, and then one whose Read is blocked. That
// the answers took nothing from the source is shown by the checks that follow.
func (s *source) backlog(ctx context.Context) error {
	if s.want == nil {
		return notRead
	}
	in, err := s.fresh()
	if err != nil {
		return err
	}
	err = checkBacklog(ctx, in)
	if errors.Is(err, host.ErrNoBacklog) {
		return skip(err.Error())
	}
	if err != nil {
		return fmt.Errorf("before any Read: %w", err)
	}
	var beside error
	err = in.Read(ctx, func(host.Emitted) error {
		beside = checkBacklog(ctx, in)
		return errStop
	})
	if beside != nil {
		return fmt.Errorf("while Read waits for xflow: %w", beside)
	}
	if !errors.Is(err, errStop) {
		return errors.Join(errors.New("it gave nothing after it had told its backlog"), err)
	}
	return s.stopped()
}

func checkBacklog(ctx context.Context, in *host.Instance) error {
	ctx, cancel := context.WithTimeout(ctx, backlogTimeout)
	defer cancel()
	b, err := in.Backlog(ctx)
	if err == nil && min(b.Changes, b.UnreadBytes, b.KeptBytes, b.LimitBytes) < 0 {
		return fmt.Errorf("it told a backlog below zero: %+v", b)
	}
	return err
}
