package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// masking is a pipeline from a station's database to a bureau's, with a mask on some tables at a node.
func masking(from, to *database, at, tables string, extract ...string) string {
	return threeNodes + "pipeline \"p\" {\n" + from.block("extract", append(extract, `at = "station"`)...) + fmt.Sprintf(`
  transform "map" {
    at     = %q
    tables = %s
    set    = { email = "hidden" }
  }
`, at, tables) + to.block("load", `at = "bureau"`, "create = true") + "}\n"
}

func (d *database) people(tables ...string) {
	for _, table := range tables {
		d.exec("CREATE TABLE "+table+" (id int PRIMARY KEY, email varchar(50))", "INSERT INTO "+table+" VALUES (1, 'ann@example.com')")
	}
}

func (d *database) emails(table, want string) {
	d.w.Helper()
	if got := d.text(fmt.Sprintf(`SELECT email FROM %q ORDER BY id`, table)); got != want {
		d.w.Errorf("%s holds %q, want %q", table, got, want)
	}
}

func TestMisspeltTableHoldsWhereverItsTransformRuns(t *testing.T) {
	for i, at := range []string{"station", "centre", "bureau"} {
		t.Run(at, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			from, to := w.database(databaseKinds[i], "from"), w.database("sqlite", "to")
			from.people("shop_customer", "supplier")
			w.write("main.hcl", masking(from, to, at, `["shop_custmer"]`))
			w.contains(w.once(1, "--patience", "1s"), "shop_custmer", "matches none", "supplier")
			if w.logged("bureau", "applied")+w.count("station", "SELECT count(*) FROM packets") > 0 || to.text("SELECT name FROM sqlite_master WHERE name LIKE 's%r'") != "" {
				t.Fatal("rows were sent")
			}
			w.write("main.hcl", masking(from, to, at, `["ShopCustomer", "audit_*"]`))
			w.contains(w.once(0), "audit_*")
			to.emails("shop_customer", "hidden")
			to.emails("supplier", "ann@example.com")
		})
	}
}

func TestTransformTakesTheExtractsSpelling(t *testing.T) {
	for name, c := range map[string]struct{ at, tables, masked string }{
		"usual schema":           {"station", `["public.customer"]`, "customer"},
		"usual schema elsewhere": {"bureau", `["public.customer"]`, "customer"},
		"schema on the path":     {"station", `["app.lead"]`, "lead"},
		"schema off the path":    {"station", `["old.customer"]`, "old.customer"},
		"exact among alike":      {"station", `["a_b"]`, "a_b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			from, to := w.database("postgres", "from"), w.database("sqlite", "to")
			from.exec("CREATE SCHEMA app", "CREATE SCHEMA old", fmt.Sprintf("ALTER DATABASE %q SET search_path = public, app", from.text("SELECT current_database()")))
			from.people("customer", "app.lead", "old.customer", "a_b", "ab")
			w.write("main.hcl", masking(from, to, c.at, c.tables, `mode = "copy"`))
			w.once(0)
			for _, table := range []string{"customer", "lead", "old.customer", "a_b", "ab"} {
				to.emails(table, map[bool]string{true: "hidden", false: "ann@example.com"}[table == c.masked])
			}
		})
	}
}

func TestRenamedTableDoesNotEscapeItsMask(t *testing.T) {
	for _, kind := range databaseKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			from, to := w.database(kind, "from"), w.database("sqlite", "to")
			from.people("customer")
			w.write("main.hcl", masking(from, to, "station", `["customer"]`, `mode = "copy"`, `every = "200ms"`))
			p := w.start()
			w.await("the first copy", func() bool { return to.text("SELECT email FROM customer") == "hidden" })
			from.exec("ALTER TABLE customer RENAME TO client")
			w.awaitOutput(p, "matches none of the source's tables")
			p.Stop()
			if got := to.text("SELECT email FROM client"); strings.Contains(got, "ann@") {
				t.Errorf("client holds %q", got)
			}
		})
	}
}

func TestTableOfAnotherExtractIsNoMistake(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	a, b, to := w.database("sqlite", "a"), w.database("postgres", "b"), w.database("sqlite", "to")
	a.people("customer")
	b.people("supplier")
	w.write("main.hcl", "pipeline \"p\" {\n"+a.block("extract")+b.block("extract", `query = "SELECT * FROM supplier"`, `name = "vendor"`, `mode = "copy"`)+`
  transform "map" {
    tables = ["customer"]
    set    = { email = "hidden" }
  }
`+to.block("load", "create = true", `alias "vendor" { table = "v" }`)+"}\n")
	w.once(0)
	to.emails("customer", "hidden")
	to.emails("v", "ann@example.com")
}

