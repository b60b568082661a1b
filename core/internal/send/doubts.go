package send

import (
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/doubt"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// recipientDoubts is what a recipient has said of its doubts. Each receipt counts them, so
// that the sender does not report success for a target that may be wrong. It names
// nothing, since hubs can read it.
type recipientDoubts struct {
	count int
	// standing is set while this node keeps a doubt of its own for them.
	standing bool
}

// A doubtReporter keeps a task's doubts about its recipients in the store.
type doubtReporter struct {
	env *env
}

// topic is that of the doubt which stands here for a recipient's. A hub has one for each origin.
func (d doubtReporter) topic(recipient string) string {
	if d.env.atHub {
		return doubt.RecipientTopic + recipient + " of " + d.env.origin
	}
	return doubt.RecipientTopic + recipient
}

// recall returns what earlier runs have heard.
func (d doubtReporter) recall(recipient string) (recipientDoubts, error) {
	n, err := d.env.Store.CountReviewed(doubt.Doubter(d.env.pipeline, d.env.extract), d.topic(recipient))
	return recipientDoubts{count: n, standing: n > 0}, err
}

// forget drops what earlier runs have heard of a node that gets nothing more.
func (d doubtReporter) forget(recipient string) error {
	heard, err := d.recall(recipient)
	if err != nil {
		return err
	}
	return d.hear(recipient, &heard, 0)
}

// hear puts a recipient's count in known. One in this process reports its doubts itself.
func (d doubtReporter) hear(recipient string, known *recipientDoubts, count int) error {
	standing := count > 0 && !d.env.Link.IsNeighbour(recipient)
	if standing != known.standing {
		var list []sdk.Doubt
		if standing {
			list = []sdk.Doubt{{Reason: recipient + " reports that what it has loaded or passed on may be wrong; run xflow doubts there"}}
		}
		if err := d.env.Blocks.Doubts(d.env.extract).Report(d.topic(recipient), list); err != nil {
			return err
		}
	}
	*known = recipientDoubts{count: max(count, 0), standing: standing}
	return nil
}

// raiseIfRestored raises a doubt if a receipt shows that its recipient has gone back to an
// earlier packet, as a machine does that is restored whole. The fresh copy that follows
// carries no deletes. A recipient that was wiped has signed for nothing, and is not doubted.
func (d doubtReporter) raiseIfRestored(s store.OutStream, r delivery.Receipt) error {
	if !r.Broken || r.Epoch != s.Epoch || r.Seq == 0 || r.Seq >= s.Signed {
		return nil
	}
	return d.raiseForRepair(s.Recipient, "has gone back, as if restored from a backup. If its target has too, it lacks the deletes since then")
}

// raiseForKept is for a recipient that no longer has the rows of its held tables, and may not have loaded them.
func (d doubtReporter) raiseForKept(recipient string) error {
	return d.raiseForRepair(recipient, "has lost its place while it kept the rows of a held table, so its target may lack the deletes among them")
}

// raiseForRepair raises a doubt that a repair of a recipient ends. what follows its name.
func (d doubtReporter) raiseForRepair(recipient, what string) error {
	reason := recipient + " " + what + "; run xflow verify --repair"
	if d.env.pipeline.TwoWay() {
		reason += fmt.Sprintf(" --node %s --to %s", d.env.origin, recipient)
	}
	return d.raiseIfCaptured(sdk.Doubt{Reason: reason})
}

// raiseIfForgotten is for a sender whose recipient has had packets that it does not remember. If
// its database was restored with the state, the two agree, and nothing else shows that the
// recipient has changes which it has lost. A state that was wiped is not doubted.
func (d doubtReporter) raiseIfForgotten(s store.OutStream) error {
	p, node := d.env.pipeline, d.env.origin
	if d.env.atHub || s.Signed == 0 {
		return nil
	}
	reason := node + " has gone back, as if restored from a backup. "
	if !p.TwoWay() || !slices.Contains(p.Origins(node), s.Recipient) {
		reason += fmt.Sprintf("If its database has not, xflow verify %s ends this doubt. If it has, do not repair at once", p.Name)
		// Behind keeps audits and healing, which repair only one-way pipelines, from deleting those rows.
		return d.raiseIfCaptured(sdk.Doubt{Reason: reason, Behind: !p.TwoWay()})
	}
	reason += fmt.Sprintf("If its database has too, do not repair from it: run %s. xflow verify %s --node %s then ends this doubt",
		doubt.RepairFromPeers(p, node), p.Name, node)
	return d.raiseIfCaptured(sdk.Doubt{Reason: reason})
}

// raiseIfCaptured raises a doubt about all of the task's tables, if it follows their changes in any mode.
func (d doubtReporter) raiseIfCaptured(about sdk.Doubt) error {
	all, err := d.env.Store.Work()
	if err != nil || !slices.ContainsFunc(all, func(w store.Work) bool { return w.Task == d.env.task && (w.Captures || w.Polls) }) {
		return err
	}
	return d.env.Blocks.Doubts(d.env.extract).Report("", []sdk.Doubt{about})
}
