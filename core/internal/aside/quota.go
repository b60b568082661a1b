package aside

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/xflow-etl/xflow/core/internal/monitor"
	"github.com/xflow-etl/xflow/core/internal/store"
)

// ErrFull is the class of the hold that a node's aside_limit causes.
var ErrFull = errors.New("has reached its aside_limit")

// A Quota counts and logs what one node sets aside, and says when that is too much.
// It is safe for concurrent use.
type Quota struct {
	node     string
	store    *store.Store
	log      *slog.Logger
	throttle monitor.Throttle

	// count is never less than the items that are set aside.
	count, limit atomic.Int64
	nameNode     atomic.Bool
}

// NewQuota counts a node's items. There is no room for more before [Quota.Configure].
func NewQuota(node string, s *store.Store, log *slog.Logger) (*Quota, error) {
	q := &Quota{node: node, store: s, log: log}
	return q, q.recount()
}

// Configure sets the most items, and whether a command that the log suggests needs --node.
func (q *Quota) Configure(limit int64, nameNode bool) {
	q.limit.Store(limit)
	q.nameNode.Store(nameNode)
}

func (q *Quota) recount() error {
	items, err := q.store.CountAsides(store.AsideFilter{})
	if err == nil {
		q.count.Store(int64(items))
	}
	return err
}

// Room returns an [ErrFull] if the node may set nothing more aside.
func (q *Quota) Room() error {
	limit := q.limit.Load()
	if q.count.Load() < limit {
		return nil
	}
	// Items may have gone since, by a retry or by another process.
	if err := q.recount(); err != nil {
		return err
	}
	if q.count.Load() < limit {
		return nil
	}
	return fmt.Errorf("what is set aside at %s %w of %d items; retry or drop some with xflow aside", q.node, ErrFull, limit)
}

// Committed counts the items of a commit, and logs those that were not there before.
// changes may be nil.
func (q *Quota) Committed(changes *store.AsideChanges) {
	if changes == nil {
		return
	}
	q.count.Add(int64(len(changes.Added)))
	flag := ""
	if q.nameNode.Load() {
		flag = " --node " + q.node
	}
	for _, a := range changes.Added {
		known := a.ID == 0 || (a.Again && changes.Job != 0)
		if known || !q.throttle.Allows(q.log, "more is being set aside than is logged; see xflow aside list") {
			continue
		}
		what := "row"
		if a.Whole {
			what = "file"
		}
		q.log.Warn(fmt.Sprintf("%s: %s; the %s is set aside (xflow aside show %d%s)", Where(a), a.Reason, what, a.ID, flag), "task", a.Task)
	}
}
