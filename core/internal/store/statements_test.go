package store

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
)

func numbersDB(t *testing.T) *sql.DB {
	t.Helper()
	db, err := openDB(filepath.Join(t.TempDir(), "numbers.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	db.SetMaxOpenConns(1)
	if _, err := db.Exec(`CREATE TABLE numbers (n INTEGER PRIMARY KEY); INSERT INTO numbers VALUES (1), (2), (3)`); err != nil {
		t.Fatal(err)
	}
	return db
}

const numbersAbove = `SELECT n FROM numbers WHERE n > ? ORDER BY n`

func TestStatementRunsWithinItself(t *testing.T) {
	tx, err := numbersDB(t).Begin()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = tx.Rollback() }()
	for range 2 {
		var got []string
		for n, err := range each(tx, only[int], numbersAbove, 0) {
			if err != nil {
				t.Fatal(err)
			}
			above, err := collect(tx, only[int], numbersAbove, *n)
			got = append(got, fmt.Sprint(*n, above, err))
		}
		if want := []string{"1 [2 3] <nil>", "2 [3] <nil>", "3 [] <nil>"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestStatementRunsAgainAfterAFailureOrAChangeOfSchema(t *testing.T) {
	db := numbersDB(t)
	const insert = `INSERT INTO numbers (n) VALUES (?)`
	if _, err := db.Exec(insert, 4); err != nil {
		t.Fatal(err)
	}
	if _, err := db.Exec(insert, 4); err == nil {
		t.Error("a key was inserted twice")
	}
	for i := range 2 * mostStatements {
		var n int
		// Each leaves rows unread.
		if err := db.QueryRow(fmt.Sprint(numbersAbove, " -- ", i), 1).Scan(&n); err != nil || n != 2 {
			t.Fatalf("got %d, %v; want 2", n, err)
		}
	}
	if _, err := db.Exec(`DROP TABLE numbers; CREATE TABLE numbers (other, n)`); err != nil {
		t.Fatal(err)
	}
	if _, err := db.Exec(insert, 5); err != nil {
		t.Fatal(err)
	}
	if got, err := collect(db, only[int], numbersAbove+" -- 0", 0); err != nil || !slices.Equal(got, []int{5}) {
		t.Errorf("got %v, %v; want [5]", got, err)
	}
}
