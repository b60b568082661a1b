package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/core/internal/aside"
	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/internal/names"
	"github.com/xflow-etl/xflow/sdk"
)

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

	// proven is set if the table is now known to be equal.
	proven bool
}

// A verifier compares a source's tables with those of one recipient.
type verifier struct {
	*outgoing
	route   *route.Stream
	scanner *service.Instance
	action  Action
	// several is set if the source has more than one table.
	several bool
}

// verify compares every table with every load of a recipient.
func (o *outgoing) verify(ctx context.Context, to string, action Action) (reports []TableReport, err error) {
	v := &verifier{outgoing: o, route: o.stream(to).route, scanner: o.source.Another(), action: action}
	defer v.scanner.Close()
	if err := o.drain(ctx, to); err != nil {
		return nil, err
	}
	began := time.Now()
	tables, err := v.tables(ctx)
	if err != nil {
		return nil, fmt.Errorf("extract %q: %w", v.route.Extract.Name, err)
	}
	if err := v.checkSelections(ctx, tables); err != nil {
		return nil, err
	}
	v.several = len(tables) > 1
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
	return reports, v.disprove(reports, began)
}

func (v *verifier) tables(ctx context.Context) (tables []sdk.Table, err error) {
	err = v.scanner.Scan(ctx, sdk.Table{}, func(batch service.Data) error {
		return eachRun(batch, func(rows *sdk.Rows) error {
			tables = append(tables, rows.Table)
			return nil
		})
	})
	return tables, err
}

// checkSelections passes the tables by the guard. A comparison sends rows too, and may
// meet a masked table under a new name before any read has.
func (v *verifier) checkSelections(ctx context.Context, tables []sdk.Table) error {
	if v.guard == nil {
		return nil
	}
	var listed []string
	for _, t := range tables {
		listed = append(listed, t.Name)
	}
	return v.between(ctx, func(node context.Context) error { return v.guard.Check(node, listed) })
}

// disprove tells the source's doubts which tables are equal in every load of the
// recipient. The table "" stands for all of them.
func (v *verifier) disprove(reports []TableReport, began time.Time) error {
	proven := map[string]bool{}
	for _, r := range reports {
		for _, table := range []string{r.Table, ""} {
			sofar, seen := proven[table]
			proven[table] = r.proven && (sofar || !seen)
		}
	}
	keeper, recipients := v.part.doubts(v.route.Extract), v.activeRecipients()
	for table, equal := range proven {
		if !equal {
			continue
		}
		if err := keeper.Disprove(store.Proof{Table: table, Peer: v.route.To, Began: began}, recipients); err != nil {
			return err
		}
	}
	return nil
}

// activeRecipients leaves out those that are retired, which cannot be compared.
func (v *verifier) activeRecipients() (active []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, s := range v.streams {
		if !s.Retired {
			active = append(active, s.Recipient)
		}
	}
	return active
}

// shared reports whether a load may rightly hold rows that are not this source's.
func (v *verifier) shared(load *config.Block, tables int) bool {
	p := v.pipeline
	if p.TwoWay() {
		return load.KeepsRows || len(p.Extracts) > len(p.Senders()) || len(p.Routes)+len(p.Transforms) > 0 || !slices.Contains(p.Origins(v.origin), v.route.To)
	}
	return load.KeepsRows || len(p.Extracts) > 1 || len(p.Origins(v.route.To)) > 1 || (p.OneTable && tables > 1)
}

// A shaper gives a source's table as the recipient would be sent it.
type shaper struct {
	verifier *verifier
	table    string
	// refused counts the rows that would be set aside, and withheld all that do not come out.
	refused, withheld int
}

