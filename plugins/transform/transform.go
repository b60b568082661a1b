// Package transform holds the built-in transforms. [Map], [Filter] and [Validate] run row
// expressions, [Unpivot] and [Explode] make several rows of one, and [Lookup] adds columns from a database.
package transform

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/plugins/kit/db/lineage"
	tablenames "github.com/xflow-etl/xflow/plugins/kit/names"
	"github.com/xflow-etl/xflow/sdk"
)

// maxPlans bounds the layouts that are remembered, as each file may be a table of its own.
const maxPlans = 1024

// common holds the settings of every transform.
type common struct {
	Tables []string `xflow:"tables" role:"tables" doc:"The tables to act on, by name or by a pattern such as \"sales_*\". Others pass untouched. A name that a database lacks holds the stream. The default is all."`
	convert.Options
}

func (c common) check() error {
	if c.Tables != nil && len(c.Tables) == 0 {
		return errors.New("tables: the list is empty; leave it out to act on every table")
	}
	_, err := convert.New(c.Options)
	return err
}

func (c common) covers(table string) bool {
	return c.Tables == nil || slices.ContainsFunc(c.Tables, func(entry string) bool { return tablenames.Covers(entry, table) })
}

// A verdict is what becomes of a row that is not set aside.
type verdict uint8

const (
	unchanged verdict = iota
	changed
	dropped
)

// A plan is a transform's work on one layout of one table.
type plan struct {
	// table is the layout that comes out.
	table sdk.Table
	// step is nil if rows need no work. It leaves the row that it is given as it
	// is, and its result lasts until the next call. An error sets the row aside.
	step func(e *expr.Evaluator, row sdk.Row) (sdk.Row, verdict, error)
	// inserts, unless it is nil, is a quicker way to what step makes of inserts.
	inserts *insertPlan
	// expansion, unless it is nil, takes the place of step where a record gives several rows.
	expansion *expansion
	// gather, unless it is nil, tells a lookup which keys step will need for a run.
	gather func(*sdk.Rows)
}

// A planner fails if the table lacks what the settings name.
type planner func(*sdk.Env, sdk.Table) (plan, error)

// A planned is the outcome of planning for a layout. The plan is zero if the table is not covered.
type planned struct {
	plan
	from    sdk.Table
	covered bool
	err     error
}

// A stage runs plans over batches.
type stage struct {
	common
	env     *sdk.Env
	planner planner
	// masked names the columns whose values do not pass, if the pipeline follows changes of schema.
	masked    []string
	evaluator *expr.Evaluator
	plans     map[string]*planned
	// made counts the bytes of the rows that the batch in hand has given.
	made int
	// spare is reused from batch to batch. spareTaken is set once a run of the batch in hand has had it.
	spare      *workspace
	spareTaken bool
}

// settings are those of one transform.
type settings interface {
	shared() common
	compile() (planner, error)
}

func (c common) shared() common { return c }

func validate(s settings) error {
	if err := s.shared().check(); err != nil {
		return err
	}
	_, err := s.compile()
	return err
}

func open[S settings](_ context.Context, env *sdk.Env, s S) (sdk.Transform, error) {
	planner, err := s.compile()
	if err != nil {
		return nil, sdk.Invalid(err)
	}
	opened, err := newStage(env, s.shared(), planner)
	if m, isMap := any(s).(mapSettings); isMap && env.Alters {
		opened.masked = m.masked()
	}
	return opened, err
}

func newStage(env *sdk.Env, c common, planner planner) (*stage, error) {
	evaluator, err := expr.NewEvaluator(c.Options)
	return &stage{common: c, env: env, planner: planner, evaluator: evaluator, plans: map[string]*planned{}, spare: &workspace{}}, err
}

func (s *stage) Apply(ctx context.Context, in *sdk.Batch) (*sdk.Batch, error) {
	out := in
	s.made, s.spareTaken = 0, false
	for i, run := range in.Rows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		s.evaluator.Enter(in.Origin, run)
		result, err := s.applyRun(run)
		if err != nil {
			return nil, err
		}
		if result == run {
			continue
		}
		if out == in {
			out = new(*in)
			out.Rows = slices.Clone(in.Rows)
		}
		out.Rows[i] = result
	}
	return out, nil
}

func sameLayout(a, b sdk.Table) bool {
	return slices.Equal(a.Columns, b.Columns) && slices.Equal(a.Key, b.Key) && a.Attributes == b.Attributes
}

