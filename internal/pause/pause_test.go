package pause

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestPauseEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Hour)
		defer cancel()
		start := time.Now()
		if !For(ctx, 2*time.Hour) || time.Since(start) != 2*time.Hour {
			t.Errorf("the first pause ended after %s", time.Since(start))
		}
		if For(ctx, 2*time.Hour) || time.Since(start) != 3*time.Hour {
			t.Errorf("the second pause ended after %s", time.Since(start))
		}
	})
}
