package apply

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// park gives the row of each holder a spare value, so that another can have its own.
// It returns the holders for which the table takes none.
func (t *transaction) park(ctx context.Context, g *tangle, circles []wait) (stuck []*change, err error) {
	spares := map[*tables.Column]*spareValues{}
	for _, w := range circles {
		parked := false
		for _, column := range w.index {
			if parked || column.Fixed || !slices.Contains(g.to.columns, column) || !g.alters(w.holder, column) {
				continue
			}
			if spares[column] == nil {
				if spares[column], err = t.spareValues(ctx, g.to, column); err != nil {
					return nil, err
				}
			}
			if parked, err = t.parkAt(ctx, w.holder, column, spares[column].next(g.before(w.holder, column))); err != nil {
				return nil, err
			}
		}
		if !parked {
			stuck = append(stuck, w.holder)
		}
	}
	return stuck, nil
}

// parkAt gives a change's row the first of some values that its column takes.
func (t *transaction) parkAt(ctx context.Context, holder *change, column *tables.Column, values []sdk.Value) (bool, error) {
	b := holder.to
	for _, v := range values {
		v, err := t.fitter.Fit(v, &sdk.Column{Type: v.Type()}, column)
		if err != nil {
			continue
		}
		parking := holder.blank()
		parking.values[slices.Index(b.columns, column)] = v
		if err := t.pass(ctx, []*change{parking}, false); err != nil || parking.fault == nil {
			return err == nil, err
		}
	}
	return false, nil
}

// blank returns a patch to the row that c finds, which sets no column yet.
func (c *change) blank() *change {
	blank := &change{
		to: c.to, run: c.run, row: c.row, version: c.version, trail: c.trail,
		action: patch, keyed: true, partial: true, values: make([]sdk.Value, len(c.values)),
	}
	for k, v := range c.found() {
		blank.values[c.to.keyAt[k]] = v
	}
	return blank
}

// spareValues makes values that a column is unlikely to have.
type spareValues struct {
	// least and most bound the column's numbers, if it has numbers.
	least, most int64
	// null is set if no other row would follow the column to null, and stay there.
	null bool
	used int64
}

func (t *transaction) spareValues(ctx context.Context, b *binding, column *tables.Column) (*spareValues, error) {
	s := &spareValues{}
	if inspector, ok := t.conn.(tables.Inspector); ok && !column.NotNull {
		dependants, err := inspector.Dependants(ctx, b.table)
		if err != nil {
			return nil, err
		}
		s.null = !slices.ContainsFunc(dependants, func(d tables.Dependant) bool { return slices.Contains(d.To, column.Name) })
	}
	if !column.Mixed && !slices.Contains([]sdk.Type{sdk.TypeInt, sdk.TypeDecimal, sdk.TypeFloat}, column.Type) {
		return s, nil
	}
	query := tables.Statement("SELECT min(", column.SQL, "), max(", column.SQL, ") FROM ", b.target.From)
	err := t.conn.Query(ctx, query, nil, func(row []sdk.Value) error {
		s.least, s.most = wholePart(row[0]), wholePart(row[1])
		return nil
	})
	return s, err
}

// wholePart returns 0 for what is not a number that fits.
func wholePart(v sdk.Value) int64 {
	if n, err := strconv.ParseInt(v.String(), 10, 64); err == nil {
		return n
	}
	f, err := strconv.ParseFloat(v.String(), 64)
	if err != nil || !(math.Abs(f) < math.MaxInt64) {
		return 0
	}
	return int64(f)
}

// next returns values to try in place of one, which no earlier call has returned but for null.
func (s *spareValues) next(like sdk.Value) (values []sdk.Value) {
	s.used++
	n := s.used
	switch kind := like.Type(); kind {
	case sdk.TypeInt, sdk.TypeDecimal, sdk.TypeFloat:
		values = []sdk.Value{sdk.Int(s.most + n), sdk.Int(s.least - n)}
	case sdk.TypeDate, sdk.TypeTimestamp, sdk.TypeTimestampTZ:
		for _, year := range []int{9000, 1971} {
			values = append(values, sdk.Time(kind, time.Date(year, time.January, int(n), 0, 0, 0, 0, time.UTC)))
		}
	case sdk.TypeTime:
		values = []sdk.Value{sdk.Time(kind, time.Date(1971, time.January, 1, 3, 7, int(n), 0, time.UTC))}
	case sdk.TypeText, sdk.TypeBytes:
		// The first keeps any form that a check asks for, and the last fits a single character.
		const marks = "~^|}{_`"
		short := strconv.FormatInt(n, 36)
		texts := []string{"xflow" + short + like.String(), fmt.Sprintf("00000000-0000-4000-8000-%012x", n), "~" + short, string(marks[n%int64(len(marks))])}
		for _, text := range texts {
			values = append(values, sdk.Raw(kind, []byte(text)))
		}
	default:
	}
	if s.null {
		values = append(values, sdk.Null())
	}
	return values
}
