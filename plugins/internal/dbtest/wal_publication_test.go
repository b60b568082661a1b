package dbtest

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestWALIdentitiesReturnWithTheLastBlock(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql(`CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int NOT NULL); CREATE UNIQUE INDEX "it's" ON b (id); ALTER TABLE b REPLICA IDENTITY USING INDEX "it's";
		CREATE TABLE c (id int PRIMARY KEY); ALTER TABLE c REPLICA IDENTITY FULL; CREATE TABLE "d""'\" (id int PRIMARY KEY); ALTER TABLE "d""'\" REPLICA IDENTITY NOTHING`)
	first, second := d.walFeed(nil), d.walFeed(nil, func(e *sdk.Env) { e.Pipeline = "second" })
	first.read()
	second.read()
	d.want("SELECT count(*)"+walSlots, "2")
	first.detachWAL()
	d.wantIdentities(`a,f b,f c,f d"'\,f`)
	second.restartWAL(settings{"tables": []string{"b", "c", `d"'\`}})
	second.read()
	d.wantIdentities(`a,d b,f c,f d"'\,f`)

	// The node's state is not needed.
	d.walFeed(nil, func(e *sdk.Env) { e.Pipeline = "second" }).detachWAL()
	d.wantIdentities(`a,d b,i c,f d"'\,n`)
	d.want(walPublications+" UNION ALL SELECT slot_name"+walSlots, "")
}

func TestWALNeverFailsAnUpdate(t *testing.T) {
	t.Parallel()
	const writes = "UPDATE t SET v = v + 1; DELETE FROM t WHERE id = 0"
	for _, c := range []struct {
		name, before, after string
		since               int
		keep                bool
		identity, doubt     string
	}{
		{name: "key dropped", after: "ALTER TABLE t DROP CONSTRAINT t_pkey", identity: "d", doubt: "no primary key"},
		{name: "no key", before: "ALTER TABLE t DROP CONSTRAINT t_pkey", identity: "d", doubt: "no primary key"},
		{name: "unlogged", before: "ALTER TABLE t SET UNLOGGED", identity: "d", doubt: "ALTER TABLE public.t SET LOGGED"},
		{name: "kept", keep: true, identity: "d"},
		{name: "kept nothing", keep: true, before: "ALTER TABLE t REPLICA IDENTITY NOTHING", identity: "n", doubt: "REPLICA IDENTITY DEFAULT"},
		{name: "kept unique", keep: true, before: "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD UNIQUE (id)", identity: "d", doubt: "USING INDEX t_id_key"},
		{name: "kept deferrable", keep: true, before: "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id) DEFERRABLE", identity: "d", doubt: "IDENTITY FULL"},
		{name: "published since", before: "ALTER TABLE t REPLICA IDENTITY NOTHING", after: "CREATE PUBLICATION theirs FOR TABLE t; ALTER TABLE t DROP CONSTRAINT t_pkey", identity: "f", doubt: "no primary key"},
		{name: "column list", since: 15, before: "CREATE PUBLICATION theirs FOR TABLE t (id)", identity: "d"},
		{name: "generated", since: 18, before: "ALTER TABLE t ADD g int GENERATED ALWAYS AS (v) STORED; CREATE PUBLICATION theirs FOR TABLE t", identity: "d"},
		{name: "virtual", since: 18, before: "ALTER TABLE t ADD g int GENERATED ALWAYS AS (v) VIRTUAL", identity: "d"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d := open(t, pg)
			if d.before(c.since) {
				// Such a server has no such obstacle.
				c.before, c.identity = "", "f"
			}
			d.sql("CREATE TABLE other (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0); " + c.before)
			options := settings{"replica_identity": map[bool]string{true: "keep", false: "full"}[c.keep]}
			f := d.walFeed(options)
			f.read()
			d.sql(writes + "; " + c.after)
			d.sql(writes)
			f.restartWAL(options)
			ops := f.ops()
			d.sql(writes)
			d.want("SELECT relreplident FROM pg_class WHERE relname = 't'", c.identity)
			if got := f.doubtAbout("t"); !strings.Contains(got, c.doubt) || (got == "") != (c.doubt == "") {
				t.Errorf("the doubt is %q, and should have %q", got, c.doubt)
			}
			if c.doubt == "" && !strings.Contains(ops, "update t 1,2") {
				t.Errorf("it captured %s", ops)
			}
		})
	}
}

func TestWALDoubtsWhatItCannotPublish(t *testing.T) {
	t.Parallel()
	d := open(t, pg)
	d.sql(plainTable + `; CREATE TABLE hidden (id int PRIMARY KEY); ALTER TABLE hidden ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
		CREATE MATERIALIZED VIEW summary AS SELECT id FROM t`)
	d.asSuperuser().sql("CREATE TABLE theirs (id int PRIMARY KEY); GRANT SELECT ON theirs TO PUBLIC")
	f := d.walFeed(settings{"tables": []string{"t", "hidden", "summary", "theirs"}})
	f.read()
	for table, want := range map[string]string{"hidden": "BYPASSRLS", "summary": "not captured", "theirs": "GRANT postgres TO xflow"} {
		if got := f.doubtAbout(table); !strings.Contains(got, want) {
			t.Errorf("the doubt about %s is %q, and lacks %q", table, got, want)
		}
	}
	d.sql("INSERT INTO t VALUES (1, 'a')")
	f.want("insert t 1,a")
}

func TestWALHealsAfterItsObjectsAreEdited(t *testing.T) {
	t.Parallel()
	const write = "; INSERT INTO t VALUES (1, 'a'); "
	for edit, cause := range map[string]string{
		"ALTER PUBLICATION @ RENAME TO aside" + write + "ALTER PUBLICATION aside RENAME TO @":                                             "all along",
		"ALTER PUBLICATION @ DROP TABLE t" + write + "ALTER PUBLICATION @ ADD TABLE t":                                                    "all along",
		"ALTER PUBLICATION @ SET (publish = 'delete')" + write:                                                                            "all along",
		"SELECT pg_drop_replication_slot(slot_name)" + walSlots + write:                                                                   "slot is gone",
		"SELECT 1" + write + "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn())" + walSlots:                             "moved on",
		"SELECT pg_drop_replication_slot(slot_name)" + walSlots + write + "SELECT pg_create_logical_replication_slot('SLOT', 'pgoutput')": "made again",
	} {
		d := open(t, pg)
		d.sql(plainTable)
		f := d.walFeed(nil)
		f.read()
		f.restartWAL(nil)
		d.await("SELECT NOT active" + walSlots)
		names := strings.NewReplacer("@", d.sql(walPublications), "SLOT", d.sql("SELECT slot_name"+walSlots))
		for statement := range strings.SplitSeq(names.Replace(edit), "; ") {
			d.sql(statement + "; SELECT 1")
		}
		f.read()
		f.wantHealing(cause)
		d.sql("INSERT INTO t VALUES (2, 'b')")
		f.want("insert t 2,b")
		f.detachWAL()
	}
}

// What a transaction wrote before its table was published is in neither the copy nor the log.
func TestWALPublishesNoTableThatIsBeingWritten(t *testing.T) {
	d := open(t, pg)
	d.sql(plainTable + "; CREATE TABLE u (id int PRIMARY KEY)")
	f := d.walFeed(settings{"tables": []string{"t"}, "replica_identity": "keep"})
	f.read()
	slow := d.another()
	slow.sql("BEGIN; INSERT INTO u VALUES (1)")
	f.restartWAL(settings{"replica_identity": "keep"})
	wantError(t, f.try(-1), "public.u", "a long transaction is using the table")
	slow.sql("COMMIT")
	f.want("insert u 1")
}
