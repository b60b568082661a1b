package node

import (
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
)

// tendEvery is the least time between two rounds of a housekeeper.
const tendEvery = time.Second

// A housekeeper does what no packet prompts: it flushes the task log, starts retries and
// announces doubts. It queries the store only if that has changed. It belongs to the node's own goroutine.
type housekeeper struct {
	env      *env
	requests *requests
	watch    *store.Watch
	// last is when the last round began.
	last time.Time
}

func newHousekeeper(e *env, rs *requests) *housekeeper {
	return &housekeeper{env: e, requests: rs, watch: e.store.Watch(), last: time.Now()}
}

// followsClock reports whether the passing of time alone may give it work.
func (h *housekeeper) followsClock() bool {
	return h.env.once || h.requests.busy() || h.env.retries.Waiting()
}

// await returns when a round is due or done is closed, or else with a reload that has come.
func (h *housekeeper) await(done <-chan struct{}, reloads <-chan reload) (r reload, reloaded bool) {
	if !h.followsClock() {
		select {
		case <-h.watch.Signal():
		case <-h.env.retries.Signal():
		case <-h.env.meters.Signal():
		case r := <-reloads:
			return r, true
		case <-done:
		}
	}
	select {
	case <-time.After(time.Until(h.last.Add(tendEvery))):
	case r := <-reloads:
		return r, true
	case <-done:
	}
	return reload{}, false
}

// tend does a round, and reports whether the store's requests need a look.
func (h *housekeeper) tend() (look bool) {
	e := h.env
	h.last = time.Now()
	e.meters.Flush()
	// A single run leaves the rows that wait for others until its end, unless they fill the
	// room that the node has.
	if !e.once || e.quota.Room() != nil {
		e.warnOfRetries(e.retries.MarkDue(false))
	}
	// A single run is too short for a watch to pay.
	if !e.once && !h.watch.Changed() {
		// A request lapses when its command stops renewing it.
		return h.requests.busy()
	}
	if err := e.retries.Poll(); err != nil {
		e.warnOfRetries(err)
		h.watch.Touch()
	}
	if h.announceDoubts() != nil {
		h.watch.Touch()
	}
	return true
}

func (h *housekeeper) announceDoubts() error {
	streams := h.env.view.Load().streams
	if len(streams) == 0 {
		return nil
	}
	counts, err := h.env.store.DoubtCounts()
	if err != nil {
		return err
	}
	for _, s := range streams {
		s.AnnounceDoubts(counts)
	}
	return nil
}

func (e *env) warnOfRetries(err error) {
	if err != nil {
		e.log.Warn("cannot look for items to retry", "cause", err)
	}
}
