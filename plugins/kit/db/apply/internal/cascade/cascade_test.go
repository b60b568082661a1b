package cascade_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
	"github.com/xflow-etl/xflow/sdk"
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
		t.Errorf("%s, the doubts are %v", when, doubts)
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

func TestVerifyTakesOverTheDoubt(t *testing.T) {
	d := family(t, "ON DELETE CASCADE")
	var standing int
	d.Env.Doubt = func(context.Context, sdk.Doubt) error { standing++; return nil }
	d.Open()
	load := d.Sink
	// verify scans with an instance of its own, and ends the doubt if the table is equal.
	verify := func() {
		d.Open()
		loadtest.Must(t, d.Sink.(sdk.Scanner).Scan(t.Context(), loadtest.Changes(0, children).Table, func(*sdk.Rows) error { return nil }))
		if standing != 1 {
			t.Errorf("verify finds %d doubts that it can end", standing)
		}
		standing = 0
		d.Sink = load
	}
	d.Write(loadtest.Changes(0, parents, "delete 1"))
	verify()
	wantDoubt(t, d, "after verify", false)
	d.Write(loadtest.Changes(0, parents, "delete 2"))
	wantDoubt(t, d, "after another cascade", true)
	verify()
	loadtest.Must(t, load.(io.Closer).Close())
	if standing > 0 {
		t.Error("a stop brings back the doubt that verify ended")
	}
}

func TestDismissalDoesNotCoverTheNextCascade(t *testing.T) {
	d := family(t, "ON DELETE CASCADE")
	// A dismissal lasts until a review leaves its doubt out.
	review, dismissed := d.Env.Review, false
	d.Env.Review = func(ctx context.Context, topic string, list []sdk.Doubt) error {
		dismissed = dismissed && len(list) > 0
		return review(ctx, topic, list)
	}
	d.Open()
	d.Write(loadtest.Changes(0, parents, "delete 1"))
	dismissed = true
	d.Write(loadtest.Changes(0, parents, "delete 2"))
	wantDoubt(t, d, "after another cascade", true)
	if dismissed {
		t.Error("the doubt is still dismissed")
	}
}
