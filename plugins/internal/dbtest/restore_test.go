package dbtest

import (
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestNodeGoesBackToABackup(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; CREATE TABLE u (id int PRIMARY KEY)")
		m := d.mirror(open(t, lite), settings{"create": true})
		d.sql("INSERT INTO u VALUES (1)")
		m.sync()
		// The node takes a batch, and the backup has neither it nor its checkpoint.
		d.sql("INSERT INTO t VALUES (1, 'lost'); DELETE FROM u")
		must(t, m.source.Read(t.Context(), func(_ *sdk.Batch, c sdk.Checkpoint) error {
			return m.source.(sdk.Acker).Ack(t.Context(), c.Ack)
		}))
		m.restart(nil)
		m.same(plainRows, "1,lost")
		m.wantLog("state has gone back")
		m.wantDoubts("u")
		m.restart(nil)
		m.want("")
	})
}

func TestSourceGoesBackToABackup(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'old')")
		m := d.mirror(open(t, lite), settings{"create": true})
		d.sql("CREATE TABLE xflow_backup AS SELECT * FROM xflow_captures_v1")
		d.sql("UPDATE t SET v = 'new'")
		m.sync()
		buffer := "xflow_buffer_v1_" + d.sql("SELECT substr(record, "+d.by("instr(record, 'v1_')", "strpos(record, 'v1_')", "instr(record, 'v1_')")+" + 3, 12) FROM xflow_backup LIMIT 1")
		d.sql("UPDATE t SET v = 'old'; DELETE FROM " + buffer + "; DELETE FROM xflow_captures_v1; INSERT INTO xflow_captures_v1 SELECT * FROM xflow_backup")
		m.same(plainRows, "1,old")
		m.wantDoubts("t")
	})
}

func TestRecordsWithoutMarksAreAdopted(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(plainTable + "; INSERT INTO t VALUES (1, 'a')")
		f := d.feed()
		f.read()
		d.sql("DELETE FROM xflow_captures_v1 WHERE record LIKE '%handover%'; UPDATE xflow_captures_v1 SET record = replace(record, '\"marks\"', '\"unknown\"')")
		d.sql("UPDATE t SET v = 'b'")
		f.restart(nil)
		f.want("update t 1,b was 1,a")
		f.wantDoubts("")
	})
}
