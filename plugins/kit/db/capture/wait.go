package capture

import (
	"context"
	"errors"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
)

// Wait implements [sdk.Waiter].
func (s *source) Wait(ctx context.Context) error {
	for more := true; more && ctx.Err() == nil; {
		err := s.use(ctx, func(conn buffer.Conn) (err error) {
			if s.site != nil {
				s.woken, err = s.poll(ctx, conn)
			}
			if err == nil && s.site != nil && !s.woken && ctx.Err() == nil {
				err = s.checkShape(ctx, conn)
			}
			if err == nil && !s.woken && ctx.Err() == nil {
				err = s.checkWitnesses(ctx, conn)
			}
			more = s.site != nil && !s.woken
			return err
		})
		if errors.Is(err, watchdog.ErrHung) {
			_ = s.swapHang(err)
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// swapHang stores an error for the next Read, and returns the one before.
func (s *source) swapHang(err error) (before error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, s.hang = s.hang, err
	return before
}

// poll returns once there are entries, or it is time to check the shape.
func (s *source) poll(ctx context.Context, conn buffer.Conn) (found bool, err error) {
	for time.Since(s.site.checked) < shapeEvery && sleep(ctx, min(max(time.Since(s.busy)/20, shortestPause), longestPause)) {
		list, err := s.waiting(ctx, conn, "", 1)
		if err != nil {
			return false, err
		} else if len(list) > 0 {
			sleep(ctx, s.env.Batch.Wait)
			return true, nil
		}
	}
	return false, nil
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
