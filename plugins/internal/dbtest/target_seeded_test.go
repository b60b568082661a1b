package dbtest

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

func TestFirstCopyWarnsOfRowsThatWereThere(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		d.sql(`CREATE TABLE seeded (id int PRIMARY KEY); CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO seeded VALUES (7)`)
		l, log := d.loggingLoader(nil, "local")
		copies := []*sdk.Rows{ofDatabase("seeded: id*", "1"), ofDatabase("fresh: id*", "1")}
		for _, run := range copies {
			run.First = true
		}
		l.write(copies...).write(copies...)
		if text := log.String(); strings.Count(text, "had rows before") != 1 || !strings.Contains(text, "table=seeded") {
			t.Errorf("it logged:\n%s", text)
		}
	})
}
