package send

import (
	"context"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/route"
)

const (
	// longestLead is how many bytes a source may be ahead of a recipient in the same process.
	longestLead = 16 << 20
	// Such a recipient is waited for only if it has signed for something within brisk, and for
	// at most longestYield a batch, so that a pause or a signal is soon obeyed.
	brisk, longestYield = 500 * time.Millisecond, time.Second
)

// keepPace waits while a recipient in this process is working through a backlog. To read further ahead would
// only take the processors from it, and fill the disk's cache. One that is slow or held delays nothing.
func (dr *drafter) keepPace(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longestYield)
	defer cancel()
	near := func(s *route.Stream) bool { return dr.env.Link.Brokers.Via(s).InProcess() }
	for dr.streams.leads(near, time.Now()) {
		if !dr.env.roomFreed.Wait(ctx, brisk/5) {
			return
		}
	}
}

// leads reports whether the source should wait for one of the recipients that are near.
func (ss *streams) leads(near func(*route.Stream) bool, now time.Time) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return slices.ContainsFunc(ss.list, func(s *stream) bool {
		return !s.Retired && s.Backlog() >= longestLead && now.Sub(s.signedAt) < brisk && near(s.route)
	})
}
