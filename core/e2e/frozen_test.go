package e2e

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
)

var freeze = flag.String("freeze", "", "write a site with work in flight to this new file, for a new format version")

const frozenV1 = "../../testdata/v1/site.zip"

// frozenSite has a file half applied, a file half parsed and half formatted
// beyond a transforming hub, items set aside, and a ring of three databases.
var frozenSite = threeNodes + block(`node "harbour"`, `hub = "centre"`, `outbox_limit = "8KiB"`) +
	pipeline("files", `batch { bytes = "1KiB" }`, inbox(at("station")), sealed, block(`load "folder"`, at("bureau"), `path = "out"`)) +
	pipeline("rows", "batch { rows = 100 }", block(`extract "folder"`, at("harbour"), `path = "rows"`, `settle = "50ms"`),
		block(`parse "csv"`, `pattern = env("PATTERN")`, readingTypes), block(`transform "validate"`, at("centre"), `rules = { refused = row.id != tonumber(env("REFUSED")) }`),
		`protocol "xml" {}`, `encode "charset" { name = "gb18030" }`, `compress "zstd" {}`, `encrypt "aes-gcm" {}`,
		block(`format "csv"`), block(`load "folder"`, at("bureau"), `path = "out"`)) +
	frozenCapture("sqlite", `path = "ring.db"`, "postgres", `url = env("POSTGRES")`) +
	frozenCapture("postgres", `url = env("POSTGRES")`, "mysql", `url = env("MYSQL")`) +
	frozenCapture("mysql", `url = env("MYSQL")`, "sqlite", `path = "ring.db"`)

func frozenCapture(from, source, to, target string) string {
	return pipeline(from, block(`extract "`+from+`"`, at("station"), source, `tables = ["of_`+from+`"]`), `protocol "delimited" {}`, `compress "gzip" {}`, `encode "base64" {}`,
		block(`load "`+to+`"`, at("bureau"), target, `create = true`, `conflict = "newest"`))
}

const frozenRows = 2000

// The first two queues have frozen packets; the hub writes to the others.
var frozenQueues = []string{"xflow.centre.relay.normal", "xflow.centre.in.normal", "xflow.bureau.in.normal", "xflow.harbour.in.control"}

// ring gives a world its databases, in the order that rows pass between them.
func (w *world) ring() []*database {
	dbs := []*database{w.database("sqlite", "ring"), w.database("postgres", ""), w.database("mysql", "")}
	w.env = []string{"POSTGRES=" + dbs[1].url(), "MYSQL=" + dbs[2].url(), "PATTERN=*.csv", "REFUSED=5"}
	return dbs
}

func (d *database) url() string { return quoted.FindStringSubmatch(d.setting)[1] }

// client returns one of a server's own programs, pointed at the database.
func (d *database) client(postgresProgram, mysqlProgram string, args ...string) *exec.Cmd {
	if d.kind == "postgres" {
		return exec.Command(postgres.Program(postgresProgram), append(args, d.url())...)
	}
	u, _ := url.Parse(d.url())
	cmd := exec.Command(mysqlProgram, "--no-defaults", "--protocol=tcp", "-h", u.Hostname(), "-P", u.Port(), "-u", rig.DatabaseUser, u.Path[1:])
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+rig.DatabasePassword)
	return cmd
}

func TestFrozenSiteFinishesItsWork(t *testing.T) {
	t.Parallel()
	if *freeze != "" {
		freezeSite(t, *freeze)
	}
	w := onRabbit(t, frozenSite)
	w.thaw(frozenV1)
	dbs := w.ring()
	for _, db := range dbs[1:] {
		restore := db.client("psql", "mysql", "-Xq", "-v", "ON_ERROR_STOP=1")
		restore.Stdin = strings.NewReader(w.read(db.kind + ".sql"))
		if output, err := restore.CombinedOutput(); err != nil {
			t.Fatalf("restore %s: %v\n%s", db.kind, err, output)
		}
	}
	// Another hub makes the queues, and what it says is thrown away.
	w.start("--once", "--state", "empty", "--node", "centre").Wait()
	for _, queue := range frozenQueues[2:] {
		w.drain(queue)
	}
	for _, queue := range frozenQueues[:2] {
		for i := 0; w.exists(fmt.Sprint("broker/", queue, "/", i)); i++ {
			w.publish(queue, []byte(w.read(fmt.Sprint("broker/", queue, "/", i))))
		}
	}
	for _, db := range dbs {
		db.exec(`INSERT INTO of_` + db.kind + ` VALUES (9, 'after the thaw')`)
	}
	w.contains(w.command(0, "aside", "list"), "late.txt", "a.csv line 6", "refused")
	if output := w.once(0); strings.Contains(output, "fresh copy") || strings.Contains(output, "refused a packet") {
		t.Errorf("it did not go on from where it was:\n%s", output)
	}
	if w.read("out/big") != noise(1, 20<<10) || w.read("out/a.csv") != strings.Replace(numbered(1, frozenRows), "5,site 5,5.5\n", "", 1) {
		t.Errorf("out holds %v", w.tree("out"))
	}
	for i, db := range dbs {
		dbs[(i+1)%3].has(`SELECT id, name FROM of_`+db.kind+` ORDER BY id`, "1,changed;4,moved;5,in flight;6,in the buffer;9,after the thaw")
	}
	w.env = append(w.env, "PATTERN=*", "REFUSED=0")
	w.command(0, "aside", "retry", "--all", "--broker", w.broker)
	if retried, _ := filepath.Glob(w.path("out/a~retry-*.csv")); len(retried) != 1 || w.read("out/late.csv") != numbered(1, 2) {
		t.Errorf("out holds %v", w.tree("out"))
	}
	w.command(0, "detach", "postgres")
}

