package conflict_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	heading = "t: id* v"
	table   = "CREATE TABLE t (id int PRIMARY KEY, v text CHECK (v <> 'bad'))"
	rows    = "SELECT * FROM t ORDER BY id"
)

var newest = apply.Settings{Conflict: "newest"}

// wantVersions checks the clock of each row and tombstone, as a scan gives them: "1@10 2@11".
func wantVersions(t *testing.T, d *loadtest.Target, want string) {
	t.Helper()
	var got []string
	loadtest.Must(t, d.Sink.(sdk.Scanner).Scan(t.Context(), loadtest.Changes(0, heading).Table, func(run *sdk.Rows) error {
		for _, row := range run.All() {
			got = append(got, fmt.Sprint(row.Values[0], "@", row.Version.Clock))
		}
		return nil
	}))
	slices.Sort(got)
	if strings.Join(got, " ") != want {
		t.Errorf("the versions are %q, want %q", got, want)
	}
}

func TestLastWriterWins(t *testing.T) {
	d := loadtest.New(t, newest, table)
	d.Write(loadtest.Changes(20, heading, "1,new", "delete 2,?", "3,new"))
	d.Write(loadtest.Changes(10, heading, "1,old", "2,old", "delete 3,?", "4,old"))
	d.Want(rows, "1,new 3,new 4,old")
	d.Want("SELECT operation, loser_clock, winner_clock FROM xflow_conflicts_v1 ORDER BY 2", "insert,10,20 insert,11,21 delete,12,22")
	wantVersions(t, d, "1@20 2@21 3@22 4@13")
}

// Under the version that its origin has for a row, stale values would win there in a copy.
func TestRowKeepsAnOlderVersionThanItsChangeThatIsSetAside(t *testing.T) {
	t.Run("superseded", func(t *testing.T) {
		d := loadtest.New(t, newest, table)
		d.Write(loadtest.Changes(10, heading, "1,a"))
		d.Write(loadtest.Changes(20, heading, "update 2,bad was 1,a", "update 2,bad"))
		d.WantAside("update 2,bad was 1,a")
		wantVersions(t, d, "1@19 2@19")
	})
	t.Run("one statement", func(t *testing.T) {
		d := loadtest.New(t, newest, table)
		d.Write(loadtest.Changes(20, heading, "1,a"), loadtest.Changes(20, heading, "update 1,bad"), loadtest.Changes(20, heading, "2,a"))
		d.Write(loadtest.Changes(20, heading, "update 2,bad"))
		retry := d.WantAside("update 1,bad; update 2,bad")
		wantVersions(t, d, "1@19 2@19")
		d.SQL("DROP TABLE t", "CREATE TABLE t (id int PRIMARY KEY, v text)")
		d.Write(retry...)
		wantVersions(t, d, "1@20 2@20")
	})
}

func TestEchoIsDroppedOnlyAtTheTableThatItLeft(t *testing.T) {
	out, onward := conflict.Leg("p", "a"), conflict.Leg("q", "b")
	captures := conflict.Captures{{Table: "t", Leg: out}}
	for _, c := range []struct {
		table string
		trail conflict.Trail
		kept  int
	}{{"t", "", 1}, {"t", onward, 1}, {"t", out.Extend(onward), 0}, {"u", out, 1}, {"t", conflict.Resent(), 1}} {
		change := &batch.Change{To: &schema.Binding{Table: &tables.Table{Ref: tables.Ref{Name: c.table}}}, Trail: string(c.trail)}
		if kept := captures.DropEchoes([]*batch.Change{change}); len(kept) != c.kept {
			t.Errorf("%d changes to %s with trail %q are kept", len(kept), c.table, c.trail)
		}
	}
}
