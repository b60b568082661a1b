package sqlite

import (
	"context"
	"fmt"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// The triggers see what REPLACE evicts only through the unique indexes that they were made
// for. So each of those has two marks of storage, whose keys end in its name. A renamed
// column changes one and a dropped column the other; an index that was made anew changes both.
const indexPlacesMark, indexNamesMark = "index places ", "index names "

const indexTermsSQL = `SELECT l.name, l.partial || x.cid || x.coll, l.partial || quote(x.name) || x.coll
	FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x WHERE l."unique" AND l.origin = 'c' AND x.key ORDER BY l.name, x.seqno`

// MarksBeforeSending implements [buffer.Prompt].
func (c *conn) MarksBeforeSending() {}

func (c *conn) markIndexes(ctx context.Context, t *tables.Table, m *buffer.Marks) error {
	terms, err := tables.Texts(ctx, c, indexTermsSQL, t.Name)
	for _, term := range terms {
		m.Storage[indexPlacesMark+term[0]] += term[1]
		m.Storage[indexNamesMark+term[0]] += term[2]
	}
	return err
}

// mayHaveEvicted reports whether a table has a new unique index, and writes that may have come after it.
func (c *conn) mayHaveEvicted(ctx context.Context, w *buffer.Watch, before, after *buffer.Marks) (bool, error) {
	differs := func(key string) bool { return before.Storage[key] != after.Storage[key] }
	for key := range after.Storage {
		name, ok := strings.CutPrefix(key, indexPlacesMark)
		if ok && differs(key) && differs(indexNamesMark+name) {
			writes, err := buffer.List(ctx, c, w.Buffer, fmt.Sprintf("WHERE seq > %d AND tbl = '%s' AND op <> %d", w.Sent, w.Tag, sdk.OpDelete), 1)
			return len(writes) > 0, err
		}
	}
	return false, nil
}
