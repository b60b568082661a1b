package postgres

import (
	"context"
	"fmt"
	"strconv"

	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A sequence gives the ids of local inserts, and so must pass those that are loaded.
type sequence struct {
	name    string
	highest int64
}

func (c *conn) noteSequences(s *tables.Set) {
	for i, column := range s.Columns {
		if seq := c.sequences[column]; seq != nil {
			for _, row := range s.Rows {
				n, _ := row[i].Int()
				seq.highest = max(seq.highest, n)
			}
		}
	}
}

func (c *conn) advanceSequences(ctx context.Context) error {
	for _, seq := range c.sequences {
		if seq.highest == 0 {
			continue
		}
		n := strconv.FormatInt(seq.highest, 10)
		statement := tables.Statement("SELECT setval(seqrelid, ", n, ") FROM ", seq.name, " s, pg_sequence WHERE seqrelid = ").
			Value(nil, sdk.Text(seq.name)).Add("::regclass AND seqincrement > 0 AND ", n, " BETWEEN s.last_value AND seqmax")
		if _, err := c.start(ctx, statement).Close(); err != nil {
			return fmt.Errorf("advance sequence %s: %w", seq.name, err)
		}
	}
	return nil
}