func (s *stage) planFor(t sdk.Table) *planned {
	if p := s.plans[t.Name]; p != nil && sameLayout(p.from, t) {
		return p
	}
	if len(s.plans) >= maxPlans {
		clear(s.plans)
	}
	t.Columns, t.Key = slices.Clone(t.Columns), slices.Clone(t.Key)
	p := &planned{from: t, covered: s.covers(t.Name)}
	if p.covered {
		p.plan, p.err = s.planner(s.env, t)
	}
	if p.covered && p.err == nil {
		p.err = checkMasks(t, s.masked)
	}
	s.plans[t.Name] = p
	return p
}

// applyRun returns run itself if nothing in it changes.
func (s *stage) applyRun(run *sdk.Rows) (*sdk.Rows, error) {
	if isBare(run) {
		return run, nil
	}
	p := s.planFor(run.Table)
	switch {
	case !p.covered:
		return run, nil
	case p.err != nil:
		return s.refuse(run, p.err)
	case p.step != nil:
		if out, err := s.rewrite(run, p.plan); out != nil || err != nil {
			return out, err
		}
	}
	if sameLayout(p.table, run.Table) {
		return run, nil
	}
	relabelled := *run
	relabelled.Table = p.table
	return &relabelled, nil
}

// isBare reports whether a run has no columns and needs none, as it only ends a file or empties a table.
func isBare(run *sdk.Rows) bool { return len(run.Table.Columns) == 0 && onlyTruncates(run) }

func onlyTruncates(run *sdk.Rows) bool {
	for _, row := range run.All() {
		if row.Op != sdk.OpTruncate {
			return false
		}
	}
	return true
}

// rewrite returns nil if every row stays as it is. It copies none until one does not.
func (s *stage) rewrite(run *sdk.Rows, p plan) (*sdk.Rows, error) {
	if p.inserts != nil {
		if out, done, err := s.rewriteInserts(run, p); done {
			return out, err
		}
	}
	var out *sdk.Rows
	record := new(sdk.Row)
	for i, row := range run.All() {
		*record = row
		s.evaluator.Begin(record)
		result, verdict, err := p.step(s.evaluator, row)
		if err == nil && verdict == changed {
			size := sizeOf(result.Values)
			if size > sdk.MaxRecord {
				err = fmt.Errorf("the row grows past the %d MiB that a record may hold", sdk.MaxRecord>>20)
			} else if s.made += size + sizeOf(result.Old); s.made > sdk.MaxOutput {
				return nil, batchTooLarge(run.Table)
			}
		}
		if err != nil {
			if err := s.setAside(run, row, err); err != nil {
				return nil, err
			}
			verdict = dropped
		}
		if out == nil && verdict != unchanged {
			out = head(run, i, p.table)
		}
		if out != nil && verdict != dropped {
			out.Append(result)
		}
	}
	return out, nil
}

func batchTooLarge(t sdk.Table) error {
	return fmt.Errorf("table %q: a batch grows past %d MiB; lower rows in the pipeline's batch block", t.Name, sdk.MaxOutput>>20)
}

func sizeOf(values []sdk.Value) (size int) {
	for _, v := range values {
		size += len(v.Bytes())
	}
	return size
}

// head returns a run of table t with the first n rows of run.
func head(run *sdk.Rows, n int, t sdk.Table) *sdk.Rows {
	out := run.Like()
	out.Table = t
	for i, row := range run.All() {
		if i == n {
			break
		}
		out.Append(row)
	}
	return out
}

// refuse deals with a run that the settings do not fit. A database's table can be
// mended, so its stream is held; a file will never change, so its rows are set aside.
func (s *stage) refuse(run *sdk.Rows, cause error) (*sdk.Rows, error) {
	hold := fmt.Errorf("table %q: %w; mend the table or the transform, or limit it with tables", run.Table.Name, cause)
	if lineage.Announces(run) {
		// It does not come again.
		return nil, hold
	}
	for _, row := range run.All() {
		if row.Line == 0 {
			return nil, hold
		}
		if err := s.setAside(run, row, cause); err != nil {
			return nil, err
		}
	}
	// With no columns, so that no target is made in the wrong shape.
	return head(run, 0, sdk.Table{Name: run.Table.Name}), nil
}

func (s *stage) setAside(run *sdk.Rows, row sdk.Row, reason error) error {
	aside := sdk.Aside{Rows: run, Row: row, Reason: reason}
	if fault, ok := errors.AsType[*expr.Error](reason); ok {
		aside.Column = fault.Column
	}
	return s.env.SetAside(aside)
}
