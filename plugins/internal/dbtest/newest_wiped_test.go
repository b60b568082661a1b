package dbtest

import "testing"

func TestValueThatLosesToANewColumnsDefaultIsInDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		written string
		// surveyed lets the extract see the column before the load does.
		surveyed bool
		doubts   []string
	}{
		"extract first": {"1", true, []string{`t: changes that waited here while column "n"`}},
		"load first":    {"1", false, []string{`t: changes that waited here while column "n"`}},
		"another row":   {"2", true, nil},
	} {
		t.Run(name, func(t *testing.T) {
			pairs(t, func(t *testing.T, a, b peer) {
				const add = "ALTER TABLE t ADD n int DEFAULT 0"
				a.sql("INSERT INTO t VALUES (1, 'a'), (2, 'a')")
				there, back := a.link("p", b, "newest"), b.link("p", a, "newest")
				settle(there, back)
				a.sql(add + "; UPDATE t SET n = 50 WHERE id = " + c.written)
				there.restart(nil)
				held := there.read()
				b.then("UPDATE t SET v = 'b' WHERE id = 1; " + add)
				if c.surveyed {
					back.restart(nil)
					back.sync()
				}
				must(t, there.send(held))
				there.to.wantDoubts(c.doubts...)
			})
		})
	}
}
