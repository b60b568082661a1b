package dbtest

import (
	"testing"
)

// A repair carries the version that the target has. Where that is the version of the target's own
// change, which the source has set aside, a retry there would undo the repair at one end only.
func TestRepairedRowFollowsItsOwnChange(t *testing.T) {
	for change, repair := range map[string]string{
		"INSERT INTO t VALUES (2, 'bad')": "delete 2,?",
		"UPDATE t SET v = 'bad'":          "1,a",
	} {
		pairs(t, func(t *testing.T, a, b peer) {
			a.sql("DROP TABLE t; CREATE TABLE gate (v varchar(9) PRIMARY KEY); INSERT INTO gate VALUES ('a');" +
				"CREATE TABLE t (id int PRIMARY KEY, v varchar(9), FOREIGN KEY (v) REFERENCES gate (v)); INSERT INTO t VALUES (1, 'a')")
			b.sql("CREATE TABLE gate (v varchar(9) PRIMARY KEY)")
			there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
			settle(there, back)
			b.then(change)
			must(t, back.send(back.read()))
			item := back.to.Aside[0]
			back.to.Aside = nil

			there.to.write(versioned(item.Row.Version.Clock, item.Row.Version.Node, repair))
			both(a, b, "1,a")
			a.sql("INSERT INTO gate VALUES ('bad')")
			retry := item.Rows.Like()
			retry.Retried = true
			retry.Append(item.Row)
			back.to.write(retry)
			settle(there, back)
			both(a, b, "1,a")
		})
	}
}
