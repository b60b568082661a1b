package plugins_test

import (
	"bytes"
	"database/sql"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/xuri/excelize/v2"
	_ "modernc.org/sqlite"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/plugins"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../docs/reference.md"
	xflow := filepath.Join(t.TempDir(), "xflow")
	must(t, rig.Build("cmd/xflow", xflow))
	cmd := exec.CommandContext(t.Context(), xflow, "plugin", "reference")
	cmd.Env, cmd.Stderr = append(os.Environ(), "XFLOW_PLUGIN_PATH="), t.Output()
	want, err := cmd.Output()
	must(t, err)
	if *update {
		must(t, os.WriteFile(path, want, 0o644))
	}
	if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
		t.Error("docs/reference.md is stale; run: go test ./plugins -run Reference -update")
	}
}

func TestEveryBuiltInConforms(t *testing.T) {
	servers := newServers(t)
	for _, s := range plugins.All() {
		name := fmt.Sprint(s.Kind(), "-", s.Info().Code)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, ok := fixture(t, servers, name)
			if !ok {
				t.Fatal("this service has no fixture")
			}
			sdktest.Check(t, s, f)
		})
	}
}

func fixture(t *testing.T, servers map[string]func() (string, error), name string) (f sdktest.Fixture, ok bool) {
	typed := sdktest.Settings{"types": map[string]string{"id": "int"}}
	switch name {
	case "protocol-binary", "protocol-xml", "encode-base64", "compress-lz4", "compress-zstd", "compress-gzip", "encrypt-xchacha20", "encrypt-aes-gcm",
		"format-csv", "format-jsonl", "format-json", "format-xml", "format-xlsx":
	case "protocol-delimited":
		f.Settings = sdktest.Settings{"delimiter": "|@|"}
	case "encode-charset":
		f.Settings = sdktest.Settings{"name": "gbk"}
	case "transform-filter":
		f.Settings = sdktest.Settings{"where": sdk.Expr{Source: "row.id > 3"}}
	case "transform-validate":
		f.Settings = sdktest.Settings{"rules": []sdk.Expr{{Name: "id is too high", Source: "row.id < 9"}}}
	case "transform-map":
		f.Settings = sdktest.Settings{"set": []sdk.Expr{{Name: "total", Source: "row.amount * row.id"}}, "drop": []string{"name"}}
	case "transform-unpivot":
		f.Settings = sdktest.Settings{"keep": []string{"id"}, "name": "property"}
	case "transform-explode":
		f.Settings, f.Rows = sdktest.Settings{"column": "items", "table": "lines", "keep": []string{"id"}}, orders()
	case "transform-lookup":
		f.Setup = func() sdktest.Settings { return lookupTable(t) }
	case "parse-csv":
		f.Settings, f.Files = typed, map[string]string{"a.csv": "id,name\r\n" + series("%s,\"two\nlines\"\r\n", "")}
	case "parse-jsonl":
		f.Settings, f.Files = typed, map[string]string{"a.jsonl": series(`{"id":"%s","name":"数量"}`, "\n")}
	case "parse-json":
		f.Settings, f.Files = typed, map[string]string{"a.json": "[" + series(`{"id":"%s","tags":[1]}`, ",") + "]"}
	case "parse-xml":
		f.Settings, f.Files = typed, map[string]string{"a.xml": "<rows>" + series(`<row><id>%s</id><name>a</name></row>`, "\n") + "</rows>"}
	case "parse-xlsx":
		f.Settings, f.Files = typed, map[string]string{"a.xlsx": workbook(t)}
	case "extract-folder":
		f.Setup = func() sdktest.Settings { return sdktest.Settings{"path": tree(t), "settle": 0, "after": "delete"} }
	case "load-folder":
		f.Setup = func() sdktest.Settings { return sdktest.Settings{"path": t.TempDir()} }
	case "extract-sqlite", "extract-postgres", "extract-mysql":
		f = databaseSource(t, servers, strings.TrimPrefix(name, "extract-"))
	case "load-sqlite", "load-postgres", "load-mysql":
		f = databaseSink(t, servers, strings.TrimPrefix(name, "load-"))
	default:
		return f, false
	}
	return f, true
}

// ids has one that a parser must set aside.
var ids = strings.Fields("1 2 3 4 five 6 7 8 9 10 11")

func series(format, separator string) string {
	var items []string
	for _, id := range ids {
		items = append(items, fmt.Sprintf(format, id))
	}
	return strings.Join(items, separator)
}

