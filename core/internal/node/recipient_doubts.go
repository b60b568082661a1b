package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// Each receipt counts the doubts that stand at its recipient, so that the sender does not
// report success for a target that may be wrong. It names nothing, since hubs can read it.

// doubtPatience is how long a single run waits to hear that a recipient's doubts have ended.
const doubtPatience = 3 * time.Second

// doubtsIn totals the doubts of the blocks that take the stream's data here. Those of the
// pipeline's sources are left out, or two nodes would keep each other in doubt.
func (in *incoming) doubtsIn(counts map[store.Doubter]int) (total int) {
	p := in.route.Pipeline
	for _, b := range slices.Concat(p.Transforms, p.Formats, p.Loads) {
		total += counts[doubt.Doubter(p, b)]
	}
	return total
}

// announceDoubts sends a receipt on each stream whose count has changed since its last.
func (n *Node) announceDoubts() {
	streams := n.view().incoming
	if len(streams) == 0 {
		return
	}
	// After a failure the next look will do.
	counts, err := n.store.DoubtCounts()
	if err != nil {
		return
	}
	for _, in := range streams {
		in.mu.Lock()
		if in.doubtsIn(counts) != in.toldDoubts {
			in.owe()
		}
		in.mu.Unlock()
	}
}

// doubtTopic is that of the doubt which stands here for a recipient's. A hub has one for each origin.
func (o *outgoing) doubtTopic(recipient string) string {
	if o.origin != o.node.name {
		return "recipient " + recipient + " of " + o.origin
	}
	return "recipient " + recipient
}

// recallDoubts takes up what earlier runs have heard, and drops that of nodes which get nothing more.
func (o *outgoing) recallDoubts(stored []store.OutStream) error {
	by := doubt.Doubter(o.pipeline, o.streams[0].route.Extract)
	for _, old := range stored {
		n, err := o.node.store.CountReviewed(by, o.doubtTopic(old.Recipient))
		if err != nil {
			return err
		}
		if s := o.stream(old.Recipient); s != nil && !s.Retired {
			s.doubts = n
			s.doubtStands = n > 0
		} else if n > 0 {
			if err := o.reportDoubt(old.Recipient, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// hearDoubts takes a recipient's count. One in this process reports its doubts itself.
func (o *outgoing) hearDoubts(s *outStream, count int) error {
	stands := count > 0 && !slices.Contains(o.node.neighbours, s.Recipient)
	if stands != s.doubtStands {
		if err := o.reportDoubt(s.Recipient, stands); err != nil {
			return err
		}
	}
	s.doubts, s.doubtStands = max(count, 0), stands
	return nil
}

func (o *outgoing) reportDoubt(recipient string, stands bool) error {
	var list []sdk.Doubt
	if stands {
		list = []sdk.Doubt{{Reason: fmt.Sprintf("%s reports that what it has loaded or passed on may be wrong; run xflow doubts there", recipient)}}
	}
	return o.part.doubts(o.streams[0].route.Extract).Report(o.doubtTopic(recipient), list)
}

// doubtIfRestored raises a doubt if a receipt shows that its recipient has gone back to an
// earlier packet, as a machine does that is restored whole. The fresh copy that follows
// carries no deletes. A recipient that was wiped has signed for nothing, and is not doubted.
func (o *outgoing) doubtIfRestored(s *outStream, r delivery.Receipt) error {
	if !r.Broken || r.Epoch != s.Epoch || r.Seq == 0 || r.Seq >= s.Signed {
		return nil
	}
	all, err := o.node.store.Work()
	if err != nil || !slices.ContainsFunc(all, func(w store.Work) bool { return w.Task == o.task && w.Captures }) {
		return err
	}
	reason := s.Recipient + " has gone back, as if restored from a backup. If its target has too, it lacks the deletes since then; run xflow verify --repair"
	return o.part.doubts(s.route.Extract).Report("", []sdk.Doubt{{Reason: reason}})
}
