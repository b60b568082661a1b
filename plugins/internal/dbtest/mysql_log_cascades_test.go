package dbtest

import (
	"errors"
	"strings"
	"testing"
)

// The table abroad.land is in another database, and city is not captured.
const familyTables = `CREATE DATABASE abroad; CREATE TABLE abroad.land (id int PRIMARY KEY, note int);
	CREATE TABLE city (id int PRIMARY KEY, land int, FOREIGN KEY (land) REFERENCES abroad.land (id) ON DELETE CASCADE);
	CREATE TABLE shop (id int PRIMARY KEY, code varchar(9) UNIQUE, city int, note int, FOREIGN KEY (city) REFERENCES city (id) ON DELETE SET NULL ON UPDATE CASCADE);
	CREATE TABLE sign (id int PRIMARY KEY, code varchar(9), FOREIGN KEY (code) REFERENCES shop (code) ON DELETE SET NULL ON UPDATE CASCADE);
	CREATE TABLE door (shop int PRIMARY KEY, FOREIGN KEY (shop) REFERENCES shop (id) ON DELETE CASCADE);
	CREATE TABLE stock (shop int, item int, PRIMARY KEY (shop, item), FOREIGN KEY (shop) REFERENCES shop (id) ON UPDATE CASCADE);
	CREATE TABLE sale (id int PRIMARY KEY); CREATE TABLE line (id int PRIMARY KEY, sale int, FOREIGN KEY (sale) REFERENCES sale (id) ON DELETE CASCADE);
	CREATE TABLE tax (id int PRIMARY KEY, line int, FOREIGN KEY (line) REFERENCES line (id) ON DELETE SET NULL);
	INSERT INTO abroad.land VALUES (1, 0); INSERT INTO city VALUES (1, 1), (2, 1); INSERT INTO shop VALUES (1, 'a', 1, 0), (2, 'b', 2, 0), (3, 'c', 2, 0);
	INSERT INTO sign VALUES (1, 'a'), (2, 'A'), (3, 'b'); INSERT INTO door VALUES (1), (2); INSERT INTO stock VALUES (3, 1);
	INSERT INTO sale VALUES (1); INSERT INTO line VALUES (1, 1); INSERT INTO tax VALUES (1, 1)`

const capturedFamily = "shop sign door stock sale line tax"

// familyFeed follows the family with an account that may only read, from which information_schema hides the rules.
func familyFeed(t *testing.T, abroadGrant string) (f *feed, admin *database, abroad *strings.Replacer) {
	d := open(t, my)
	admin = d.admin()
	abroad = strings.NewReplacer("abroad", d.name()+"_abroad")
	admin.sql(abroad.Replace(familyTables))
	reader := d.account("REPLICATION SLAVE, REPLICATION CLIENT ON *.*", "SELECT ON "+d.name()+".*", abroad.Replace(abroadGrant))
	f = reader.feed()
	f.switchTo("log", settings{"tables": strings.Fields(capturedFamily)})
	return f, admin, abroad
}

func TestBinlogFindsTheChildrenOfACascade(t *testing.T) {
	f, admin, abroad := familyFeed(t, "REFERENCES ON abroad.land")
	m := (&mirror{f, open(t, lite).loader(settings{"create": true})}).sync()
	m.db = admin
	m.follows(capturedFamily,
		abroad.Replace("UPDATE shop SET note = 1; UPDATE abroad.land SET note = 1"),
		"UPDATE city SET id = 5 WHERE id = 1; UPDATE city SET id = 6 WHERE id = 5",
		"UPDATE shop SET code = 'A' WHERE id = 1",
		"UPDATE shop SET code = concat(code, 'x'); UPDATE sign SET id = 4 WHERE id = 1",
		"DELETE FROM city WHERE id = 6",
		"DELETE FROM shop WHERE id = 2",
		"SET binlog_row_image = MINIMAL; UPDATE shop SET note = 2; UPDATE shop SET code = 'z' WHERE id = 1; SET binlog_row_image = FULL",
		"SET foreign_key_checks = 0; DELETE FROM sale; UPDATE shop SET id = 9 WHERE id = 3; SET foreign_key_checks = 1")
}

func TestBinlogHealsTheChildrenThatItCannotFind(t *testing.T) {
	for statement, heals := range map[string]string{
		"DELETE FROM sale":                    "line tax",
		"UPDATE shop SET id = 9 WHERE id = 3": "stock",
		"DELETE FROM abroad.land":             "shop",
		"RENAME TABLE city TO town; UPDATE town SET id = 9 WHERE id = 1; RENAME TABLE town TO city": "door shop sign stock",
		"ALTER TABLE door DROP FOREIGN KEY door_ibfk_1":                                             "door",
		"ALTER TABLE sale ADD FOREIGN KEY (id) REFERENCES abroad.land (id) ON UPDATE CASCADE; SET foreign_key_checks = 0; " +
			"DELETE FROM city; SET foreign_key_checks = 1; DELETE FROM line; UPDATE abroad.land SET id = 2": "sale",
	} {
		f, admin, abroad := familyFeed(t, "REFERENCES ON abroad.land")
		f.read()
		admin.sql(abroad.Replace(statement))
		f.read()
		if got := f.heals(); got != heals {
			t.Errorf("after %s it heals %q; want %q\n%v", statement, got, heals, f.Doubts())
		}
	}
}

func TestBinlogDoubtsACascadeFromATableThatItCannotSee(t *testing.T) {
	f, _, abroad := familyFeed(t, "USAGE ON *.*")
	f.wantCause("", abroad.Replace("GRANT REFERENCES ON `abroad`.`land`"))
}

func TestBinlogFollowsATableWithColumnGrants(t *testing.T) {
	d := open(t, my)
	d.sql(`CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1);
		CREATE TABLE t (id int PRIMARY KEY, password text, p int, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)`)
	reader := d.account("REPLICATION SLAVE, REPLICATION CLIENT ON *.*", "SELECT ON "+d.name()+".p", "SELECT (id, p) ON "+d.name()+".t")
	f := reader.begun(settings{"tables": []string{"t"}, "exclude_columns": []string{"t.password"}})
	f.wantCause("", "cannot see the foreign keys")
	d.sql("INSERT INTO t VALUES (1, 'secret', 1)")
	f.want("insert t 1,1")
	obey(t, errors.New(f.Doubts()[0].Reason))
	f.wantCause("t", "may have been missed")
	d.sql("DELETE FROM p")
	f.wantCause("t", "has cascaded")
}