func TestLaterFormatsAreRefusedByName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, relayed("", ""))
	w.once(0)
	state := w.database("sqlite", ".xflow/bureau/state")
	state.exec(`PRAGMA user_version = 2`)
	w.contains(w.once(1), "bureau/state.db: it has format version 2; this build reads version 1")
	state.exec(`PRAGMA user_version = 1`)
	w.write(".xflow/keys/bureau.key", strings.Replace(w.read(".xflow/keys/bureau.key"), "xfkey1", "xfkey2", 1))
	w.contains(w.once(2), "bureau.key line 1: the key has format version 2; this build reads version 1")
}

func (w *world) thaw(file string) {
	archive, err := zip.OpenReader(file)
	w.check(err)
	defer archive.Close()
	w.check(errors.Join(os.Remove(w.path("main.hcl")), os.CopyFS(w.dir, archive)))
}

func freezeSite(t *testing.T, file string) {
	w := onRabbit(t, frozenSite)
	dbs := w.ring()
	each := func(statements ...string) {
		for _, db := range dbs {
			for _, statement := range statements {
				db.exec(fmt.Sprintf(statement, "of_"+db.kind))
			}
		}
	}
	each(`CREATE TABLE %s (id int PRIMARY KEY, name varchar(20))`, `INSERT INTO %s VALUES (1, 'first'), (2, 'deleted'), (3, 'moved')`)
	w.write("rows/late.txt", numbered(1, 2))
	w.once(3)
	each(`UPDATE %s SET name = 'changed' WHERE id = 1`, `DELETE FROM %s WHERE id = 2`)
	w.once(0)

	w.write("in/big", noise(1, 20<<10))
	w.write("rows/a.csv", numbered(1, frozenRows))
	w.once(4, "--node", "station,harbour", "--timeout", "5s")
	late := map[string][][]byte{}
	for _, queue := range frozenQueues[:2] {
		messages := w.drain(queue)
		w.publish(queue, messages[:len(messages)/2]...)
		late[queue] = messages[len(messages)/2:]
	}
	w.start("--once", "--node", "centre,bureau", "--patience", "1s").Wait()
	each(`INSERT INTO %s VALUES (5, 'in flight')`, `UPDATE %s SET id = 4 WHERE id = 3`)
	w.once(0, "--node", "station")
	each(`INSERT INTO %s VALUES (6, 'in the buffer')`)
	if w.count("harbour", `SELECT count(*) FROM parsing`) != 1 || w.exists("out/big") || w.applied("bureau") < 10 {
		t.Fatal("the work is not in flight")
	}
	for queue, messages := range late {
		for i, m := range append(messages, w.drain(queue)...) {
			w.write(fmt.Sprint("broker/", queue, "/", i), string(m))
		}
	}
	for _, db := range dbs[1:] {
		dump, err := db.client("pg_dump", "mysqldump", "--no-owner").Output()
		w.check(err)
		// What ties a dump to one account, or to one build of the client, is left out.
		w.write(db.kind+".sql", regexp.MustCompile(`(?m)^(--|\\(un)?restrict|/\*M?!999999).*\n|/\*!50017 DEFINER=[^*]*\*/`).ReplaceAllString(string(dump), ""))
	}
	// What is in flight is now the only copy.
	w.check(errors.Join(dbs[0].Close(), os.Remove(w.path("in/big")), os.Remove(w.path("rows/a.csv")), os.Remove(w.path("rows/late.txt"))))
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	w.check(err)
	archive := zip.NewWriter(f)
	w.check(errors.Join(archive.AddFS(os.DirFS(w.dir)), archive.Close(), f.Close()))
}
