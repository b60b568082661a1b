package aside

import (
	"errors"
	"slices"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/wake"
)

// A Queue hands the retries of one place to the goroutine that works there. The jobs
// themselves are in the store, so they outlast a crash.
type Queue struct {
	store    *store.Store
	place    store.Place
	worker   wake.Signal
	requests wake.Requests
}

// NewQueue returns the queue of a place. worker is raised when it may have a job.
func NewQueue(s *store.Store, at store.Place, worker wake.Signal) *Queue {
	return &Queue{store: s, place: at, worker: worker}
}

// Idle reports whether every retry that the queue has been told of has ended.
func (q *Queue) Idle() bool { return q.requests.Idle() }

// Next returns the job to do, or nil. A job comes again until a commit has ended it.
func (q *Queue) Next() (*Job, error) {
	asked := q.requests.Latest()
	if q.requests.IsDone(asked) {
		return nil, nil
	}
	job, err := q.Stored()
	if job == nil && err == nil {
		q.requests.Done(asked)
	}
	return job, err
}

// Stored is [Queue.Next], but looks in the store even if the queue has been told of nothing.
func (q *Queue) Stored() (*Job, error) {
	number, items, err := q.store.NextRetry(q.place)
	if err != nil || len(items) == 0 {
		return nil, err
	}
	return &Job{Number: number, Items: items}, nil
}

// Retries starts the retries of one node: those that an operator has asked for, and those
// of rows that wait for other rows. It is safe for concurrent use.
type Retries struct {
	store  *store.Store
	signal wake.Signal

	mu      sync.Mutex
	queues  []*Queue
	menders []*Mender
}

// NewRetries returns the retries of a node that has no streams yet.
func NewRetries(s *store.Store) *Retries { return &Retries{store: s, signal: wake.NewSignal()} }

// Waiting reports whether rows wait for other rows, so that a try will fall due by the clock.
func (r *Retries) Waiting() bool {
	_, menders := r.tracked()
	return slices.ContainsFunc(menders, func(m *Mender) bool { return m.schedule.Waiting() })
}

// Signal is raised when [Retries.Waiting] may have become true.
func (r *Retries) Signal() wake.Signal { return r.signal }

// Track replaces the node's queues and menders, at its start and after a reload.
func (r *Retries) Track(queues []*Queue, menders []*Mender) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queues, r.menders = queues, menders
}

func (r *Retries) tracked() ([]*Queue, []*Mender) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.queues, r.menders
}

// Poll tells the queues of the items that have been marked, by this process or another.
func (r *Retries) Poll() error {
	queues, _ := r.tracked()
	places, err := r.store.RetriesAsked()
	for _, at := range places {
		i := slices.IndexFunc(queues, func(q *Queue) bool { return q.place == at })
		if i < 0 {
			err = errors.Join(err, r.store.CancelRetry(at, "the files here no longer have its stream, so it cannot be retried"))
			continue
		}
		queues[i].requests.Ask()
		queues[i].worker.Raise()
	}
	return err
}

// Mend is [Retries.MarkDue] and then [Retries.Poll].
func (r *Retries) Mend(hurry bool) error { return errors.Join(r.MarkDue(hurry), r.Poll()) }

// MarkDue marks the rows that others may have mended, where a try is due. With hurry it
// makes no pause between tries. It does not touch the store unless one is.
func (r *Retries) MarkDue(hurry bool) (err error) {
	queues, menders := r.tracked()
	for _, m := range menders {
		busy := slices.ContainsFunc(queues, func(q *Queue) bool { return m.watches(q.place) && !q.Idle() })
		if !busy {
			err = errors.Join(err, m.start(hurry))
		}
	}
	return err
}

// Fed tells every pipeline's mender that feeds have brought rows. It follows each commit that
// a mender is told of, even if there are none.
func (r *Retries) Fed(feeds []string) {
	_, menders := r.tracked()
	for _, m := range menders {
		m.schedule.Fed(feeds)
	}
	r.signal.Raise()
}
