package status

import (
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

func TestCopyShowsEachTableAndTheTimeLeft(t *testing.T) {
	var c *Copy
	c = c.After("first", sdk.Progress{Done: 500, Total: 900, LaterTables: 2, LaterRows: 9000}, false, ago(10))
	c = c.After("first", sdk.Progress{Done: 1000, Total: 900, LaterTables: 2, LaterRows: 9000}, true, ago(5))
	c = c.After("second", sdk.Progress{Done: 500, Total: 2000, LaterTables: 1, LaterRows: 7000}, false, ago(0))
	r := report(Options{}, sender(End{Copy: c}))
	// The first run came before the clock began, so 1,000 rows have taken ten seconds.
	if got := r.Stream(key).Copy; got.Left != 86 || got.Tables[1].Left != 16 {
		t.Errorf("got %+v", got)
	}
	for _, want := range []string{"copying table 2 of 3, then about 7,000 rows more", "1,000 rows", "done", "25% of about 2,000 rows", "16s left"} {
		if text := textOf(r); !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}

	outgrown := c.After("second", sdk.Progress{Done: 2500, Total: 2000, LaterTables: 1}, false, ago(0)).timed(ago(0))
	if outgrown.Left != 0 || outgrown.Tables[1].Total != 0 {
		t.Errorf("a table that has outgrown its estimate gives %+v", outgrown)
	}
	if again := c.After("first", sdk.Progress{Done: 10, LaterTables: 2}, false, ago(0)); len(again.Tables) != 1 || again.Rows != 0 {
		t.Errorf("a copy that starts again gives %+v", again)
	}
	if end := c.After("third", sdk.Progress{Done: 7000}, true, time.Now()); end != nil {
		t.Errorf("the last run leaves %+v", end)
	}
}
