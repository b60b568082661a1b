// Package pause waits for a time, unless a context ends first.
package pause

import (
	"context"
	"time"
)

// For returns after d, or as soon as ctx ends. It reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	t := time.NewTimer(d)
	defer t.Stop()
	select {
	case <-t.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
