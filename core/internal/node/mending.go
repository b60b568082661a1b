package node

import (
	"errors"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// tendAside starts the retries that are due. A single run leaves the rows that wait for
// others until its end, unless they fill the room that the node has.
func (n *Node) tendAside() {
	if n.once && n.roomAside() == nil {
		n.warnOfRetries(n.pollRetries())
		return
	}
	n.mend(false)
}

// mend starts the retries that are asked for, and those of the rows that others may have
// mended. With hurry it makes no pause between tries.
func (n *Node) mend(hurry bool) {
	var errs []error
	for _, p := range n.view().parts {
		if p.target != nil {
			errs = append(errs, p.target.mend(hurry))
		}
	}
	n.warnOfRetries(errors.Join(append(errs, n.pollRetries())...))
}

func (n *Node) warnOfRetries(err error) {
	if err != nil {
		n.log.Warn("cannot look for items to retry", "cause", err)
	}
}

func (t *target) mend(hurry bool) error {
	busy := slices.ContainsFunc(t.incoming, func(in *incoming) bool { return !in.retries.idle() })
	if busy || !t.mending.Start(time.Now(), hurry) {
		return nil
	}
	_, err := t.node.store.AskRetryAgain(t.pipeline.ID)
	if err != nil {
		t.mending.Refused(time.Now(), map[string]bool{t.feedOf(""): false})
	}
	return err
}

// mend starts the retries that are left at the end of a single run, and reports whether there are any.
func (r *onceRun) mend() bool {
	for _, n := range r.nodes {
		n.mend(true)
	}
	var s survey
	r.senders(&s)
	r.receivers(&s)
	return len(s.busy) > 0
}

// feed tells every pipeline of the node that tables of this one have had rows.
func (t *target) feed(feeds []string) {
	for _, p := range t.node.view().parts {
		if p.target != nil {
			p.target.mending.Fed(feeds)
		}
	}
}

func (t *target) feedOf(table string) string {
	if t.pipeline.OneTable {
		table = ""
	}
	return t.pipeline.ID + "/" + table
}

// waitingFeeds returns the feeds of the items that wait for other rows, as a schedule takes them.
func (t *target) waitingFeeds(items []*store.Aside) map[string]bool {
	own := map[string]bool{}
	for _, a := range items {
		if a.Again {
			own[a.Table] = own[a.Table] || !a.Foreign
		}
	}
	feeds := map[string]bool{}
	for table, mendsItself := range own {
		foreign, known := feeds[t.feedOf(table)]
		feeds[t.feedOf(table)] = !mendsItself && (foreign || !known)
	}
	return feeds
}

func (t *target) newSchedule() *aside.Schedule {
	waiting, err := t.node.store.AnyAgain(t.pipeline.ID)
	return aside.NewSchedule(time.Now(), waiting || err != nil, !t.node.idle)
}

// noteApplied follows the commit of a packet at the receiving end.
func (w *writing) noteApplied(changes *store.AsideChanges) {
	w.node.logAside(changes)
	// The sinks have read the batch, so it is sound.
	index, _, _ := wire.ReadIndex(w.batch.Bytes)
	var feeds []string
	for _, run := range index.GetRuns() {
		feed := w.target.feedOf(string(run.Table.GetName()))
		if run.Count > 0 && !slices.Contains(feeds, feed) {
			feeds = append(feeds, feed)
		}
	}
	w.target.mending.Refused(time.Now(), w.target.waitingFeeds(changes.Added))
	w.target.feed(feeds)
}

// noteRetried follows the commit of a retry at the receiving end.
func (in *incoming) noteRetried(job *aside.Job, changes *store.AsideChanges, took time.Duration) {
	in.node.logAside(changes)
	helped := len(changes.Added) < len(job.Items)
	in.target.mending.Retried(time.Now(), took, helped, in.target.waitingFeeds(changes.Added))
	if helped {
		in.target.feed([]string{in.target.feedOf(job.First().Table)})
	}
}
