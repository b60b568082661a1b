package dbtest

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
)

// A mark that was spelled otherwise than the stored one would have its table copied again on an upgrade.
func TestMarksAreAsFrozen(t *testing.T) {
	for kind, schema := range map[string]string{
		lite: `CREATE TABLE t (id int PRIMARY KEY, v varchar(20) COLLATE NOCASE DEFAULT 'x' CHECK (length(v) > 0), g int AS (id * 2));
			CREATE UNIQUE INDEX u ON t (v) WHERE id > 0`,
		my: `CREATE TABLE p (id int PRIMARY KEY);
			CREATE TABLE t (id int PRIMARY KEY, v varchar(20) COLLATE utf8mb4_bin, e enum('a', 'b'), ref int, UNIQUE KEY u (v), CONSTRAINT positive CHECK (id > 0),
				CONSTRAINT parent FOREIGN KEY (ref) REFERENCES p (id) ON DELETE CASCADE ON UPDATE SET NULL);
			CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10), PARTITION top VALUES LESS THAN MAXVALUE)`,
	} {
		t.Run(kind, func(t *testing.T) {
			d := open(t, kind)
			d.sql(schema)
			d.feed().read()
			got := d.lastingMarks()
			data, err := os.ReadFile("../../../testdata/v2/capture/marks-" + kind + ".json")
			must(t, err)
			var want map[string]*buffer.Marks
			must(t, json.Unmarshal(data, &want))
			if kind == my && !strings.Contains(d.sql("SELECT version()"), "MariaDB") {
				maps.DeleteFunc(want["t"].Storage, func(name, _ string) bool {
					return strings.HasPrefix(name, "unique ") || strings.HasPrefix(name, "check ")
				})
				for _, marks := range want {
					delete(marks.Storage, "unique PRIMARY")
				}
			}
			for table := range want {
				if !reflect.DeepEqual(got[table], want[table]) {
					t.Errorf("table %s has the marks\n%+v\nwant\n%+v", table, got[table], want[table])
				}
			}
		})
	}
}

// lastingMarks returns the stored marks by table, with digits masked in those that are times or the server's numbers.
func (d *database) lastingMarks() map[string]*buffer.Marks {
	rows, err := d.query("SELECT record FROM xflow_captures_v1")
	must(d.t, err)
	found := map[string]*buffer.Marks{}
	for _, row := range rows {
		var r buffer.Record
		must(d.t, json.Unmarshal([]byte(row[0]), &r))
		if r.Marks == nil {
			continue
		}
		for name, mark := range r.Marks.Storage {
			if name == "altered" || strings.HasPrefix(name, "id ") {
				r.Marks.Storage[name] = number.ReplaceAllString(mark, "0")
			}
		}
		// A trigger's name changes with its definition, and its mark is then not compared.
		triggers := r.Marks.Triggers
		r.Marks.Triggers = nil
		for _, mark := range triggers {
			r.Marks.Triggers = map[string]string{"any": number.ReplaceAllString(mark, "0")}
		}
		found[r.Table] = r.Marks
	}
	return found
}

var number = regexp.MustCompile(`\d+`)
