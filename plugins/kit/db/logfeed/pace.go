package logfeed

import "time"

const (
	// shortestGap is the least time between two reads. Any sooner, a trickle makes packets faster than they can be applied.
	shortestGap = 20 * time.Millisecond
	// longestGap is reached at busiest transactions a second.
	longestGap, busiest = 100 * time.Millisecond, 1000
)

// A pace spaces reads. Each makes a packet, whose syncs and processor time the
// application may have to share, so the busier that is, the fewer there are.
type pace struct {
	// before is when the read before the latest began, and latest is when that did.
	before, latest time.Time
	transactions   int64
	gap            time.Duration
}

func (p *pace) begin(now time.Time) { p.before, p.latest = p.latest, now }

// end is given how many transactions all the reads have had.
func (p *pace) end(transactions int64) {
	interval := max(p.latest.Sub(p.before), shortestGap)
	rate := float64(transactions-p.transactions) / interval.Seconds()
	p.transactions = transactions
	p.gap = time.Duration(min(rate/busiest, 1) * float64(longestGap))
}

// next returns the earliest time for another read.
func (p *pace) next() time.Time { return p.latest.Add(max(p.gap, shortestGap)) }
