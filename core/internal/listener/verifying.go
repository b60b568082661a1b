package listener

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/sdk"
)

// drainPatience is how long a stream may be held while a comparison waits for it.
const drainPatience = 10 * time.Second

// A TableReport is the comparison of one table with one target.
type TableReport struct {
	From  string   `json:"from"`
	To    string   `json:"to"`
	Load  string   `json:"load"`
	Table string   `json:"table"`
	Key   []string `json:"key"`
	// Skipped says why there is no comparison.
	Skipped string `json:"skipped,omitempty"`
	verify.Result
	// Shared is set if rows that only the target has are not counted.
	Shared bool `json:"shared"`
	// Left, after a repair, counts the rows that differ still.
	Left *int64 `json:"left,omitempty"`
	// Bytes is the size of the messages that the comparison took.
	Bytes int64 `json:"bytes"`
}

// drain returns once the source has been read to its end, and a recipient has signed for it.
func (o *outgoing) drain(ctx context.Context, to string) error {
	read := o.reads.asked.Add(1)
	o.due.raise()
	var goal, signed, epoch uint64
	for progress := time.Now(); retry.Sleep(ctx, 4*pollEvery); {
		for _, at := range []place{{task: o.task}, {task: o.task, peer: to}} {
			if hold, held := o.node.holds.oldest(at); held && time.Since(hold.Since) > drainPatience {
				return errors.New(hold.String())
			}
		}
		o.mu.Lock()
		s := o.stream(to).OutStream
		o.mu.Unlock()
		if o.reads.answered.Load() < read || s.Copying || s.Signed != signed {
			progress, signed = time.Now(), s.Signed
		}
		if o.reads.answered.Load() < read || s.Copying {
			continue
		}
		if epoch != s.Epoch {
			goal, epoch = s.Last, s.Epoch
		}
		switch {
		case s.Retired:
			return fmt.Errorf("%s is retired", to)
		case s.Signed >= goal:
			return nil
		case time.Since(progress) > answerPatience:
			return fmt.Errorf("%s has not signed for %d packets; it and its hub must be running", to, s.Last-s.Signed)
		}
	}
	return ctx.Err()
}

