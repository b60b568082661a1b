package deferred

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/design"
	"github.com/xflow-etl/xflow/plugins/kit/db/load"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// mostWitnesses bounds the rows that are watched for one item.
	mostWitnesses = 100
	// leastPause is the time between two tries at an item that the database has refused.
	leastPause = time.Minute
)

// An obstacle is why an item could not be built. To try again reads its whole table, so that
// waits until some rows that were found in its way no longer are, which costs little to ask.
type obstacle struct {
	reason string
	// witnesses has the values of key in those rows. If there are none, the item waits until retry.
	key       []*tables.Column
	witnesses [][]sdk.Value
	retry     time.Time
}

// stands reports whether another try would fail too, as far as is known.
func (o *obstacle) stands(ctx context.Context, conn tables.Conn, s design.Step) (bool, error) {
	if o.witnesses == nil {
		return time.Now().Before(o.retry), nil
	}
	return tables.Exists(ctx, conn, s.Breaches(o.key, o.witnesses))
}

// explain finds what has made a step fail.
func explain(ctx context.Context, conn tables.Conn, dialect design.Dialect, s design.Step, failure error) (*obstacle, error) {
	refused := &obstacle{
		reason: fmt.Sprintf("the database refuses it: %.300s; mend that and start xflow again, or make it yourself under that name", failure),
		retry:  time.Now().Add(leastPause),
	}
	if load.ViolationOf(failure) == nil || s.Breaches(nil, nil) == nil {
		return refused, nil
	}
	table, err := conn.Describe(ctx, s.Table)
	if err != nil {
		return nil, err
	}
	o := &obstacle{key: table.Key()}
	breached := false
	err = conn.Query(ctx, conn.Limit(s.Breaches(o.key, nil), mostWitnesses, 0), o.key, func(row []sdk.Value) error {
		breached = true
		if o.key != nil {
			o.witnesses = append(o.witnesses, cloneValues(row))
		}
		return nil
	})
	switch {
	case err != nil && load.ViolationOf(err) == nil && !dialect.Refused(err):
		return nil, err
	case !breached:
		return refused, nil
	}
	o.reason = o.describe(s) + "; xflow builds it once changes from the source have mended that"
	return o, nil
}

func cloneValues(row []sdk.Value) []sdk.Value {
	values := make([]sdk.Value, len(row))
	for i, v := range row {
		values[i] = v.Clone()
	}
	return values
}

// describe says what is wrong, and with which row.
func (o *obstacle) describe(s design.Step) string {
	fault := "some rows have the same values"
	switch s.Kind {
	case design.KindCheck:
		fault = "some rows fail it"
	case design.KindForeignKey:
		fault = fmt.Sprintf("some rows have no parent in %q", s.Parent.Name)
	}
	if o.witnesses == nil {
		return fault
	}
	var key []string
	for i, c := range o.key {
		key = append(key, fmt.Sprintf("%s = %.60q", c.Name, o.witnesses[0][i].String()))
	}
	return fault + ", such as the one with " + strings.Join(key, " and ")
}
