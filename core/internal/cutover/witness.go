package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/xflow-etl/xflow/core/internal/catchup"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/identity"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/sdk"
)

// A request is one step of a cut-over at the recipient. With neither Counters nor Sign it begins one.
type request struct {
	ID string `json:"id"`
	// Counters is a batch of one empty run, whose last ids Load is to pass. Table is its name at the source.
	Counters []byte `json:"counters,omitempty"`
	Load     string `json:"load,omitempty"`
	Table    string `json:"table,omitempty"`
	Sign     bool   `json:"sign,omitempty"`
}

// A Witness is a stream's recipient in a cut-over. It notes what its own scans find, moves its
// counters on, and signs for just that. Its exported fields are set before it is used.
type Witness struct {
	Route *route.Stream
	Loads map[*config.Block]*service.Instance
	// Standing says how the pipeline stands here.
	Standing func() (catchup.Standing, error)
	// Key returns the node's signing key.
	Key func() *identity.PrivateKey

	mu sync.Mutex
	// seen is the statement of the cut-over under way, so far.
	seen Statement
}

// Handler answers the topic [verify.Cutover].
func (w *Witness) Handler() verify.Handler { return verify.Handle(w.answer) }

// Saw is told of each scan that is part of a cut-over. A later one of a table takes the place of the earlier.
func (w *Witness) Saw(id, load, table string, tally verify.Tally) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if id == w.seen.ID {
		w.seen.Tables = slices.DeleteFunc(w.seen.Tables, func(t Table) bool { return t.Load == load && t.Name == table })
		w.seen.Tables = append(w.seen.Tables, Table{Load: load, Name: table, Tally: tally})
	}
}

func subjectOf(id string, r *route.Stream) Subject {
	return Subject{ID: id, Pipeline: r.Pipeline.ID, Task: r.Task, From: r.From, To: r.To}
}

func (w *Witness) answer(ctx context.Context, r request) (Signed, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !r.Sign && r.Counters == nil:
		w.seen = Statement{Subject: subjectOf(r.ID, w.Route), Role: Target}
		return Signed{}, nil
	case r.ID != w.seen.ID:
		return Signed{}, errors.New("the node was restarted, or began another cut-over; run it again")
	case !r.Sign:
		return Signed{}, w.passCounters(ctx, r)
	}
	s, err := w.Standing()
	if err != nil {
		return Signed{}, err
	}
	if obstacles := slices.Concat(s.Pending, s.Concerns); len(obstacles) > 0 {
		return Signed{}, fmt.Errorf("it will not sign: %s", strings.Join(obstacles, "; "))
	}
	return sign(w.seen, w.Key())
}

func (w *Witness) passCounters(ctx context.Context, r request) error {
	b, err := sdk.ReadBatch(r.Counters)
	if err != nil || len(b.Rows) != 1 {
		return errors.New("the request names no table")
	}
	mover, err := w.another(r.Load)
	if err != nil {
		return err
	}
	defer mover.Close()
	source := b.Rows[0].Table
	moved, err := mover.PassCounters(ctx, source)
	if errors.Is(err, service.ErrNoCounters) {
		return fmt.Errorf("load %q cannot keep %q from handing out the source's ids: %w", r.Load, source.Name, err)
	}
	if err != nil {
		return fmt.Errorf("load %q: %w", r.Load, err)
	}
	if len(moved.Columns) != len(source.Columns) {
		return fmt.Errorf("load %q answered with the counters of another table", r.Load)
	}
	w.seen.Counters = slices.DeleteFunc(w.seen.Counters, func(c Counter) bool { return c.Load == r.Load && c.Table == r.Table })
	for i, c := range source.Columns {
		if c.LastID() != 0 {
			w.seen.Counters = append(w.seen.Counters, Counter{Load: r.Load, Table: r.Table, Column: c.Name, Last: moved.Columns[i].LastID()})
		}
	}
	return nil
}

// another returns an instance of a load, which the caller closes.
func (w *Witness) another(load string) (*service.Instance, error) {
	for b, instance := range w.Loads {
		if b.Name == load {
			return instance.Another(), nil
		}
	}
	return nil, fmt.Errorf("the files there have no load %q", load)
}
