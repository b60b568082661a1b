package write_test

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/internal/loadtest"
)

func TestChangeFiresOnlyItsOwnTrigger(t *testing.T) {
	d := loadtest.New(t, apply.Settings{}, "CREATE TABLE t (id int PRIMARY KEY, v text)", "CREATE TABLE fired (event text)",
		"CREATE TRIGGER i BEFORE INSERT ON t BEGIN INSERT INTO fired VALUES ('insert'); END",
		"CREATE TRIGGER u BEFORE UPDATE ON t BEGIN INSERT INTO fired VALUES ('update'); END")
	d.Write(loadtest.Changes(0, "t: id* v", "1,a", "1,b", "1,b", "update 2,b was 1,b"))
	d.Want("SELECT event FROM fired", "insert update update")
	d.Want("SELECT * FROM t", "2,b")
}

func TestChangeThatIsCancelledOrAlteredIsReported(t *testing.T) {
	d := loadtest.New(t, apply.Settings{}, "CREATE TABLE t (id int PRIMARY KEY, v text)",
		"CREATE TRIGGER skip BEFORE INSERT ON t WHEN new.v = 'skip' BEGIN SELECT RAISE(IGNORE); END",
		"CREATE TRIGGER shout AFTER INSERT ON t BEGIN UPDATE t SET v = upper(v) WHERE id = new.id; END")
	d.Write(loadtest.Changes(0, "t: id* v", "1,skip", "2,a"))
	d.WantAside("insert 1,skip")
	if doubts := d.Doubts(); len(doubts) != 1 || !strings.Contains(doubts[0].Reason, `column "v"`) {
		t.Errorf("the doubts are %v", doubts)
	}
}
