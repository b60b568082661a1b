package dbtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// wantFile checks that runs are one whole file of so many distinct rows.
func wantFile(t *testing.T, runs []*sdk.Rows, name string, count int) {
	t.Helper()
	seen := map[string]bool{}
	for i, run := range runs {
		if run.File.ID != runs[0].File.ID || run.File.Name != name || run.First != (i == 0) || run.Last != (i == len(runs)-1) {
			t.Fatalf("run %d of %d is of %+v, first %t, last %t", i+1, len(runs), run.File, run.First, run.Last)
		}
		for _, row := range run.All() {
			if seen[fmt.Sprint(row.Values)] = true; row.Number != int64(len(seen)) {
				t.Fatalf("row %d is doubled or has the number %d", len(seen), row.Number)
			}
		}
	}
	if len(seen) != count {
		t.Errorf("the file has %d rows, want %d", len(seen), count)
	}
}

func TestTablesAndAliases(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE tbl_cust (cust_no int PRIMARY KEY); CREATE TABLE empty_one (n int);
			CREATE TABLE a_sale (id int NOT NULL UNIQUE, cust int, FOREIGN KEY (cust) REFERENCES tbl_cust (cust_no)); CREATE VIEW v AS SELECT * FROM a_sale`)
		d.loader(nil).write()
		alias := settings{"customers": settings{"table": "tbl_cust", "columns": settings{"id": "cust_no"}}}
		for want, given := range map[string]settings{
			"customers[id] a_sale[id] empty_one[]": {"alias": alias},
			"customers[id] a_sale[id] v[]":         {"alias": alias, "tables": []string{"ASale", "v", "customers"}},
		} {
			var got []string
			for _, run := range d.reader(given).read() {
				wantFile(t, []*sdk.Rows{run}, run.Table.Name, 0)
				got = append(got, fmt.Sprint(run.Table.Name, run.Table.Key))
			}
			if strings.Join(got, " ") != want {
				t.Errorf("copied %s, want %s", got, want)
			}
		}
		r := d.reader(settings{"tables": []string{"late"}})
		wantError(t, r.try(-1), `table "late" does not exist`)
		d.sql("CREATE TABLE late (n int)")
		wantFile(t, r.read(), "late", 0)
	})
}

// shapes are the ways to read 100 rows: in steps, and through a spool.
var shapes = map[string]struct {
	key   string
	given settings
}{
	"key":    {", PRIMARY KEY (b, a)", nil},
	"no key": {"", nil},
	"query":  {"", settings{"query": "SELECT a, b FROM t ORDER BY a DESC; ", "name": "t"}},
}

func eachShape(t *testing.T, test func(*testing.T, *database, *reader, settings)) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, d *database) {
				d.sql("CREATE TABLE t (a int, b varchar(9)" + shape.key + "); INSERT INTO t VALUES " + series(50, ",", "(#, 'x'), (-#, 'it''s')"))
				r := d.reader(shape.given)
				r.Env.Batch.Rows = 7
				test(t, d, r, shape.given)
			})
		})
	}
}

func TestCopyResumes(t *testing.T) {
	eachShape(t, func(t *testing.T, d *database, r *reader, given settings) {
		for crashes := 0; ; crashes++ {
			err := r.try(1 + crashes%3)
			if !errors.Is(err, errCrash) {
				must(t, err)
				break
			}
			// A row that has been sent goes, which would shift a count of rows.
			d.sql("DELETE FROM t WHERE a = " + r.runs[0].Collect()[0].Values[0].String())
			r.reopen(given)
		}
		wantFile(t, r.runs, "t", 100)
		if r.reopen(given); len(r.read()) > 0 {
			t.Error("it was copied twice")
		}
		if left := r.keptFiles(); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	})
}

// recopy makes a fresh copy that crashes after every second batch.
func recopy(t *testing.T, r *reader) {
	var cursor []byte
	for err := errCrash; err != nil; {
		count := 0
		err = r.source.(sdk.Copier).Copy(t.Context(), cursor, func(b *sdk.Batch, next []byte) error {
			if count++; count > 2 {
				return errCrash
			}
			r.take(b)
			cursor = slices.Clone(next)
			return nil
		})
		if !errors.Is(err, errCrash) {
			must(t, err)
		}
	}
}

func TestFreshCopy(t *testing.T) {
	eachShape(t, func(t *testing.T, _ *database, r *reader, _ settings) {
		if recopy(t, r); len(r.runs) > 0 {
			t.Fatal("a fresh copy gave what Read had not")
		}
		wantError(t, r.try(5), "crash")
		id := r.runs[0].File.ID
		for range 2 {
			r.runs = nil
			recopy(t, r)
			r.read()
			if wantFile(t, r.runs, "t", 100); r.runs[0].File.ID != id {
				t.Error("the same rows came as another file")
			}
		}
	})
}

func TestLostSpoolStartsAgain(t *testing.T) {
	d := open(t, lite)
	d.sql("CREATE TABLE t (n int); INSERT INTO t VALUES " + series(9, ",", "(#)"))
	r := d.reader(nil)
	r.Env.Batch.Rows = 2
	wantError(t, r.try(2), "crash")
	must(t, os.RemoveAll(r.Env.DataDir))
	d.sql("DELETE FROM t WHERE n = 1")
	runs := r.read()
	if wantFile(t, runs[1:], "t", 8); !runs[0].Abort || runs[0].File.ID != r.runs[0].File.ID || runs[1].File.ID == runs[0].File.ID {
		t.Error("the first file was not withdrawn for another")
	}
}

func TestAwkwardKeys(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE t (k " + d.by("TEXT", "real", "enum('z','a','m')") + " PRIMARY KEY, n int); INSERT INTO t VALUES " +
			d.by("(NULL, 1), (NULL, 2), ('a', 3)", "(0.1, 1), (0.3, 2), ('NaN', 3)", "('z', 1), ('a', 2), ('m', 3)"))
		r := d.reader(nil)
		r.Env.Batch.Rows = 1
		wantFile(t, r.read(), "t", 3)
	})
}

func TestBatchesKeepToTheirSize(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES " + series(80, ",", "(-#, ''), (#, '"+strings.Repeat("x", 1000)+"')"))
		r := d.reader(nil)
		r.Env.Batch.Bytes = 5000
		wantFile(t, r.read(), "t", 160)
		for _, run := range r.runs {
			if run.Size() > 6100 {
				t.Errorf("a batch has %d bytes", run.Size())
			}
		}
	})
}

func TestQuery(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql("CREATE TABLE t (id int, price decimal(5,2), day date); INSERT INTO t VALUES (1, 1.5, '2026-01-05'), (2, NULL, NULL)")
		runs := d.reader(settings{"query": "SELECT id, price, day, '?' AS mark FROM t ORDER BY id DESC -- newest", "key": []string{"id"}}).read()
		wantFile(t, runs, "test", 2)
		if got := show(runs); got != "int:2 null null text:\"?\"\nint:1 decimal:1.50 date:2026-01-05 text:\"?\"" || runs[0].Table.Key[0] != "id" {
			t.Errorf("the query gave %s", got)
		}
		wantError(t, d.reader(settings{"query": "SELECT missing FROM t"}).try(-1), "query: ", "missing")
		wantError(t, d.reader(settings{"query": "DELETE FROM t"}).try(-1), "query: ")
		d.want("SELECT count(*) FROM t", "2")
	})
}

func TestEvery(t *testing.T) {
	d := open(t, lite)
	d.sql("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)")
	r := d.reader(settings{"every": time.Hour})
	first := r.read()[0].File.ID
	if len(r.read()) > 0 {
		t.Error("it was copied before it was due")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if must(t, r.source.(sdk.Waiter).Wait(ctx)); ctx.Err() == nil {
		t.Error("Wait returned before a copy was due")
	}
	r.reopen(settings{"every": 30 * time.Millisecond})
	r.read()
	must(t, r.source.(sdk.Waiter).Wait(t.Context()))
	d.sql("INSERT INTO t VALUES (2)")
	runs := r.read()
	if wantFile(t, runs, "t", 2); runs[0].File.ID == first {
		t.Error("the next copy came as the same file")
	}
}