func orders() *sdk.Rows {
	run := &sdk.Rows{Table: sdk.Table{Name: "orders", Columns: []sdk.Column{{Name: "id", Type: sdk.TypeInt}, {Name: "items", Type: sdk.TypeText}}}}
	for i, items := range []string{"[1, 2]", "[]", `[{"a": 1}]`, "no array", "[3]", "[4, 5, 6]"} {
		run.Append(sdk.Row{Values: []sdk.Value{sdk.Int(int64(i)), sdk.Text(items)}})
	}
	return run
}

func lookupTable(t *testing.T) sdktest.Settings {
	db, settings := database(t, nil, "sqlite")
	_, err := db.Exec("CREATE TABLE titles (id INTEGER, title TEXT); INSERT INTO titles VALUES (1, 'a'), (2, 'b'), (2, 'c'), (3, 'd')")
	must(t, err)
	return sdktest.Settings{"path": settings["path"], "table": "titles", "on": []string{"id"}, "take": []string{"title"}}
}

func workbook(t *testing.T) string {
	f := excelize.NewFile()
	defer f.Close()
	for i, id := range append([]string{"id"}, ids...) {
		must(t, f.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &[]string{id, "name"}))
	}
	data, err := f.WriteToBuffer()
	must(t, err)
	return data.String()
}

func tree(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "below"), 0o755))
	for name, size := range map[string]int{"empty": 0, "small": 10, "below/several batches": 15_000, "below/\xb1\xa8": 4096} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(series("%s", strings.Repeat(".", 2000))[:size]), 0o644))
	}
	return dir
}

// newServers returns, by code, what makes an empty database. A server starts on
// first use, so that a plugin's process, which runs this test again, starts none.
func newServers(t *testing.T) map[string]func() (string, error) {
	type server interface {
		Database() (string, error)
		Close()
	}
	lazy := func(start func(dir string) (server, error)) func() (string, error) {
		var mu sync.Mutex
		var s server
		return func() (string, error) {
			mu.Lock()
			defer mu.Unlock()
			if s == nil {
				// PostgreSQL may run as another user, who cannot enter a test's own folder.
				dir, err := os.MkdirTemp("", "xflow-conform-") //nolint:usetesting // see above
				must(t, err)
				t.Cleanup(func() { _ = os.RemoveAll(dir) })
				started, err := start(filepath.Join(dir, "server"))
				if err != nil {
					return "", err
				}
				s = started
				t.Cleanup(s.Close)
			}
			return s.Database()
		}
	}
	return map[string]func() (string, error){
		"postgres": lazy(func(dir string) (server, error) { return rig.StartPostgres(dir, rig.Fast, rig.Logical) }),
		"mysql":    lazy(func(dir string) (server, error) { return rig.StartMariaDB(dir, rig.Fast, rig.Logical) }),
	}
}

// database makes an empty database, and returns it with the setting that names it.
func database(t *testing.T, servers map[string]func() (string, error), code string) (*sql.DB, sdktest.Settings) {
	path := filepath.Join(t.TempDir(), "a.db")
	driver, dsn, settings := code, "file:"+path+"?_pragma=busy_timeout(30000)", sdktest.Settings{"path": path}
	if code != "sqlite" {
		address, err := servers[code]()
		must(t, err)
		driver, dsn, settings = "pgx", address, sdktest.Settings{"url": address}
		if u, _ := url.Parse(address); code == "mysql" {
			driver, dsn = code, fmt.Sprintf("%s:%s@tcp(%s)%s", rig.DatabaseUser, rig.DatabasePassword, u.Host, u.Path)
		}
	}
	db, err := sql.Open(driver, dsn)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db, settings
}

func databaseSource(t *testing.T, servers map[string]func() (string, error), code string) sdktest.Fixture {
	return sdktest.Fixture{Setup: func() sdktest.Settings {
		db, settings := database(t, servers, code)
		for _, statement := range []string{
			"CREATE TABLE keyed (id VARCHAR(9) PRIMARY KEY, amount DECIMAL(9,2))", "INSERT INTO keyed VALUES " + series("('%s', 1.25)", ","),
			"CREATE TABLE keyless (name VARCHAR(9))", "INSERT INTO keyless VALUES " + series("('%s')", ","),
			"CREATE TABLE vacant (id INTEGER PRIMARY KEY)",
		} {
			_, err := db.Exec(statement)
			must(t, err)
		}
		settings["mode"] = "copy"
		return settings
	}}
}

// databaseSink writes a table with no key, in which a repeat would show.
func databaseSink(t *testing.T, servers map[string]func() (string, error), code string) sdktest.Fixture {
	var db *sql.DB
	return sdktest.Fixture{
		Setup: func() (settings sdktest.Settings) {
			db, settings = database(t, servers, code)
			settings["create"] = true
			return settings
		},
		Observe: func() (count string, err error) {
			err = db.QueryRow("SELECT count(*) FROM plugin_check").Scan(&count)
			return count + " rows", err
		},
	}
}
