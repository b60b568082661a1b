package transform

import (
	"context"
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// shops returns the settings of a lookup in a new SQLite file, with some of them replaced.
func shops(t *testing.T, more given) given {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shops.db")
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE shops (code TEXT COLLATE NOCASE, floor INTEGER, title TEXT NOT NULL);
		INSERT INTO shops VALUES ('east', 1, 'Dawn'), ('west', 1, 'Dusk'), ('twin', 1, 'A'), ('twin', 2, 'B'), ('WEST', 1, 'Loud')`)
	if err != nil {
		t.Fatal(err)
	}
	settings := given{"url": "sqlite:" + path, "table": "Shops", "on": []string{"shop"}, "take": []string{"title"}, "columns": names{"shop": "code"}}
	for name, value := range more {
		settings[name] = value
	}
	return settings
}

func TestLookup(t *testing.T) {
	outcomes(t, Lookup(), shops(t, nil), `
		insert 1 east 5 => insert 1 east 5 Dawn
		insert 1 west 5 => insert 1 west 5 Dusk
		insert 1 East 5 => aside shop: table "shops" has no row with code = "East"
		insert 1 twin 5 => aside shop: table "shops" has 2 rows with code = "twin"
		insert 1 - 5 => insert 1 - 5 -
		insert 1 ? 5 => insert 1 ? 5 ?
		update 1 west 5 was 1 east 5 => update 1 west 5 Dusk was 1 east 5 Dawn
		update 1 west 5 was 1 gone 5 => update 1 west 5 Dusk was 1 gone 5 ?
		update 1 ? 6 => update 1 ? 6 ?
		delete 1 east 5 => delete 1 east 5 Dawn
		delete 1 gone 5 => delete 1 gone 5 ?
		truncate ? ? ? => truncate ? ? ? ?`)
	outcomes(t, Lookup(), shops(t, given{"missing": "null", "on": []string{"n", "shop"}, "columns": names{"shop": "code", "n": "floor"}}), `
		insert 1 twin 2 => insert 1 twin 2 B
		insert 1 twin 2.0 => insert 1 twin 2.0 B
		insert 1 twin 3 => insert 1 twin 3 -
		insert 1 twin x => aside n: it cannot be looked up in table "shops": "x" is not an int
		update 1 ? 2 was 1 ? 1 => aside shop: the update does not carry this value`)
}

func TestLookupLeavesAFileAFile(t *testing.T) {
	transform, _ := start(t, Lookup(), shops(t, nil))
	run := sales("insert 1 east 5")
	run.Table.Columns[1].Native = ""
	out := apply(t, transform, run).Table
	if title := out.Columns[3]; out.Captured() || title.NotNull || title.Type != sdk.TypeText {
		t.Errorf("got %+v", out)
	}
}

// A countingConn counts the queries for rows.
type countingConn struct {
	tables.Conn
	queries *int
}

func (c countingConn) Query(ctx context.Context, s *tables.SQL, columns []*tables.Column, each func([]sdk.Value) error) error {
	*c.queries++
	return c.Conn.Query(ctx, s, columns, each)
}

func TestLookupAsksForManyKeysAtOnce(t *testing.T) {
	transform, _ := start(t, Lookup(), shops(t, given{"missing": "null"}))
	queries := 0
	link := &transform.(*lookup).link
	connect := link.Connect
	link.Connect = func(ctx context.Context) (tables.Conn, error) {
		conn, err := connect(ctx)
		return countingConn{conn, &queries}, err
	}
	// The two spellings are in different queries, each of which the collation gives both rows.
	in := &sdk.Batch{Rows: []*sdk.Rows{sales("insert 1 west 5")}}
	for i := range 2 * tables.KeysPerStatement {
		line := "insert 1 s" + sdk.Int(int64(i)).String() + " 5"
		in.Rows = append(in.Rows, sales(line, line))
	}
	in.Rows = append(in.Rows, sales("insert 1 WEST 5"))
	out, err := transform.Apply(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	got := lines(out.Rows[0])[0] + "; " + lines(out.Rows[len(out.Rows)-1])[0]
	if queries != 3 || got != "insert 1 west 5 Dusk; insert 1 WEST 5 Loud" {
		t.Errorf("%d queries gave %s", queries, got)
	}
}

func TestLookupHoldsForWhatTheDatabaseLacks(t *testing.T) {
	for want, more := range map[string]given{
		`no table or view "shop"`:                   {"table": "shop"},
		`take: table "shops" has no column "titel"`: {"take": []string{"titel"}},
		`on: table "shops" has no column "n"`:       {"on": []string{"shop", "n"}},
		`does not exist`:                            {"url": "sqlite:" + filepath.Join(t.TempDir(), "gone.db")},
	} {
		transform, h := start(t, Lookup(), shops(t, more))
		run := sales().Like()
		run.Append(sdk.Row{Values: []sdk.Value{sdk.Int(1), sdk.Text("east"), sdk.Int(5)}, Line: 2})
		_, err := transform.Apply(t.Context(), &sdk.Batch{Rows: []*sdk.Rows{run}})
		if err == nil || !strings.Contains(err.Error(), want) || len(h.Aside) > 0 {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWrongLookupSettingsQuoteNoSecret(t *testing.T) {
	for want, more := range map[string]given{
		"it must start with":      {"url": "oracle://u:hunter2@db/x"},
		"not like postgres://":    {"url": "postgres://u:hunter2@db:port/x"},
		"not like mysql://":       {"url": "mysql://u:hunter2@db"},
		"must be absolute":        {"url": "sqlite:hunter2.db"},
		"give either":             {"path": "/a.db"},
		"neither on nor take":     {"columns": names{"code": "shop"}},
		`"shop" is there twice`:   {"take": []string{"shop"}},
		"take: the list is empty": {"take": []string{}},
	} {
		_, err := sdktest.Open[sdk.Transform](sdktest.NewHost(t), Lookup(), shops(t, more))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