func TestTablesOfFilesAreCheckedAsFarAsTheyAreKnown(t *testing.T) {
	t.Parallel()
	pipeline := func(parse, tables string) string {
		return fmt.Sprintf(`pipeline "p" {
  extract "folder" {
    path   = "in"
    settle = "0s"
  }
  parse "csv" { %s }
  transform "map" {
    tables = %s
    drop   = ["email"]
  }
  format "csv" {}
  load "folder" { path = "out" }
}`, parse, tables)
	}
	w := newWorld(t, pipeline(`table = "people"`, `["customers"]`))
	w.write("in/Customers.csv", "id,email\n1,ann@example.com\n")
	w.write("in/stock.csv", "id\n2\n")
	w.contains(w.once(1, "--patience", "1s"), "matches none", "people")
	w.write("main.hcl", pipeline("", `["customers", "stok"]`))
	w.contains(w.once(0), "has matched no table so far", "stok")
	w.awaitFile("out/Customers.csv", "id\n1\n")
}

func TestSourceWithNoTablesIsCheckedAtItsFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	from, to := w.database("postgres", "from"), w.database("sqlite", "to")
	w.write("main.hcl", masking(from, to, "station", `["customer"]`, `mode = "copy"`, `every = "200ms"`))
	w.once(0)
	p := w.start()
	w.awaitOutput(p, "an entry of a transform's tables matches none")
	from.people("client")
	w.awaitOutput(p, "nothing is sent until it does")
	p.Stop()
	if got := to.text("SELECT email FROM client"); strings.Contains(got, "ann@") {
		t.Errorf("client holds %q", got)
	}
}

func TestEditedTransformIsWarnedOfOnce(t *testing.T) {
	t.Parallel()
	const warning = "transforms or routes have been edited"
	w := newWorld(t, "")
	from, to := w.database("sqlite", "from"), w.database("sqlite", "to")
	from.people("users", "staff")
	for i, run := range []struct {
		tables   string
		warnings int
	}{{`["users"]`, 0}, {`["users", "staff"]`, 1}, {`["users", "staff"]`, 0}} {
		w.write("main.hcl", masking(from, to, "station", run.tables))
		if log := w.once(0); strings.Count(log, warning) != run.warnings {
			t.Errorf("run %d: want %d warnings in:\n%s", i, run.warnings, log)
		}
	}
	w.command(0, "verify", "p", "--repair")
	to.emails("staff", "hidden")
}

func TestRenamedTableDoesNotEscapeItsMaskWhenAnotherTakesItsName(t *testing.T) {
	// Each database shows another of the three ways on.
	for i, way := range []struct{ mask, extract, old string }{
		{mask: `["users", "retired"]`, old: "hidden"},
		{mask: `["users"]`, extract: `tables = ["users", "retired"]`, old: "ann@example.com"},
		{mask: `["users"]`, extract: `tables = ["users"]`},
	} {
		t.Run(databaseKinds[i], func(t *testing.T) {
			t.Parallel()
			const arrived = `SELECT name FROM sqlite_master WHERE name = 'retired'`
			w := newWorld(t, "")
			from, to := w.database(databaseKinds[i], "from"), w.database("sqlite", "to")
			from.people("users")
			w.write("main.hcl", masking(from, to, "station", `["users"]`))
			w.once(0)
			from.exec(`ALTER TABLE users RENAME TO retired`)
			from.people("users")
			w.contains(w.command(1, "verify", "p", "--repair", "--patience", "1s"), "has been renamed to")
			w.contains(w.once(1, "--patience", "1s"), "has been renamed to", "retired")
			to.has(arrived, "")
			w.write("main.hcl", masking(from, to, "station", way.mask, way.extract))
			if status := w.start("--once").Wait(); status != 0 && status != 3 {
				t.Fatalf("exit status %d", status)
			}
			if way.old == "" {
				to.has(arrived, "")
			} else {
				to.emails("retired", way.old)
			}
			to.emails("users", "hidden")
		})
	}
}

func TestCopyOfAMaskedTableIsWarnedOf(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	from, to := w.database("sqlite", "from"), w.database("sqlite", "to")
	from.people("users", "archive")
	from.exec(`CREATE TABLE orders (id int PRIMARY KEY, total int)`)
	w.write("main.hcl", masking(from, to, "station", `["users"]`, `mode = "copy"`))
	log := w.once(0)
	w.contains(log, "table=archive like=users")
	if n := strings.Count(log, "passes a transform untouched"); n != 1 {
		t.Errorf("%d warnings in:\n%s", n, log)
	}
}
