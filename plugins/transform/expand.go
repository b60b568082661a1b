package transform

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/sdk"
)

// hintSplit marks the runs of a file whose records have been split between two tables.
const hintSplit = "hint.explode.split"

// An expansion makes several rows of each record of one layout.
type expansion struct {
	// step adds the rows of a record. With an error the record is set aside, and none of its rows go on.
	step func(e *expr.Evaluator, row sdk.Row, out *brood) error
	// rest, unless it is nil, lists the columns with which the records themselves also go on, as restTable.
	rest      []int
	restTable sdk.Table
	// review follows each run, and reports what no single record shows.
	review func(ctx context.Context, run *sdk.Rows) error
}

// A brood holds the rows of one record until all of them are known to be sound.
type brood struct {
	width int
	// copied is set if the record is from a file or a copy, and not from a feed of changes.
	copied bool
	ops    []sdk.Op
	values []sdk.Value
}

func (b *brood) reset() {
	b.ops = b.ops[:0]
	b.values = b.values[:0]
}

// add returns the values of a new row, for the caller to fill before it adds another. They start absent.
func (b *brood) add(op sdk.Op) []sdk.Value {
	b.ops = append(b.ops, op)
	b.values = append(b.values, make([]sdk.Value, b.width)...)
	return b.row(len(b.ops) - 1)
}

func (b *brood) row(i int) []sdk.Value { return b.values[i*b.width:][:b.width] }

// An expander is a stage whose plans have an expansion.
//
// Each row gets a number of its own in its file, since that is how a load knows what it has had, and how
// an item that is set aside is told from others. It is its record's, followed by its place among that record's rows.
type expander struct {
	*stage
	// placeBits is how much of a number the place takes.
	placeBits int
	// into names the table of the rows, unless they stay in that of their records.
	into  string
	brood brood
}

func newExpander(env *sdk.Env, s settings, placeBits int, into string) (sdk.Transform, error) {
	planner, err := s.compile()
	if err != nil {
		return nil, sdk.Invalid(err)
	}
	inner, err := newStage(env, s.shared(), planner)
	return &expander{stage: inner, placeBits: placeBits, into: into}, err
}

func (x *expander) Apply(ctx context.Context, in *sdk.Batch) (*sdk.Batch, error) {
	out := new(*in)
	out.Rows = nil
	x.made = 0
	// Its values borrow from the batch.
	defer func() { x.brood = brood{} }()
	for _, run := range in.Rows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		x.evaluator.Enter(in.Origin, run)
		runs, err := x.expandRun(ctx, run)
		if err != nil {
			return nil, err
		}
		out.Rows = append(out.Rows, runs...)
	}
	return out, nil
}

func (x *expander) expandRun(ctx context.Context, run *sdk.Rows) ([]*sdk.Rows, error) {
	if isBare(run) {
		if x.into == "" || run.Len() == 0 || !x.covers(run.Table.Name) {
			return []*sdk.Rows{run}, nil
		}
		truncates := new(*run)
		truncates.Table = sdk.Table{Name: x.into}
		return []*sdk.Rows{run, truncates}, nil
	}
	p := x.planFor(run.Table)
	switch {
	case !p.covered:
		out, err := x.pass(run)
		return []*sdk.Rows{out}, err
	case p.err != nil:
		out, err := x.refuse(run, p.err)
		return []*sdk.Rows{out}, err
	}
	made, rest := run.Like(), run.Like()
	made.Table, rest.Table = p.table, p.expansion.restTable
	if err := x.fill(run, p.expansion, made, rest); err != nil {
		return nil, err
	}
	if err := p.expansion.review(ctx, run); err != nil {
		return nil, err
	}
	if p.expansion.rest == nil {
		return []*sdk.Rows{made}, nil
	}
	shareFile(rest, made)
	return []*sdk.Rows{rest, made}, nil
}

// fill appends the rows of each record to made, and the record itself to rest if the expansion keeps it.
func (x *expander) fill(run *sdk.Rows, plan *expansion, made, rest *sdk.Rows) error {
	x.brood.width = len(made.Table.Columns)
	x.brood.copied = run.File != nil
	values, old := make([]sdk.Value, len(plan.rest)), make([]sdk.Value, len(plan.rest))
	for _, row := range run.All() {
		x.evaluator.Start(row.Op, row.Line)
		x.brood.reset()
		number, err := x.number(row)
		if err == nil {
			err = plan.step(x.evaluator, row, &x.brood)
		}
		// A value takes at least a byte, and a row a few more.
		size := sizeOf(x.brood.values) + len(x.brood.values) + len(x.brood.ops)*16
		if err == nil && size > sdk.MaxRecord {
			err = fmt.Errorf("its rows together pass the %d MiB that a record may hold; keep fewer columns", sdk.MaxRecord>>20)
		}
		if err != nil {
			if err := x.setAside(run, row, err); err != nil {
				return err
			}
			continue
		}
		if x.made += size; x.made > sdk.MaxOutput {
			return batchTooLarge(run.Table)
		}
		for i, op := range x.brood.ops {
			child := sdk.Row{Op: op, Values: x.brood.row(i), Version: row.Version, Line: row.Line}
			if number > 0 {
				child.Number = number + int64(i) + 1
			}
			made.Append(child)
		}
		if plan.rest == nil {
			continue
		}
		row.Number = number
		row.Values = pick(values, row.Values, plan.rest)
		if row.Old != nil {
			row.Old = pick(old, row.Old, plan.rest)
		}
		rest.Append(row)
	}
	return nil
}

var errFarInFile = errors.New("its file has too many records for the rows of so many transforms to be numbered; split the file")

// number returns that of a record among the rows that are made. Its own rows follow it.
func (x *expander) number(row sdk.Row) (int64, error) {
	if row.Number > math.MaxInt64>>x.placeBits {
		return 0, errFarInFile
	}
	return row.Number << x.placeBits, nil
}

// pass returns a run of a table that is not covered. Where its file has other tables, which
// may be covered, it is numbered as they are, so that the file's numbers still rise.
func (x *expander) pass(run *sdk.Rows) (*sdk.Rows, error) {
	if run.Sheet == "" && run.Attributes.Get(hintSplit) == "" {
		return run, nil
	}
	out := run.Like()
	for _, row := range run.All() {
		number, err := x.number(row)
		if err == nil {
			row.Number = number
			out.Append(row)
		} else if err := x.setAside(run, row, err); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// shareFile gives two runs, which were made of one, their places in its file.
func shareFile(first, second *sdk.Rows) {
	if first.File == nil {
		return
	}
	if first.Table.Captured() {
		// The copy of a table is a file named as the table, whose ends tell a load when to build its indexes.
		second.File = new(*first.File)
		second.File.ID = second.Table.Name + "/" + first.File.ID
		second.File.Name = second.Table.Name
		return
	}
	first.Last, first.Abort = false, false
	second.First = false
	first.Attributes = first.Attributes.With(hintSplit, "true")
	second.Attributes = first.Attributes
}

// pick fills dst with the values at some positions.
func pick(dst, values []sdk.Value, positions []int) []sdk.Value {
	for i, at := range positions {
		dst[i] = values[at]
	}
	return dst
}
