package dbtest

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

// admin returns another session in a MySQL database, which may change how its statements are logged.
func (d *database) admin() *database { return d.adminAt(mariaDBServer) }

func (d *database) adminAt(server *rig.MariaDB) *database {
	admin := *d
	admin.connect(my, fmt.Sprintf("admin:%s@tcp(%s)/%s?multiStatements=true&allowAllFiles=true", rig.DatabasePassword, server.Address, d.name()))
	return &admin
}

func (d *database) name() string { return filepath.Base(d.address) }

// flavour picks what is right for the server that is installed.
func flavour(forMariaDB, forMySQL string) string {
	if mariaDBServer.IsMySQL {
		return forMySQL
	}
	return forMariaDB
}

func hasGTIDs(t *testing.T) bool {
	return !mariaDBServer.IsMySQL || open(t, my).sql("SELECT @@gtid_mode") == "ON"
}

// setGlobal changes one of the server's variables until the test ends.
func (d *database) setGlobal(name, value, usual string) {
	d.t.Helper()
	must(d.t, mariaDBServer.Admin("SET GLOBAL "+name+" = "+value))
	d.t.Cleanup(func() { must(d.t, mariaDBServer.Admin("SET GLOBAL "+name+" = "+usual)) })
}

// account makes one with some grants, such as "SELECT ON db.*", and returns the database as it reaches it.
func (d *database) account(grants ...string) *database {
	d.t.Helper()
	user := d.name() + "@'127.0.0.1'"
	must(d.t, mariaDBServer.Admin("CREATE USER "+user+" IDENTIFIED BY '"+rig.DatabasePassword+"'"))
	for _, grant := range grants {
		must(d.t, mariaDBServer.Admin("GRANT "+grant+" TO "+user))
	}
	limited := *d
	limited.address = strings.Replace(d.address, rig.DatabaseUser+":", d.name()+":", 1)
	return &limited
}

// begun returns a feed of the log whose first copy is whole.
func (d *database) begun(s settings) *feed {
	d.t.Helper()
	f := d.feed()
	f.switchTo("log", s)
	f.read()
	return f
}

// wantCause reads, and wants healing to have been asked for just some tables, and for a cause.
func (f *feed) wantCause(tables, cause string) {
	f.db.t.Helper()
	f.read()
	f.wantHeals(tables)
	if doubts := fmt.Sprint(f.Doubts()); !strings.Contains(doubts, cause) {
		f.db.t.Errorf("the doubts lack %q: %s", cause, doubts)
	}
}
