package dbtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres"
	"github.com/xflow-etl/xflow/sdk"
)

func TestForeignKeysOfPartitions(t *testing.T) {
	d := open(t, pg)
	d.sql(`CREATE TABLE z (id int PRIMARY KEY);
		CREATE TABLE m (id int PRIMARY KEY, z int) PARTITION BY RANGE (id);
		CREATE TABLE m1 PARTITION OF m (FOREIGN KEY (z) REFERENCES z) FOR VALUES FROM (0) TO (9);
		CREATE TABLE m2 PARTITION OF m FOR VALUES FROM (9) TO (99) PARTITION BY RANGE (id);
		CREATE TABLE m21 PARTITION OF m2 (FOREIGN KEY (z) REFERENCES z) DEFAULT;
		CREATE TABLE a (id int PRIMARY KEY, m int REFERENCES m1);
		CREATE TABLE b (id int PRIMARY KEY, m int REFERENCES m)`)
	var order []string
	for _, run := range d.reader(settings{"tables": []string{"a", "m", "z"}}).read() {
		order = append(order, run.Table.Name)
	}
	if got := strings.Join(order, " "); got != "z m a" {
		t.Errorf("the tables were copied in the order %s", got)
	}

	dialect, err := postgres.Dialect(sdk.Secret(d.address))
	must(t, err)
	conn, err := dialect.Connect(t.Context())
	must(t, err)
	defer conn.Close()
	for name, want := range map[string]string{
		"m": "z:true", "m1": "z:false", "a": "m1:false m:true", "b": "m1:true m21:true m2:true m:false",
	} {
		table, err := conn.Describe(t.Context(), tables.Ref{Name: name, SQL: name})
		must(t, err)
		var got []string
		for _, p := range table.Parents {
			got = append(got, fmt.Sprintf("%s:%t", p.Table, p.Partial))
		}
		slices.Sort(got)
		if strings.Join(got, " ") != want {
			t.Errorf("the parents of %s are %q, want %s", name, got, want)
		}
	}
}
