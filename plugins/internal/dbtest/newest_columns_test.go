package dbtest

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestNodeThatLacksAColumnWipesItNowhere(t *testing.T) {
	for name, column := range map[string]string{"default": "n int NOT NULL DEFAULT 0", "null": "n int"} {
		t.Run(name, func(t *testing.T) {
			pairs(t, func(t *testing.T, a, b peer) {
				a.sql("INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a')")
				there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
				settle(there, back)
				a.sql("ALTER TABLE t ADD " + column)
				there.restart(nil)
				held := there.read()
				a.then("UPDATE t SET n = 50")
				held = append(held, there.read()...)
				wantError(t, there.send(held), `no column "n"`)

				b.then("UPDATE t SET v = 'first' WHERE id = 1; UPDATE t SET v = 'b' WHERE id = 1; UPDATE t SET id = 4 WHERE id = 2")
				back.sync()
				a.want(plainRows, "1,b,50 3,a,50 4,a,50")
				b.sql("ALTER TABLE t ADD " + column)
				back.restart(nil)
				back.sync()
				must(t, there.send(held))
				settle(there, back)
				both(a, b, "1,b,50 3,a,50 4,a,50")

				b.then("UPDATE t SET n = 60 WHERE id = 1")
				settle(there, back)
				both(a, b, "1,b,60 3,a,50 4,a,50")
			})
		})
	}
}

// Each node has a column of its own, which never travels.
func TestMergedRowsAreSentBackOnlyOnce(t *testing.T) {
	pairs(t, func(t *testing.T, a, b peer) {
		a.sql("ALTER TABLE t ADD own_a int; INSERT INTO t VALUES (1, 'a', 1)")
		b.sql("ALTER TABLE t ADD own_b int DEFAULT 2")
		there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
		round := func() (rows int) {
			for _, m := range []*mirror{there, back} {
				var runs []*sdk.Rows
				for _, run := range m.read() {
					rows += run.Len()
					runs = append(runs, firstColumns(run, 2))
				}
				must(t, m.send(runs))
			}
			return rows
		}
		round()
		b.then("UPDATE t SET v = 'b'")
		for range 2 {
			round()
		}
		if round() != 0 {
			t.Error("the traffic does not stop")
		}
		a.want(plainRows, "1,b,1")
		b.want(plainRows, "1,b,2")
	})
}

func firstColumns(run *sdk.Rows, n int) *sdk.Rows {
	cut := run.Like()
	cut.Table.Columns = cut.Table.Columns[:min(n, len(cut.Table.Columns))]
	for _, row := range run.All() {
		row.Values, row.Old = row.Values[:n], row.Old[:min(n, len(row.Old))]
		cut.Append(row)
	}
	return cut
}

func TestRetriedKeyChangeThatIsNewestIsWritten(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(plainTable)
		l := d.loader(settings{"conflict": "newest"}).write(versioned(10, "b", "1,old", "2,earlier"))
		retried := versioned(20, "a", "update 2,later was 1,old")
		retried.Table, retried.Retried = ofDatabase(plainHeading).Table, true
		l.write(retried).wantAside("")
		d.want(plainRows, "2,later")
	})
}
