package transform

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/internal/expr"
	"github.com/xflow-etl/xflow/sdk"
)

// A mapper fills a layout's slots from each row.
type mapper struct {
	slots []slot
	*change
	values, old []sdk.Value
}

func (m *mapper) step(e *expr.Evaluator, row sdk.Row) (sdk.Row, verdict, error) {
	out := row
	out.Values, out.Old = m.values, nil
	if err := m.fill(e, &row); err != nil {
		return row, dropped, err
	}
	if row.Old != nil {
		var err error
		if out.Old, err = m.fillOld(e, row); err != nil {
			return row, dropped, err
		}
	}
	if slices.EqualFunc(out.Values, row.Values, sdk.Value.Equal) && slices.EqualFunc(out.Old, row.Old, sdk.Value.Equal) {
		return row, unchanged, nil
	}
	return out, changed, nil
}

func (m *mapper) insert(e *expr.Evaluator, row *sdk.Row) (bool, []sdk.Value, error) {
	return true, m.values, m.fill(e, row)
}

// compute returns a slot's value. carried is what the record holds, and known
// adds what follows from that.
func (s *slot) compute(e *expr.Evaluator, carried, known []sdk.Value) (v sdk.Value, err error) {
	if s.value == nil {
		return e.Convert(carried[s.from], s.convert)
	}
	if v, err = s.value.Eval(e, known); err != nil {
		return v, err
	}
	// Where an expression gives an int for one row and a decimal for the next, the column has one type.
	if s.convert != sdk.TypeAbsent || (isNumber(v.Type()) && isNumber(s.Type) && !s.value.Copies) {
		return e.Convert(v, s.Type)
	}
	return v, nil
}

func isNumber(t sdk.Type) bool { return t >= sdk.TypeInt && t <= sdk.TypeFloat }

func (m *mapper) fill(e *expr.Evaluator, row *sdk.Row) error {
	known := m.read(row)
	for i := range m.slots {
		s := &m.slots[i]
		if row.Op == sdk.OpTruncate && s.value != nil {
			m.values[i] = sdk.Value{}
			continue
		}
		v, err := s.compute(e, row.Values, known)
		switch {
		case err == nil:
			if v.IsNull() && s.value != nil && allAbsent(known, s.value.Reads) {
				// An insert that lacks a column does not come to say that it is null.
				v = sdk.Value{}
			}
			if v.IsNull() && s.value != nil && m.unknowable(s.value.Uses, row) {
				// Nor does a copy wipe out what a change has said.
				v = sdk.Value{}
			}
		case s.key:
			return m.failure(s, known, err)
		case row.Op == sdk.OpDelete:
			// A delete needs only its key.
			v = sdk.Value{}
		case errors.Is(err, expr.ErrAbsent) && !m.touches(s.value.Reads):
			// What it reads is unchanged, and so is the result.
			v = sdk.Value{}
		default:
			return m.failure(s, known, err)
		}
		m.values[i] = v
	}
	return nil
}

// unknowable reports whether an expression asks about a change, of a database's row that was only read.
func (m *mapper) unknowable(uses expr.Uses, row *sdk.Row) bool {
	if !uses.Time || row.Op != sdk.OpInsert {
		return false
	}
	_, timed := row.Time()
	return !timed && m.table.Captured()
}

func allAbsent(values []sdk.Value, columns []int) bool {
	return len(columns) > 0 && !slices.ContainsFunc(columns, func(i int) bool { return !isAbsent(values[i]) })
}

// fillOld maps an update's old values, and leaves absent those that it cannot.
func (m *mapper) fillOld(e *expr.Evaluator, row sdk.Row) ([]sdk.Value, error) {
	for i := range m.slots {
		s := &m.slots[i]
		v, err := s.compute(e, row.Old, m.before)
		switch {
		case !s.key && s.value != nil && (s.value.Uses.Old || s.value.Uses.Time):
			// It had what the change before this one said.
			m.old[i] = sdk.Value{}
		case err == nil:
			m.old[i] = v
		case !s.key:
			m.old[i] = sdk.Value{}
		case errors.Is(err, expr.ErrAbsent) && m.movesKey():
			return nil, m.failure(s, m.before, fmt.Errorf("the old key: %w", err))
		default:
			// The key has not moved, or the old row failed here too and never arrived.
			return nil, nil
		}
	}
	return m.old, nil
}

func (m *mapper) failure(s *slot, values []sdk.Value, err error) error {
	column := s.source(m.table)
	if errors.Is(err, expr.ErrAbsent) {
		column = m.lacking(values, s.value.Reads)
	} else if fault, ok := errors.AsType[*expr.Error](err); ok && fault.Column != "" {
		column = fault.Column
	}
	if s.value != nil {
		err = fmt.Errorf("set %q: %w", s.Name, err)
	}
	return &expr.Error{Column: column, Err: err}
}
