package receive

import (
	"fmt"
	"time"
)

// Time is counted in ticks, so that a process that was paused does not take the pause for a stall.
const tick = 125 * time.Millisecond

// A packet stays unacknowledged until it is applied, so that a crash needs no
// resend. But a stalled stream must not block those behind it in the queue, or
// meet the broker's consumer timeout, so in the end it lets go: soon if it is
// held or shares its lane, and otherwise late.
const (
	shortStall = int(5 * time.Second / tick)
	longStall  = int(5 * time.Minute / tick)
)

// gapTicks is how long a request for a missing packet may go unanswered before that is a hold.
// A gap is no fault in itself: a stream that was held, or stopped, has let go of packets.
const gapTicks = int(5 * time.Second / tick)

// A stall is how a stream has fared since it last applied a packet.
type stall struct {
	ticks int
	// failing is set once a try has failed.
	failing bool
	// released is set once the stream has let go of its deliveries, which only memory now holds.
	released bool
}

// tick marks the passing of a moment, and reports whether more ticks are needed.
func (in *inbox) tick() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	queue := in.state.Queue()
	if in.state.Tick() {
		in.oweReceipt()
	}
	limit := longStall
	if in.stall.failing || in.sharedLane {
		limit = shortStall
	}
	in.stall.ticks++
	if len(queue) == 0 {
		in.stall.ticks = 0
	} else if in.stall.ticks > limit {
		in.stall.released = true
		for _, p := range queue {
			p.Value.ack()
		}
		in.checkRoom()
	}
	wanted := in.state.Receipt().Want
	if wanted == 0 {
		in.unanswered = 0
	} else {
		in.unanswered++
	}
	switch {
	case in.state.Broken() != "":
		in.waiting.Set("waiting for a fresh copy: " + in.state.Broken())
	case in.unanswered > gapTicks:
		in.waiting.Set(fmt.Sprintf("packet %d has not come, and has been asked for", wanted))
	default:
		in.waiting.Release()
	}
	return len(queue) > 0 || (in.state.Gap() != 0 && !in.waiting.Held())
}
