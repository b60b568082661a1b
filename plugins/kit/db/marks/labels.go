package marks

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A Labeller is a session whose enumerations are types of their own. One gains a
// label with no change to any table, and with no trace in a log.
type Labeller interface {
	// Labels returns a text that changes with any label. It must be cheap, and work in a transaction.
	Labels(ctx context.Context) (string, error)
}

// Labels is [Labeller.Labels], or "" for a session that is none.
func Labels(ctx context.Context, conn tables.Conn) (string, error) {
	labeller, ok := conn.(Labeller)
	if !ok {
		return "", nil
	}
	return labeller.Labels(ctx)
}

// Labelled reports whether any column has an enumeration. m may be nil.
func (m *Marks) Labelled() bool {
	if m == nil {
		return false
	}
	for _, c := range m.Columns {
		if len(c.Labels) > 0 {
			return true
		}
	}
	return false
}
