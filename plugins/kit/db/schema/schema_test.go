package schema_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
	"github.com/xflow-etl/xflow/sdk"
)

func copyOf(name string, rows ...string) *sdk.Rows {
	run := loadtest.Changes(0, name+": id*", rows...)
	run.File = &sdk.File{ID: name, Name: name}
	run.First, run.Last = true, true
	return run
}

func TestEachTableThatHadRowsIsNamedOnce(t *testing.T) {
	for _, create := range []bool{false, true} {
		d := loadtest.New(t, apply.Settings{Create: create}, "CREATE TABLE fresh (id int PRIMARY KEY)",
			"CREATE TABLE seeded (id int PRIMARY KEY)", "INSERT INTO seeded VALUES (7)",
			"CREATE TABLE empty_there (id int PRIMARY KEY)", "INSERT INTO empty_there VALUES (7)")
		for range 2 {
			d.Write(copyOf("fresh", "1"), copyOf("seeded", "1"), copyOf("empty_there"))
			d.Open()
		}
		var named []string
		for _, m := range regexp.MustCompile(`keeps any that the source does not have.* table=(\w+)`).FindAllStringSubmatch(d.Log.String(), -1) {
			named = append(named, m[1])
		}
		if got := strings.Join(named, " "); got != "seeded empty_there" {
			t.Errorf("with create = %t, it names %q", create, got)
		}
	}
}

func TestTenancyIsReadOnceAndNotedAgainIfItIsLost(t *testing.T) {
	d := loadtest.New(t, apply.Settings{Table: "t"}, "CREATE TABLE t (id int PRIMARY KEY)")
	wantOwnership := func(want sdk.Ownership) {
		t.Helper()
		m, err := d.Sink.(sdk.Matcher).Match(t.Context(), loadtest.Changes(0, "a: id*", "1"))
		if err != nil || m.Ownership != want {
			t.Errorf("the rows are %q (%v), want %q", m.Ownership, err, want)
		}
	}
	d.Write(loadtest.Changes(0, "a: id*", "1"))
	d.Statements = nil
	d.Write(loadtest.Changes(0, "a: id*", "2"))
	if all := strings.Join(d.Statements, "\n"); strings.Contains(all, "xflow_names") || !strings.Contains(all, "xflow_positions") {
		t.Errorf("the second batch ran:\n%s", all)
	}
	wantOwnership(sdk.OwnershipOwn)
	d.SQL("DROP TABLE xflow_names_v1", "DELETE FROM t")
	d.Write(loadtest.Changes(0, "a: id*", "3"))
	wantOwnership(sdk.OwnershipOwn)
	d.Write(loadtest.Changes(0, "b: id*", "4"))
	wantOwnership(sdk.OwnershipShared)
}
