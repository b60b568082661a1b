package send

import (
	"slices"
	"time"
)

const (
	// fewPackets may be on their way to a recipient that keeps up.
	fewPackets = 4
	// Each further one adds gapStep to the time between reads, up to longestGap.
	gapStep, longestGap = 25 * time.Millisecond, 2 * time.Second
	// awayAfter is how long a recipient may sign for nothing, and still be waited for.
	awayAfter = 5 * time.Second
)

// readGap returns how long the source's changes should gather before the next read. A recipient pays for
// each packet, however small, so one that lags can catch up only if it is sent fewer and larger ones.
func (ss *streams) readGap(now time.Time) time.Duration {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	// One that is away may delay only those that are as far behind.
	var slowest time.Duration
	var all []time.Duration
	for _, s := range ss.list {
		if s.Retired {
			continue
		}
		all = append(all, s.gap())
		if now.Sub(s.signedAt) < awayAfter {
			slowest = max(slowest, s.gap())
		}
	}
	if len(all) == 0 {
		return 0
	}
	return max(slowest, slices.Min(all))
}

// gap returns the time between reads that suits the stream's recipient.
func (s *stream) gap() time.Duration {
	excess := max(s.Last-s.Signed, fewPackets) - fewPackets
	return min(time.Duration(excess)*gapStep, longestGap)
}
