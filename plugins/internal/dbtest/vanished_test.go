package dbtest

import (
	"strings"
	"testing"
)

func TestTableThatMayBeAnotherRenamedIsInDoubt(t *testing.T) {
	const like = "CREATE TABLE u (id int PRIMARY KEY, v varchar(20), w int)"
	for _, c := range []struct{ name, steps, doubts, log string }{
		{"rebuilt", like + "; DROP TABLE t", "u", "under a new name"},
		{"name taken", "ALTER TABLE t RENAME TO u; CREATE TABLE t (code int, CONSTRAINT k PRIMARY KEY (code))", "t u", "under a new name"},
		{"rebuilt later", "DROP TABLE t | " + like, "", "is like one"},
		{"unlike", "DROP TABLE t; CREATE TABLE u (id int PRIMARY KEY, w int)", "", ""},
		{"beside it", like, "", ""},
		{"beside a rename", like + "; ALTER TABLE t RENAME TO a", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			each(t, func(_ *testing.T, d *database) {
				d.sql(plainTable + "; CREATE TABLE other (n int PRIMARY KEY); INSERT INTO t VALUES (1, 'a')")
				f := d.feed()
				f.read()
				for step := range strings.SplitSeq(c.steps, " | ") {
					d.sql(step)
					f.restart(nil)
					f.read()
				}
				f.wantDoubts(c.doubts)
				f.wantLog(c.log)
			})
		})
	}
}
