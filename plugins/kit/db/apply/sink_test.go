package apply_test

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
	"github.com/xflow-etl/xflow/sdk"
)

const table = "CREATE TABLE t (id int PRIMARY KEY, v text)"

func TestDatabaseThatIsOnlyLoaded(t *testing.T) {
	for _, rule := range []string{"arrival", "newest"} {
		d := loadtest.New(t, apply.Settings{Conflict: rule}, table)
		d.Write(loadtest.Changes(20, "t: id* v", "1,newer"))
		relayed := loadtest.Changes(0, "t: id* v")
		relayed.Append(sdk.Row{
			Values:  []sdk.Value{sdk.Text("1"), sdk.Text("older")},
			Version: sdk.Version{Clock: 10, Node: "peer", Trail: string(conflict.Leg("other", "node"))},
		})
		d.Write(relayed)
		d.Want("SELECT v FROM t", map[string]string{"arrival": "older", "newest": "newer"}[rule])
		d.Want("SELECT name FROM sqlite_master WHERE name LIKE 'xflow_capture%'", "")
	}
}

func TestResumeNoticesADatabaseThatHasGoneBack(t *testing.T) {
	d := loadtest.New(t, apply.Settings{}, table)
	resume := func(seq uint64) error {
		return d.Sink.(sdk.Resumer).Resume(t.Context(), sdk.Mark{Stream: "s", Epoch: 1, Seq: seq})
	}
	if err := resume(1); err == nil || !strings.Contains(err.Error(), "lacks batches 1 to 1") || len(d.Doubts()) > 0 {
		t.Errorf("with no position: %v, and doubts %v", err, d.Doubts())
	}
	d.Want("SELECT name FROM sqlite_master WHERE name LIKE 'xflow%'", "")
	d.Write(loadtest.Changes(0, "t: id* v", "1,a"))
	d.Write(loadtest.Changes(0, "t: id* v", "2,a"))
	loadtest.Must(t, resume(1))
	loadtest.Must(t, resume(2))
	if err := resume(4); err == nil || !strings.Contains(err.Error(), "lacks batches 3 to 4") {
		t.Errorf("behind the node: %v", err)
	}
	if doubts := d.Doubts(); len(doubts) != 1 || doubts[0].Table != "t" {
		t.Errorf("the doubts are %v", doubts)
	}
}