func (s *shaper) shape(ctx context.Context, batch service.Data, emit func(*sdk.Rows) error) error {
	v := s.verifier
	err := eachRun(batch, func(rows *sdk.Rows) error {
		s.withheld += rows.Len()
		return nil
	})
	if err != nil {
		return err
	}
	out, err := slices.Concat(v.transforms, v.routes[v.route.To]).Run(ctx, aside.Discard(v.origin, &s.refused), batch)
	if err != nil {
		return err
	}
	defer out.Release()
	return eachRun(out, func(rows *sdk.Rows) error {
		s.withheld -= rows.Len()
		return emit(rows)
	})
}

func (s *shaper) scan(ctx context.Context, emit func(*sdk.Rows) error) error {
	return s.verifier.scanner.Scan(ctx, sdk.Table{Name: s.table}, func(batch service.Data) error { return s.shape(ctx, batch, emit) })
}

// layout returns what becomes of the source's table, with the key that the loads name, if they do.
func (s *shaper) layout(ctx context.Context, source sdk.Table) (t sdk.Table, err error) {
	empty, err := (&sdk.Batch{Rows: []*sdk.Rows{{Table: source}}}).Bytes()
	if err != nil {
		return t, err
	}
	err = s.shape(ctx, service.Data{Bytes: empty}, func(rows *sdk.Rows) error {
		t = rows.Table
		return nil
	})
	var key []string
	for _, name := range s.verifier.pipeline.Key {
		// A name that only the target knows is for it to resolve.
		i, _ := names.Find(name, t.Columns, func(c sdk.Column) string { return c.Name })
		if i < 0 {
			return t, err
		}
		key = append(key, t.Columns[i].Name)
	}
	if key != nil {
		t.Key = key
	}
	return t, err
}

func (v *verifier) table(ctx context.Context, r *TableReport, source sdk.Table) error {
	sent := &shaper{verifier: v, table: source.Name}
	t, err := sent.layout(ctx, source)
	r.Key = t.Key
	if err != nil || len(t.Key) == 0 {
		r.Skipped = "it has no key"
		return err
	}
	ours := &verify.Local{
		Dir: v.node.scratch(rand.Text()), Distinct: true,
		Scan: func(ctx context.Context, _ string, _ sdk.Table, emit func(*sdk.Rows) error) error {
			return sent.scan(ctx, emit)
		},
		Settle: func(ctx context.Context) error { return v.drain(ctx, r.To) },
		// The target may have an earlier form of a row that is now refused, under a key that cannot be told.
		Shared:   func(verify.Ask, string) bool { return sent.refused > 0 },
		Filtered: func() bool { return sent.withheld > 0 },
	}
	defer ours.Close()
	theirs := &remoteSide{node: v.node, stream: v.route}
	c := &verify.Comparison{
		Source: ours, Target: theirs, Rows: sent.scan, Load: r.Load, Table: t, Shared: r.Shared, Several: v.several,
		// A two-way pipeline captures every row that either side has.
		Claimed: v.action == Reclaim || v.pipeline.TwoWay(),
	}
	found, err := c.Run(ctx)
	if err != nil {
		return err
	}
	r.Result = *found
	r.Key, r.Shared = c.Table.Key, c.Shared
	if v.action != Verify && found.Differing > 0 {
		if found, err = v.repair(ctx, c, found); err != nil {
			return err
		}
		r.Left = &found.Differing
	}
	r.proven = found.Proven()
	if r.proven {
		// An older node does not know this step, and has no doubts to end.
		_ = c.Vouch(ctx)
	}
	r.Bytes = theirs.bytes
	return nil
}

// repair sends what mends the drift that was found, and compares again.
func (v *verifier) repair(ctx context.Context, c *verify.Comparison, found *verify.Result) (*verify.Result, error) {
	scan := func(emit func(*sdk.Rows) error) error { return c.Rows(ctx, emit) }
	err := v.between(ctx, func(node context.Context) error {
		return found.Repair(c.Table, v.pipeline.Batch, scan, func(rows *sdk.Rows) error { return v.sendRepair(node, rows) })
	})
	if err != nil {
		return nil, err
	}
	if err := v.drain(ctx, v.route.To); err != nil {
		return nil, err
	}
	return c.Run(ctx)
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
