package dbtest

import (
	"strings"
	"testing"
)

func TestZeroDatesBecomeNull(t *testing.T) {
	for _, mode := range []settings{{"mode": "copy"}, {"mode": "changes"}, {"mode": "cursor", "cursor": "at"}, {"mode": "log"}} {
		t.Run(mode["mode"].(string), func(t *testing.T) {
			t.Parallel()
			d, target := open(t, my), open(t, pg)
			d.sql(`CREATE TABLE t (id int PRIMARY KEY, day date NOT NULL, at datetime(3) NOT NULL, stamp timestamp NOT NULL DEFAULT 0);
				INSERT INTO t VALUES (1, 0, 0, 0), (2, '2020-01-02', '2020-01-02', '2020-01-02')`)
			m := (&mirror{d.feedWith(merged(mode, settings{"zero_dates": "null"})), target.loader(settings{"create": true})}).sync()
			const columns = "SELECT data_type || is_nullable FROM information_schema.columns WHERE table_name = 't' ORDER BY ordinal_position OFFSET 1"
			target.want(columns, "dateYES timestamp without time zoneYES timestamp with time zoneYES")
			const rows = "SELECT id, day, at::date, stamp::date FROM t ORDER BY id"
			target.want(rows, "1,NULL,NULL,NULL 2,2020-01-02,2020-01-02,2020-01-02")

			d.sql("UPDATE t SET day = 0, at = 0, stamp = 0 WHERE id = 2; INSERT INTO t VALUES (3, 0, 0, 0)")
			if mode["mode"] != "copy" {
				m.edit(merged(mode, settings{"zero_dates": "null"}))
				m.sync().to.wantAside("")
				target.want(rows, "1,NULL,NULL,NULL 2,NULL,NULL,NULL 3,NULL,NULL,NULL")
			}
			if scanned := show(m.scan("t")); strings.Count(scanned, "null") != 9 {
				t.Errorf("verify would see\n%s", scanned)
			}
		})
	}
}

func TestWhichDatesBecomeNull(t *testing.T) {
	d := open(t, my)
	d.sql("CREATE TABLE t (id date PRIMARY KEY, a date, b date, c time); INSERT INTO t VALUES (0, 0, '2020-05-00', 0)")
	for setting, want := range map[string]string{
		"keep":         "insert t 0000-00-00,0000-00-00,2020-05-00,00:00:00",
		"null":         "insert t 0000-00-00,,2020-05-00,00:00:00",
		"null_invalid": "insert t 0000-00-00,,,00:00:00",
	} {
		d.feedWith(settings{"mode": "copy", "zero_dates": setting}).want(want)
	}
	d.feedWith(settings{"query": "SELECT a, b FROM t", "name": "q", "zero_dates": "null"}).want("insert q ,2020-05-00")
}
