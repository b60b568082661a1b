package cascade_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
)

const parents, children = "t: id*", "c: id* ref"

// family has parents 1 and 2, each with two children.
func family(t *testing.T, rule string) *loadtest.Target {
	d := loadtest.New(t, apply.Settings{}, "CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE c (id int PRIMARY KEY, ref int REFERENCES t (id) "+rule+")")
	d.Write(loadtest.Changes(0, parents, "1", "2"), loadtest.Changes(0, children, "1,1", "2,1", "3,2", "4,2"))
	return d
}

func wantDoubt(t *testing.T, d *loadtest.Target, when string, want bool) {
	t.Helper()
	doubts := d.Doubts()
	if (len(doubts) > 0) != want || len(doubts) > 1 || (want && doubts[0].Table != "c") {
		t.Errorf("%s, the doubts are %q", when, doubts)
	}
}

func TestChildrenAreInDoubtUntilTheirOwnChangesCome(t *testing.T) {
	for rule, c := range map[string]struct{ parent, first, second string }{
		"ON DELETE CASCADE":  {"delete 1", "delete 1,?", "delete 2,?"},
		"ON DELETE SET NULL": {"delete 1", "update 1,NULL", "update 2,NULL"},
		"ON UPDATE CASCADE":  {"update 5 was 1", "update 1,5", "update 2,5"},
	} {
		d := family(t, rule)
		d.Write(loadtest.Changes(0, parents, c.parent))
		wantDoubt(t, d, rule+", after the parent", true)
		d.Write(loadtest.Changes(0, children, c.first, "update 3,2"))
		wantDoubt(t, d, rule+", after one child", true)
		d.Write(loadtest.Changes(0, children, c.second))
		wantDoubt(t, d, rule+", after both", false)
		d.Open()
		d.Write()
		wantDoubt(t, d, rule+", after a restart", false)
	}
}

func TestDeleteThatIsRefusedRaisesNoDoubt(t *testing.T) {
	d := family(t, "ON DELETE CASCADE")
	d.SQL("CREATE TABLE keeps (ref int REFERENCES t (id))", "INSERT INTO keeps VALUES (1)")
	d.Write(loadtest.Changes(0, parents, "delete 1"))
	d.WantAside("delete 1")
	wantDoubt(t, d, "after the refusal", false)
}

func TestDoubtOutlastsACrash(t *testing.T) {
	d := family(t, "ON DELETE CASCADE")
	d.Write(loadtest.Changes(0, parents, "delete 1"))
	d.Open()
	// This cascade is explained, which must not end the doubt about the first.
	d.Write(loadtest.Changes(0, parents, "delete 2"))
	d.Write(loadtest.Changes(0, children, "delete 3,?", "delete 4,?"))
	wantDoubt(t, d, "after a crash", true)
}

func TestFrozenFileOfAwaitedTables(t *testing.T) {
	d := family(t, "")
	loadtest.Must(t, os.CopyFS(d.Env.DataDir, os.DirFS(filepath.Join(strings.Repeat("../", 6), "testdata", "v2", "awaited"))))
	d.Open()
	d.Write()
	wantDoubt(t, d, "with the file", true)
}
