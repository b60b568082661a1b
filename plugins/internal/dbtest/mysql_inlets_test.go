package dbtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

var perTable = settings{"buffer_per_table": true}

func (d *database) bufferNames() []string {
	return strings.Fields(d.sql("SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_name LIKE 'xflow_buffer%' ORDER BY 1"))
}

func TestMySQLBuffersPerTable(t *testing.T) {
	d := open(t, my)
	d.sql(`CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY);
		CREATE TABLE c (id int PRIMARY KEY, a int, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE)`)
	f, other := d.feed(), d.another()
	f.read()

	// Changes wait while the setting comes.
	d.sql("INSERT INTO a VALUES (1)")
	f.restart(perTable)
	f.want("insert a 1")

	// A locked table delays no other, and an open transaction only itself.
	other.sql("LOCK TABLES a WRITE")
	d.sql("SET lock_wait_timeout = 1; INSERT INTO b VALUES (1)")
	other.sql("UNLOCK TABLES; BEGIN; INSERT INTO b VALUES (2)")
	d.sql("SET lock_wait_timeout = DEFAULT; INSERT INTO b VALUES (3)")
	f.want("insert b 1; insert b 3")
	other.sql("COMMIT")
	f.want("insert b 2")

	// Order holds across tables and cascades, in a backlog of several moves.
	const rounds = 320
	d.sql("BEGIN; " + series(rounds, "; ", "INSERT INTO a VALUES (1#); INSERT INTO c VALUES (#, 1#); DELETE FROM a WHERE id = 1#") + "; COMMIT")
	f.want(series(rounds, "; ", "insert a 1#; insert c #,1#; delete c #,?; delete a 1#"))
	d.sql("INSERT INTO b VALUES " + series(2000, ",", "(10#)") + "; DELETE FROM a")
	f.want(series(2000, "; ", "insert b 10#") + "; delete a 1")

	// Changes wait while it goes.
	d.sql("INSERT INTO a VALUES (2); INSERT INTO c VALUES (1, 2)")
	wantError(t, f.source.(sdk.Detacher).Detach(t.Context(), false), "have not been sent")
	d.sql("INSERT INTO b VALUES (4)")
	f.restart(nil)
	f.want("insert a 2; insert c 1,2; insert b 4")
	f.wantDoubts("")
	if names := d.bufferNames(); len(names) != 1 {
		t.Errorf("the buffers are %v", names)
	}
}

func TestMySQLTableWhoseOwnBufferIsDroppedIsInDoubt(t *testing.T) {
	d := open(t, my)
	d.sql(plainTable)
	f := d.feed()
	f.restart(perTable)
	f.read()
	d.sql("INSERT INTO t VALUES (1, 'a'); DROP TABLE " + d.bufferNames()[1])
	f.want("insert t 1,a")
	f.wantDoubts("t")
	d.sql("DELETE FROM t")
	f.want("delete t 1,a")
	must(t, f.source.(sdk.Detacher).Detach(t.Context(), false))
	if left := d.leftovers(); left != "" {
		t.Errorf("detach left %s", left)
	}

	f.Env.Versioned = true
	_, err := sdktest.Open[sdk.Source](f.Host, d.extract, d.settings(perTable))
	wantError(t, err, "buffer_per_table", "newest")
}

func TestMySQLSetUpNamesTheGrantOfProcess(t *testing.T) {
	d := open(t, my)
	d.sql(plainTable + "; CREATE TABLE u (id int PRIMARY KEY)")
	user, host, _ := strings.Cut(d.sql("SELECT current_user()"), "@")
	grant := fmt.Sprintf("GRANT PROCESS ON *.* TO `%s`@`%s`", user, host)
	f := d.feed()
	f.read()
	f.restart(nil)
	f.read()
	if n := strings.Count(f.log.String(), grant); n != 1 {
		t.Errorf("the log has the grant %d times:\n%s", n, &f.log)
	}

	f = d.asAdmin().feed(func(e *sdk.Env) { e.Pipeline = "other" })
	f.read()
	if strings.Contains(f.log.String(), "PROCESS") {
		t.Errorf("an account that has it is warned:\n%s", &f.log)
	}
}
