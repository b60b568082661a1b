package send

import "time"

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
func (ss *streams) readGap(now time.Time) (gap time.Duration) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.list {
		if unsigned := s.Last - s.Signed; unsigned > fewPackets && now.Sub(s.signedAt) < awayAfter {
			gap = max(gap, time.Duration(unsigned-fewPackets)*gapStep)
		}
	}
	return min(gap, longestGap)
}
