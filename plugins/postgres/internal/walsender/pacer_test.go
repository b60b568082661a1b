package walsender

import (
	"testing"
	"time"
)

func TestOnlyAFloodIsGivenLongToGather(t *testing.T) {
	for _, c := range []struct {
		bytes    int64
		in, want time.Duration
	}{
		{200, 0, gathering},
		{4 << 10, 20 * time.Microsecond, gathering},
		{1 << 20, time.Second, gathering},
		{64 << 10, gatheringFlood, gathering},
		{64 << 10, gathering, gatheringFlood},
		{1 << 20, gatheringFlood, gatheringFlood},
	} {
		if got := waitAfter(c.bytes, c.in); got != c.want {
			t.Errorf("after %d bytes in %v it waits %v, and should wait %v", c.bytes, c.in, got, c.want)
		}
	}
}
