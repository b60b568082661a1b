package scan_test

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func TestTableIsReadBackAsItsRecords(t *testing.T) {
	s := apply.Settings{Aliases: tables.Aliases{"t": {Table: "here", Columns: map[string]string{"v": "w"}}}}
	d := loadtest.New(t, s, "CREATE TABLE here (own text, w text, id int PRIMARY KEY)", "INSERT INTO here VALUES ('x', 'a', 1), ('x', 'b', 2)")
	var scanned []string
	loadtest.Must(t, d.Sink.(sdk.Scanner).Scan(t.Context(), loadtest.Records("t: id* v").Table, func(run *sdk.Rows) error {
		for _, row := range run.All() {
			scanned = append(scanned, loadtest.Show(row))
		}
		return nil
	}))
	if got := strings.Join(scanned, "; "); got != "insert 1,a; insert 2,b" {
		t.Errorf("the scan gives %q", got)
	}
	m, err := d.Sink.(sdk.Matcher).Match(t.Context(), loadtest.Records("t: id* v", "01,a", "2,other", "3,a", "x,a"))
	loadtest.Must(t, err)
	if got := tables.Join(m.Rows.Collect(), "; ", loadtest.Show); got != "insert 1,a; update 2,b" {
		t.Errorf("the match gives %q", got)
	}
}
