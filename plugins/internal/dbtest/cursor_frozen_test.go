package dbtest

import (
	"encoding/json"
	"os"
	"testing"
	"time"
)

const frozenCursor = "../../../testdata/v2/cursor"

func TestFrozenCursorStateGoesOn(t *testing.T) {
	d := open(t, lite)
	d.stamped()
	d.sql("CREATE TABLE n (id int PRIMARY KEY, v int, secret text); INSERT INTO n VALUES " + series(9, ",", "(#, 0, 'hush')"))
	d.sql("INSERT INTO t VALUES (1, 0, " + noon(-60) + "), (2, 0, " + noon(0) + "), (3, 0, NULL)")
	f := d.feedWith(merged(byTime, settings{"cursors": settings{"n": "id"}, "exclude_columns": []string{"*.secret*"}, "every": time.Hour}))
	state, err := os.ReadFile(frozenCursor + "/state.json")
	must(t, err)
	must(t, json.Unmarshal(state, &f.State))
	must(t, os.CopyFS(f.Env.DataDir, os.DirFS(frozenCursor+"/data")))

	d.sql("ALTER TABLE n RENAME secret TO other; ALTER TABLE n ADD secret2 text")
	wantError(t, f.try(-1), "under a new name")
	d.sql("ALTER TABLE n DROP secret2; ALTER TABLE n RENAME other TO secret")
	f.after("UPDATE t SET v = 1 WHERE id = 2; INSERT INTO n VALUES (10, 0, '')", "10,0 2,1")
	f.after("UPDATE t SET v = 0, at = "+noon(-60)+" WHERE id = 2", "1,0 2,0 3,0")
}
