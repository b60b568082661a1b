package order

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// park gives the row of each holder a spare value, so that another can have its own.
// It returns the holders for which the table takes none.
func (r *retrier) park(ctx context.Context, g *tangle, circles []wait) (stuck []*batch.Change, err error) {
	spares := map[*tables.Column]*spareValues{}
	for _, w := range circles {
		parked := false
		for _, column := range w.index {
			if parked || column.Fixed || !slices.Contains(g.To.Columns, column) || !g.alters(w.holder, column) {
				continue
			}
			if spares[column] == nil {
				if spares[column], err = r.spareValues(ctx, g.To, column); err != nil {
					return nil, err
				}
			}
			if parked, err = r.parkAt(ctx, w.holder, column, spares[column].next(g.before(w.holder, column))); err != nil {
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
func (r *retrier) parkAt(ctx context.Context, holder *batch.Change, column *tables.Column, values []sdk.Value) (bool, error) {
	b := holder.To
	for _, v := range values {
		v, err := r.passer.batch.Fit(v, column)
		if err != nil {
			continue
		}
		parking := holder.Blank()
		parking.Values[slices.Index(b.Columns, column)] = v
		if err := r.passer.pass(ctx, []*batch.Change{parking}, false); err != nil || parking.Fault == nil {
			return err == nil, err
		}
	}
	return false, nil
}

// spareValues makes values that a column is unlikely to have.
type spareValues struct {
	// least and most bound the column's numbers, if it has numbers.
	least, most int64
	// null is set if no other row would follow the column to null, and stay there.
	null bool
	used int64
}

func (r *retrier) spareValues(ctx context.Context, b *schema.Binding, column *tables.Column) (*spareValues, error) {
	s := &spareValues{}
	if !column.NotNull {
		dependants, err := r.passer.conn.Dependants(ctx, b.Table)
		if err != nil {
			return nil, err
		}
		s.null = !slices.ContainsFunc(dependants, func(d tables.Dependant) bool { return slices.Contains(d.To, column.Name) })
	}
	if !column.Mixed && !slices.Contains([]sdk.Type{sdk.TypeInt, sdk.TypeDecimal, sdk.TypeFloat}, column.Type) {
		return s, nil
	}
	query := tables.Statement("SELECT min(", column.SQL, "), max(", column.SQL, ") FROM ", b.Target.From)
	err := r.passer.conn.Query(ctx, query, nil, func(row []sdk.Value) error {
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
