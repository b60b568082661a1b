package receive

import "time"

// A trickle tells whether a stream brings small packets steadily. Each is then applied before the
// next comes, and a receipt for each would cost both ends and the broker half as much again.
type trickle struct {
	last time.Time
	// streak counts the latest receipts that have each signed for a little, soon after the one before.
	streak int
}

// note is told of each receipt, and of how many more bytes it has signed for. It reports whether the stream trickles.
func (t *trickle) note(now time.Time, bytes int) bool {
	const little, steady = 256 << 10, 8
	t.streak++
	if bytes == 0 || bytes > little || now.Sub(t.last) > 2*receiptPause {
		t.streak = 0
	}
	t.last = now
	return t.streak >= steady
}
