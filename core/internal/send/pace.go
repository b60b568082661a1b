package send

import (
	"slices"
	"time"
)

const (
	// fewPackets may be on their way to a recipient that keeps up, beside those of the last receiptDelay.
	fewPackets, receiptDelay = 4, 150 * time.Millisecond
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
	ss.forgetCommits(now)
	for _, s := range ss.list {
		if s.Retired {
			continue
		}
		gap := s.gap(len(ss.commits))
		all = append(all, gap)
		if now.Sub(s.signedAt) < awayAfter {
			slowest = max(slowest, gap)
		}
	}
	if len(all) == 0 {
		return 0
	}
	return max(slowest, slices.Min(all))
}

// noteCommit is told when packets have entered the outbox. It needs the lock.
func (ss *streams) noteCommit(now time.Time) {
	ss.forgetCommits(now)
	ss.commits = append(ss.commits, now)
}

func (ss *streams) forgetCommits(now time.Time) {
	ss.commits = slices.DeleteFunc(ss.commits, func(at time.Time) bool { return now.Sub(at) >= receiptDelay })
}

// gap returns the time between reads that suits the stream's recipient, who cannot have signed for some recent packets.
func (s *stream) gap(recent int) time.Duration {
	allowed := uint64(fewPackets + recent)
	excess := max(s.Last-s.Signed, allowed) - allowed
	return min(time.Duration(excess)*gapStep, longestGap)
}
