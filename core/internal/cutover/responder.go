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

// A Responder is a stream's recipient in a cut-over. It notes what its own scans find, moves its
// counters on, and signs for just that. Its exported fields are set before it is used.
type Responder struct {
	Route *route.Stream
	Loads map[*config.Block]*service.Instance
	// Status says how the pipeline stands here.
	Status func() (catchup.Status, error)
	// Key returns the node's signing key.
	Key func() *identity.PrivateKey

	mu sync.Mutex
	// seen is the statement of the cut-over under way, so far.
	seen Statement
	// covered has the tables whose counters it has passed.
	covered []storedTable
}

// Handler answers the topic [verify.Cutover].
func (r *Responder) Handler() verify.Handler { return verify.Handle(r.answer) }

// Saw is told of each scan that is part of a cut-over. A later one of a table takes the place of the earlier.
func (r *Responder) Saw(id, load, table string, tally verify.Tally) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if id == r.seen.ID {
		r.seen.Tables = slices.DeleteFunc(r.seen.Tables, func(t Table) bool { return t.Load == load && t.Name == table })
		r.seen.Tables = append(r.seen.Tables, Table{Load: load, Name: table, Tally: tally})
	}
}

func subjectOf(id string, r *route.Stream) Subject {
	return Subject{ID: id, Pipeline: r.Pipeline.ID, Task: r.Task, From: r.From, To: r.To}
}

func (r *Responder) answer(ctx context.Context, step request) (Signed, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !step.Sign && step.Counters == nil:
		r.seen = Statement{Subject: subjectOf(step.ID, r.Route), Role: Target}
		r.covered = nil
		return Signed{}, nil
	case step.ID != r.seen.ID:
		return Signed{}, errors.New("the node was restarted, or began another cut-over; run it again")
	case !step.Sign:
		return Signed{}, r.passCounters(ctx, step)
	}
	s, err := r.Status()
	if err != nil {
		return Signed{}, err
	}
	if obstacles := slices.Concat(s.Pending, s.Concerns); len(obstacles) > 0 {
		return Signed{}, fmt.Errorf("it will not sign: %s", strings.Join(obstacles, "; "))
	}
	if err := checkReferences(r.covered); err != nil {
		return Signed{}, fmt.Errorf("it will not sign: %w", err)
	}
	return sign(r.seen, r.Key())
}

func (r *Responder) passCounters(ctx context.Context, step request) error {
	b, err := sdk.ReadBatch(step.Counters)
	if err != nil || len(b.Rows) != 1 {
		return errors.New("the request names no table")
	}
	mover, err := r.another(step.Load)
	if err != nil {
		return err
	}
	defer mover.Close()
	source := b.Rows[0].Table
	moved, err := mover.PassCounters(ctx, source)
	switch {
	case errors.Is(err, service.ErrNoCounters) && !slices.ContainsFunc(source.Columns, hasLastID):
		return nil
	case errors.Is(err, service.ErrNoCounters):
		return fmt.Errorf("load %q cannot keep %q from handing out the source's ids: %w", step.Load, source.Name, err)
	case err != nil:
		return fmt.Errorf("load %q: %w", step.Load, err)
	case len(moved.Columns) != len(source.Columns):
		return fmt.Errorf("load %q answered with the counters of another table", step.Load)
	}
	r.covered = append(r.covered, storedTableOf(step.Load, moved))
	r.seen.Counters = slices.DeleteFunc(r.seen.Counters, func(c Counter) bool { return c.Load == step.Load && c.Table == step.Table })
	for i, c := range source.Columns {
		if hasLastID(c) {
			r.seen.Counters = append(r.seen.Counters, Counter{Load: step.Load, Table: step.Table, Column: c.Name, Last: moved.Columns[i].LastID()})
		}
	}
	return nil
}

// another returns an instance of a load, which the caller closes.
func (r *Responder) another(load string) (*service.Instance, error) {
	for b, instance := range r.Loads {
		if b.Name == load {
			return instance.Another(), nil
		}
	}
	return nil, fmt.Errorf("the files there have no load %q", load)
}
