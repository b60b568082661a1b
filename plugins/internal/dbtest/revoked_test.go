package dbtest

import (
	"errors"
	"strings"
	"testing"
)

// MySQL's catalogue shows nothing that an account may not read, so what is revoked looks as if it was dropped.
func TestATableWhoseGrantIsRevokedIsInDoubt(t *testing.T) {
	for name, s := range map[string]settings{
		"log":     {"mode": "log"},
		"cursor":  byTime,
		"pattern": merged(byTime, settings{"tables": []string{"?"}}),
		"listed":  {"mode": "log", "tables": []string{"t", "u"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t, my)
			d.stamped()
			d.sql("CREATE TABLE u LIKE t; CREATE TABLE w LIKE t")
			on := "SELECT ON " + d.name()
			f := d.account("REPLICATION SLAVE, REPLICATION CLIENT ON *.*", on+".t", on+".u", on+".w").feedWith(s)
			f.read()
			revoke := func() {
				must(t, mariaDBServer.Admin("REVOKE "+on+".u FROM "+d.name()+"@'127.0.0.1'"))
				f.edit(s)
				f.read()
			}
			d.sql("DROP TABLE w")
			revoke()
			f.wantDoubts("u")
			reason := f.doubtAbout("u")
			if strings.Contains(reason, "no longer exists") {
				t.Errorf("the reason is %s", reason)
			}
			d.sql("INSERT INTO u VALUES (1, 0, " + noon(0) + ")")
			obey(t, errors.New(reason))
			f.edit(s)
			if got := f.rows(); got != "1,0" || strings.Contains(f.doubtAbout("u"), "may no longer read") {
				t.Errorf("once it is granted, %q is sent and the doubts are %v", got, f.Doubts())
			}
			revoke()
			f.edit(merged(s, settings{"exclude": []string{"u"}}))
			f.read()
			if strings.Contains(f.doubtAbout("u"), "may no longer read") {
				t.Errorf("once it is excluded, the doubts are %v", f.Doubts())
			}
		})
	}
}

func TestAColumnWhoseGrantIsRevokedPutsACursorInDoubt(t *testing.T) {
	d := open(t, my)
	d.stamped()
	d.sql("ALTER TABLE t ADD note int; INSERT INTO t VALUES (1, 0, " + noon(0) + ", 5)")
	s := merged(byTime, d.asReader("id, v, at, note"))
	f := d.feedWith(s)
	f.read()
	f.wantDoubts("")
	must(t, mariaDBServer.Admin("REVOKE SELECT (note) ON "+d.name()+".t FROM reader_"+d.name()+"@'127.0.0.1'"))
	f.read()
	f.wantDoubts("t")
	reason := f.doubtAbout("t")
	f.edit(merged(s, settings{"exclude_columns": []string{"t.note"}}))
	f.read()
	f.wantDoubts("")
	obey(t, errors.New(reason))
	f.edit(s)
	f.read()
	f.wantDoubts("")
}

func TestPostgresNamesTheGrantThatAReadLacks(t *testing.T) {
	d := open(t, pg)
	d.stamped()
	d.sql(`ALTER TABLE t ADD "Note" int, ADD password text; CREATE TABLE closed (id int PRIMARY KEY); INSERT INTO t VALUES (1, 0, ` + noon(0) + ")")
	account := d.asReader("id, v, at")
	grant := func(err error, want string) {
		t.Helper()
		wantError(t, err, "permission denied", want)
		_, statement, _ := strings.Cut(err.Error(), "have its owner run ")
		d.sql(statement)
	}
	copier := d.reader(merged(account, settings{"tables": []string{"closed"}}))
	grant(copier.try(-1), "GRANT SELECT ON")
	copier.read()

	f := d.feedWith(merged(byTime, account, settings{"tables": []string{"t"}, "exclude_columns": []string{"t.password"}}))
	grant(f.try(-1), `GRANT SELECT ("Note") ON`)
	f.after("SELECT 1", "1,0")
	d.sql("REVOKE SELECT (v) ON t FROM reader_" + d.sql("SELECT current_database()"))
	grant(f.try(-1), "name v in exclude_columns")
	f.after("UPDATE t SET v = 1", "1,1")
}
