package dbtest

import (
	"fmt"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// disorderly has statements whose AFTER triggers fire in another order than their changes.
var disorderly = []string{
	"WITH n AS (INSERT INTO t VALUES (5, 'new') RETURNING id) SELECT put(id, 'priced') FROM n",
	"WITH n AS (UPDATE t SET v = 'claimed' WHERE id <= 2 RETURNING id) SELECT put(id, 'settled') FROM n",
	"WITH n AS (UPDATE t SET v = 'away' WHERE id = 1 RETURNING id) SELECT put(id, 'settled') FROM n",
	"WITH gone AS (DELETE FROM t WHERE id <= 2 RETURNING *) INSERT INTO t SELECT * FROM gone",
	"WITH n AS (INSERT INTO t VALUES (6, 'brief') RETURNING id) SELECT erase(id) FROM n",
	"WITH n AS (UPDATE t SET id = 17 WHERE id = 3 RETURNING id) SELECT erase(id) FROM n",
	"WITH n AS (UPDATE t SET id = 18 WHERE id = 4 RETURNING id) SELECT put(4, 'heir') FROM n",
}

const disorderlyFunctions = `; INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
	CREATE FUNCTION put(int, text) RETURNS void LANGUAGE sql AS 'INSERT INTO t VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET v = $2';
	CREATE FUNCTION erase(int) RETURNS void LANGUAGE sql AS 'DELETE FROM t WHERE id = $1'`

func TestEntriesOutOfOrder(t *testing.T) {
	const partitioned = " PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF t DEFAULT"
	for _, c := range []struct {
		name, layout string
		rows         int
		restarts     bool
	}{
		{"one batch", "", 1000, false},
		{"partitions", partitioned, 1000, false},
		{"a batch for each entry", "", 1, false},
		{"a process for each entry", "", 1, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := open(t, pg)
			d.sql(plainTable + c.layout + disorderlyFunctions)
			m := (&mirror{d.feed(func(e *sdk.Env) { e.Batch.Rows = c.rows }), open(t, lite).loader(settings{"create": true})}).sync()
			for _, statement := range disorderly {
				d.sql(statement)
				m.runs = nil
				for c.restarts && m.try(1) != nil {
					must(t, m.source.(interface{ Close() error }).Close())
					m.restart(nil)
				}
				must(t, m.send(m.runs))
				m.same(plainRows, d.sql(plainRows))
			}
			m.wantDoubts("")
		})
	}
}

func TestEntriesOutOfOrderBothWays(t *testing.T) {
	a, b := peer{open(t, pg), "a"}, peer{open(t, lite), "b"}
	a.sql(plainTable + disorderlyFunctions)
	b.sql(plainTable)
	there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
	settle(there, back)
	for _, statement := range disorderly {
		a.sql(statement)
		want := a.sql(plainRows)
		settle(there, back)
		a.want(plainRows, want)
		b.want(plainRows, want)
	}
}

func TestTriggerUndoesWhatItsStatementDid(t *testing.T) {
	for kind, script := range map[string]string{
		lite: "CREATE TRIGGER undo AFTER UPDATE ON t BEGIN DELETE FROM t WHERE id = NEW.id; END",
		pg: `CREATE FUNCTION undo() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM t WHERE id = NEW.id; RETURN NULL; END';
			CREATE TRIGGER undo AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION undo()`,
	} {
		d := open(t, kind)
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		m := d.mirror(open(t, lite), settings{"create": true})
		d.sql(script)
		m.sync()
		d.sql("UPDATE t SET id = 3 WHERE id = 1")
		m.same(plainRows, "2,b")
	}
}

func TestTriggerRefillsATruncatedTable(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable + `; CREATE FUNCTION refill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO t VALUES (9, ''z''); RETURN NULL; END';
		CREATE TRIGGER refill AFTER TRUNCATE ON t EXECUTE FUNCTION refill(); INSERT INTO t VALUES (1, 'a')`)
	m := d.mirror(open(t, lite), settings{"create": true})
	d.sql("TRUNCATE t")
	m.same(plainRows, "9,z")
	m.wantDoubts("")
}

func TestTransactionStaysWholeInABacklog(t *testing.T) {
	for _, commits := range []string{"COMMIT;", ""} {
		d := open(t, pg)
		d.sql(plainTable + "; CREATE TABLE other (id int PRIMARY KEY)")
		f := d.feed(func(e *sdk.Env) { e.Batch.Rows = 500 })
		f.read()
		d.sql("BEGIN; INSERT INTO t VALUES (1, 'debit')")
		// In between come many small transactions, or one that outgrows a batch.
		d.another().sql(fmt.Sprintf("DO 'BEGIN FOR i IN 1..2600 LOOP INSERT INTO other VALUES (i); %s END LOOP; END'", commits))
		d.sql("INSERT INTO t VALUES (2, 'credit'); COMMIT")
		counts := map[string][]int{}
		for _, run := range f.read() {
			counts[run.Table.Name] = append(counts[run.Table.Name], run.Len())
		}
		if got := fmt.Sprint(counts); got != "map[other:[500 500 500 500 500 100] t:[2]]" {
			t.Errorf("the runs have these lengths: %s", got)
		}
	}
}