// between runs a chore while the source is not being read, and all that it has given is in
// the outbox. The chore gets the node's context, which any draft must have.
func (o *outgoing) between(ctx context.Context, chore func(node context.Context) error) error {
	done := make(chan error, 1)
	select {
	case o.chores <- func(node context.Context) {
		// A chore may wait long for its turn, and its asker give up.
		if ctx.Err() == nil {
			done <- chore(node)
		}
	}:
		o.due.raise()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A verifier compares a source's tables with those of one recipient.
type verifier struct {
	*outgoing
	route   *route.Stream
	scanner *service.Instance
	repair  bool
	// several is set if the source has more than one table.
	several bool
}

// verify compares every table with every load of a recipient.
func (o *outgoing) verify(ctx context.Context, to string, repair bool) (reports []TableReport, err error) {
	v := &verifier{outgoing: o, route: o.stream(to).route, scanner: o.source.Another(), repair: repair}
	defer v.scanner.Close()
	var tables []sdk.Table
	err = v.scanner.Scan(ctx, sdk.Table{}, func(batch service.Data) error {
		return eachRun(batch, func(rows *sdk.Rows) error {
			tables = append(tables, rows.Table)
			return nil
		})
	})
	if err != nil {
		return nil, fmt.Errorf("extract %q: %w", v.route.Extract.Name, err)
	}
	v.several = len(tables) > 1
	if err := o.drain(ctx, to); err != nil {
		return nil, err
	}
	for _, load := range o.pipeline.Loads {
		for i := 0; i < len(tables) && slices.Contains(load.At, to); i++ {
			r := TableReport{From: o.origin, To: to, Load: load.Name, Table: tables[i].Name, Shared: v.shared(load, len(tables))}
			r.Rows = []verify.Difference{}
			if err := v.table(ctx, &r, tables[i]); errors.Is(err, service.ErrCannotScan) {
				r.Skipped = "this load has no tables"
			} else if err != nil {
				return reports, fmt.Errorf("table %q: %w", r.Table, err)
			}
			reports = append(reports, r)
		}
	}
	return reports, nil
}

// shared reports whether a load may rightly hold rows that are not this source's.
func (v *verifier) shared(load *config.Block, tables int) bool {
	p := v.pipeline
	if p.TwoWay() {
		return load.KeepsRows || len(p.Extracts) > len(p.Senders()) || len(p.Routes)+len(p.Transforms) > 0 || !slices.Contains(p.Origins(v.origin), v.route.To)
	}
	return load.KeepsRows || len(p.Extracts) > 1 || len(p.Origins(v.route.To)) > 1 || (p.OneTable && tables > 1)
}

// shape gives emit what the recipient would be sent of a batch. What would be set aside is left out, and counted.
func (v *verifier) shape(ctx context.Context, batch service.Data, refused *int, emit func(*sdk.Rows) error) error {
	out, err := slices.Concat(v.transforms, v.routes[v.route.To]).Run(ctx, aside.Discard(v.origin, refused), batch)
	if err != nil {
		return err
	}
	defer out.Release()
	return eachRun(out, emit)
}

func (v *verifier) table(ctx context.Context, r *TableReport, source sdk.Table) error {
	empty, err := (&sdk.Batch{Rows: []*sdk.Rows{{Table: source}}}).Bytes()
	if err != nil {
		return err
	}
	var t sdk.Table
	var refused int
	err = v.shape(ctx, service.Data{Bytes: empty}, &refused, func(rows *sdk.Rows) error {
		t = rows.Table
		return nil
	})
	if len(v.pipeline.Key) > 0 {
		t.Key = v.pipeline.Key
	}
	if r.Key = t.Key; err != nil || len(t.Key) == 0 {
		r.Skipped = "it has no key"
		return err
	}
	scan := func(ctx context.Context, emit func(*sdk.Rows) error) error {
		return v.scanner.Scan(ctx, sdk.Table{Name: source.Name}, func(batch service.Data) error { return v.shape(ctx, batch, &refused, emit) })
	}
	ours := &verify.Local{
		Dir: v.node.scratch(rand.Text()),
		Scan: func(ctx context.Context, _ string, _ sdk.Table, emit func(*sdk.Rows) error) error {
			return scan(ctx, emit)
		},
		Settle: func(ctx context.Context) error { return v.drain(ctx, r.To) },
		// The target may have an earlier form of a row that is now refused, under a key that cannot be told.
		Shared: func(verify.Ask, string) bool { return refused > 0 },
	}
	defer ours.Close()
	theirs := &remoteSide{node: v.node, stream: v.route}
	c := &verify.Comparison{Source: ours, Target: theirs, Load: r.Load, Table: t, Shared: r.Shared, Several: v.several}
	found, err := c.Run(ctx)
	if err != nil {
		return err
	}
	if r.Result, r.Bytes, r.Shared = *found, theirs.bytes, c.Shared; !v.repair || found.Differing == 0 {
		return nil
	}
	err = v.between(ctx, func(node context.Context) error {
		return found.Repair(t, v.pipeline.Batch, func(emit func(*sdk.Rows) error) error { return scan(ctx, emit) }, func(rows *sdk.Rows) error {
			return v.sendRepair(node, rows)
		})
	})
	if err == nil {
		err = v.drain(ctx, r.To)
	}
	if err == nil {
		found, err = c.Run(ctx)
	}
	if err == nil {
		r.Left, r.Bytes = &found.Differing, theirs.bytes
	}
	return err
}

// sendRepair puts rows that have passed the transforms in the recipient's stream.
func (v *verifier) sendRepair(ctx context.Context, rows *sdk.Rows) error {
	data, err := (&sdk.Batch{Rows: []*sdk.Rows{rows}}).Bytes()
	if err != nil {
		return err
	}
	d := &draft{}
	if err := errors.Join(d.add(service.Data{Bytes: data}, v.route.To), v.awaitRoom(ctx)); err != nil {
		return err
	}
	return v.bodies.add(ctx, d)
}
