package dbtest

import (
	"io"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	walPatience     = time.Minute
	walSlots        = " FROM pg_replication_slots WHERE database = current_database()"
	walPublications = "SELECT pubname FROM pg_publication WHERE pubname ~ '^xflow_'"
)

// walFeed returns a block that reads a PostgreSQL database's log, and has read nothing yet.
func (d *database) walFeed(more settings, env ...func(*sdk.Env)) *feed {
	f := d.feed(env...)
	f.restartWAL(more)
	return f
}

func (f *feed) restartWAL(more settings) {
	f.stopWAL()
	all := settings{"mode": "log"}
	maps.Copy(all, more)
	f.restart(all)
}

func (f *feed) stopWAL() { must(f.db.t, f.source.(io.Closer).Close()) }

func (f *feed) detachWAL() {
	f.db.t.Helper()
	must(f.db.t, f.source.(sdk.Detacher).Detach(f.db.t.Context(), true))
}

// wantHealing wants a doubt that asks for healing, and that gives a cause.
func (f *feed) wantHealing(cause string) {
	f.db.t.Helper()
	for _, doubt := range f.Doubts() {
		if doubt.Heal && strings.Contains(doubt.Reason, cause) {
			return
		}
	}
	f.db.t.Errorf("nothing is to be healed because of %q: %v", cause, f.Doubts())
}

// doubtAbout returns the reasons for which a table is in doubt.
func (f *feed) doubtAbout(table string) (reasons string) {
	for _, doubt := range f.Doubts() {
		if doubt.Table == table {
			reasons += doubt.Reason + "\n"
		}
	}
	return reasons
}

// wantIdentities takes each table's name and pg_class.relreplident, as "a,f b,d".
func (d *database) wantIdentities(want string) {
	d.t.Helper()
	d.want("SELECT relname, relreplident FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace ORDER BY 1", want)
}

// await waits until a query gives true.
func (d *database) await(query string) {
	d.t.Helper()
	if !rig.Eventually(walPatience, func() bool { return d.sql(query) == "t" }) {
		d.t.Fatalf("it never held that %s", query)
	}
}

// encoded returns a new database in an encoding.
func (d *database) encoded(encoding string) *database {
	name := d.sql("SELECT current_database()") + "_" + strings.ToLower(encoding)
	must(d.t, postgresServer.Admin("CREATE DATABASE "+name+" OWNER "+rig.DatabaseUser+" ENCODING '"+encoding+"' LOCALE 'C' TEMPLATE template0"))
	address, err := url.Parse(d.address)
	must(d.t, err)
	address.Path = "/" + name
	other := *d
	other.address = address.String()
	other.dial()
	d.t.Cleanup(func() { must(d.t, postgresServer.DropSlots(address.String())) })
	return &other
}
