package e2e

import "testing"

func TestMaskHoldsItsStreamWhenItsTableAndEveryColumnAreRenamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source, target := w.database("mysql", ""), w.database("sqlite", "")
	source.exec(`CREATE TABLE customer (customer_id int PRIMARY KEY, customer_ssn varchar(12), n int)`, `INSERT INTO customer VALUES (1, 's1', 5), (2, 's2', 6)`)
	mask := block(`transform "map"`, `tables = ["c*"]`, `set = { customer_ssn = "masked" }`)
	w.write("main.hcl", pipeline("p", source.block("extract", `mode = "log"`), mask, target.block("load", `alter = true`)))
	w.once(0)
	source.exec(`ALTER TABLE customer RENAME TO client, RENAME COLUMN customer_id TO client_id, RENAME COLUMN customer_ssn TO client_ssn`, `UPDATE client SET n = n + 1`)
	w.contains(w.once(1, "--patience", "1s"), "customer_ssn")
	target.has(`SELECT DISTINCT customer_ssn FROM customer`, "masked")
}
