package dbtest

import (
	"fmt"
	"testing"
)

func TestOrphansAreFoundBySetBesideATriggerThatStamps(t *testing.T) {
	each(t, func(_ *testing.T, d *database) {
		d.sql(`CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners VALUES (1);
			CREATE TABLE t (id int PRIMARY KEY, owner int, seen int, FOREIGN KEY (owner) REFERENCES owners (id));` + d.by(
			`CREATE TRIGGER g BEFORE INSERT ON t BEGIN SELECT RAISE(ABORT, 'negative') WHERE NEW.id < 0; END`,
			`CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.seen = 1; RETURN NEW; END';
				CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`,
			`CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.seen = 1`))
		d.loader(nil).write(records("t: id owner", numbered(100, func(i int) string { return fmt.Sprint(i, ",", 1+i%2) })...)).wantOrphans(50)
		d.want("SELECT count(*) FROM t", "50")
	})
}

// Such a trigger may set a reference without naming it.
func TestRowsThatATriggerRebuildsAreTried(t *testing.T) {
	d := open(t, pg)
	d.sql(`CREATE TABLE owners (id int PRIMARY KEY); INSERT INTO owners VALUES (1); CREATE TABLE t (id int PRIMARY KEY, owner int REFERENCES owners);
		CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN IF NEW.id > 1 THEN NEW := ROW(NEW.id, 1); END IF; RETURN NEW; END';
		CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`)
	d.loader(nil).write(records("t: id owner", numbered(40, func(i int) string { return fmt.Sprint(i, ",2") })...))
	d.want("SELECT count(*) FROM t", "39")
}
