package dbtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestRetryOfARowFromBeforeARenameHoldsNothing(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE t (id int PRIMARY KEY, renamed int)`)
		runs := []*sdk.Rows{records("t: id* former", "1,1"), records("gone: id* renamed", "2,2"), records("t: id* renamed", "3,3")}
		for _, run := range runs {
			run.Retried = true
		}
		l := d.loader(nil).write(runs...)
		d.want("SELECT * FROM t", "3,3")
		if len(l.Aside) != 2 {
			t.Fatalf("%d rows are set aside", len(l.Aside))
		}
		for i, cause := range []string{`no column "former"`, `table "gone" does not exist`} {
			// It keeps its key, so that a later change still supersedes it.
			if a := l.Aside[i]; !strings.Contains(a.Reason.Error(), cause) || !slices.Equal(a.Rows.Table.Key, []string{"id"}) {
				t.Errorf("key %v: %v", a.Rows.Table.Key, a.Reason)
			}
		}
	})
}
