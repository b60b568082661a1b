package receive

import (
	"testing"
	"time"
)

func TestOnlyASteadyFlowOfSmallPacketsTrickles(t *testing.T) {
	for _, c := range []struct {
		apart time.Duration
		bytes int
		want  bool
	}{
		{10 * time.Millisecond, 500, true},
		{receiptPause + time.Millisecond, 5000, true},
		{time.Second, 500, false},
		{10 * time.Millisecond, 4 << 20, false},
		{10 * time.Millisecond, 0, false},
	} {
		var flow trickle
		var got bool
		now := time.Unix(0, 0)
		for i := range 20 {
			now = now.Add(c.apart)
			got = flow.note(now, c.bytes)
			if got && i < 4 {
				t.Errorf("%+v: receipt %d already waits", c, i)
			}
		}
		if got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
