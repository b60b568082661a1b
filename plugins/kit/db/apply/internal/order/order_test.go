package order_test

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
)

func TestOrderIsFoundThatTheConstraintsAccept(t *testing.T) {
	const heading, rows = "t: id* rank ref", "SELECT * FROM t ORDER BY id"
	d := loadtest.New(t, apply.Settings{}, "CREATE TABLE t (id int PRIMARY KEY, rank int NOT NULL UNIQUE, ref int REFERENCES t (id))")
	for _, step := range []struct{ changes, want, aside string }{
		{"3,3,2; 2,2,1; 1,1,NULL; 9,9,8", "1,1, 2,2,1 3,3,2", "insert 9,9,8"},
		{"update 1,2,NULL; update 2,3,1; update 3,1,2", "1,2, 2,3,1 3,1,2", ""},
		{"delete 1,?,?; delete 2,?,?; delete 3,?,?", "", ""},
		{"4,4,5; 5,5,4", "4,4,5 5,5,4", ""},
		{"delete 4,?,?; delete 5,?,?", "", ""},
	} {
		d.Write(loadtest.Changes(0, heading, strings.Split(step.changes, "; ")...))
		d.Want(rows, step.want)
		d.WantAside(step.aside)
	}
}
