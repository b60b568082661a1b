package trigger_test

import (
	"slices"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/internal/sqlitetest"
	"github.com/xflow-etl/xflow/sdk"
)

func TestOnlyALaterCopyIsMarkedAsARecopy(t *testing.T) {
	c := start(t)
	c.Run("CREATE TABLE u (other INTEGER PRIMARY KEY); ALTER TABLE t ADD COLUMN n INT DEFAULT 7")
	var first, marked []string
	sqlitetest.Must(t, c.source.Read(t.Context(), func(b *sdk.Batch, _ sdk.Checkpoint) error {
		for _, run := range b.Rows {
			if run.First {
				first = append(first, run.Table.Name)
			}
			if run.Recopy() {
				marked = append(marked, run.Table.Name)
			}
		}
		return nil
	}))
	if !slices.Equal(first, []string{"t", "u"}) || !slices.Equal(marked, []string{"t"}) {
		t.Errorf("%v are copied, and %v marked", first, marked)
	}
}
