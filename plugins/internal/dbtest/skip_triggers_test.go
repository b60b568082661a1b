package dbtest

import (
	"net/url"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// privileged returns d as an account that may skip triggers reaches it.
func (d *database) privileged() *database {
	other := *d
	if d.kind == pg {
		address, err := url.Parse(d.address)
		must(d.t, err)
		admin, err := url.Parse(postgresServer.AdminURL())
		must(d.t, err)
		address.User = admin.User
		other.address = address.String()
	}
	return &other
}

func TestSkippedTriggersLeaveCaptureOn(t *testing.T) {
	for _, kind := range []string{lite, pg} {
		d := open(t, kind)
		d.sql(plainTable + "; CREATE TABLE fired (id int); CREATE TABLE c (id int PRIMARY KEY, t int REFERENCES t ON DELETE CASCADE)")
		d.onRow("note", "AFTER INSERT ON t", "INSERT INTO fired VALUES (new.id)")
		l := d.privileged().loader(settings{"triggers": "skip"}).write(ofDatabase("t: id* v", "1,a"), ofDatabase("c: id* t", "7,1"))

		// The next pipeline of a chain starts while the load's session is open.
		onward := d.feed(func(e *sdk.Env) { e.Pipeline = "onward" })
		onward.restart(settings{"tables": []string{"t"}})
		onward.want("insert t 1,a")
		for _, id := range []string{"2", "3"} {
			l.write(ofDatabase("t: id* v", id+",b"))
			onward.want("insert t " + id + ",b")
		}
		l.write(ofDatabase("t: id* v", "delete 1,a"), ofDatabase("c: id* t", "delete 7,1", "8,99"))
		l.wantAside(d.by("8:+", "", ""))
		l.wantDoubts()
		d.want("SELECT id FROM c", d.by("", "8", ""))

		d.sql("INSERT INTO t VALUES (4, 'own')")
		d.want("SELECT id FROM fired", "4")
		onward.read()
		if doubts := onward.tablesInDoubt(); doubts != "" {
			t.Errorf("%s: the chain doubts %s", kind, doubts)
		}
	}
}

func TestTwoWaySkipsTriggers(t *testing.T) {
	a, b := peer{open(t, lite), "a"}, peer{open(t, pg), "b"}
	for _, p := range []peer{a, b} {
		p.sql(plainTable + "; CREATE TABLE fired (id int)")
		p.onRow("note", "AFTER INSERT ON t", "INSERT INTO fired VALUES (new.id)")
	}
	link := func(from, to peer) *mirror {
		m := from.link("p", to, "newest")
		m.restart(settings{"tables": []string{"t"}})
		var err error
		m.to.sink, err = sdktest.Open[sdk.Sink](m.to.Host, to.load, to.privileged().settings(settings{"conflict": "newest", "triggers": "skip"}))
		must(t, err)
		m.read()
		return m
	}
	there, back := link(a, b), link(b, a)
	a.sql("INSERT INTO t VALUES (1, 'a')")
	b.sql("INSERT INTO t VALUES (2, 'b')")
	settle(there, back)
	both(a, b, "1,a 2,b")
	a.want("SELECT id FROM fired", "1")
	b.want("SELECT id FROM fired", "2")
}

func TestSkippingTriggersIsRefused(t *testing.T) {
	skip := settings{"triggers": "skip", "create": true}
	d := open(t, pg)
	wantError(t, d.loader(skip).try(records("t: id*", "1")), "may not set session_replication_role")
	d.want("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'", "0")

	d = open(t, my)
	_, err := sdktest.Open[sdk.Sink](sdktest.NewHost(t), d.load, d.settings(skip))
	wantError(t, err, "no way to switch triggers off", "@xflow_trail IS NULL")
	// What the refusal advises works.
	d.sql(plainTable + "; CREATE TABLE fired (id int)")
	d.onRow("note", "AFTER INSERT ON t", "IF @xflow_trail IS NULL THEN INSERT INTO fired VALUES (new.id); END IF")
	d.loader(nil).write(records("t: id* v", "1,a"))
	d.sql("INSERT INTO t VALUES (2, 'own')")
	d.want("SELECT id FROM fired", "2")
}

func TestGuardedTriggerIsNotWarnedOf(t *testing.T) {
	d := open(t, my)
	d.sql(plainTable + "; CREATE TABLE whole (id int PRIMARY KEY); CREATE TABLE part (id int PRIMARY KEY)")
	d.onRow("guarded", "AFTER INSERT ON t", "IF @xflow_trail IS NULL THEN INSERT INTO whole VALUES (new.id); END IF")
	d.onRow("half", "AFTER INSERT ON t", "IF @xflow_trail IS NULL THEN DO 1; END IF; INSERT INTO part VALUES (new.id)")
	l, log := d.loggingLoader(nil)
	l.write(ofDatabase("t: id* v", "1,a"), ofDatabase("whole: id*", "2"), ofDatabase("part: id*", "2"))
	d.want("SELECT id FROM whole", "2")
	if strings.Count(log.String(), "writes=") != 1 || !strings.Contains(log.String(), "trigger=half writes=part") {
		t.Errorf("the log should warn only of the trigger that still writes:\n%s", log)
	}
}
