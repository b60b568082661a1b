package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestCopyForOneRecipientKeepsWhatTheOthersAreOwed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	from, near, far := w.database("sqlite", "from"), w.database("sqlite", "near"), w.database("sqlite", "far")
	from.exec("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 1), (2, -1), (3, -9)")
	configure := func(least int) {
		rule := fmt.Sprintf("transform \"validate\" {\nrules = { \"too small\" = row.n >= %d }\n}\n", least)
		w.write("main.hcl", threeNodes+"pipeline \"p\" {\n"+from.block("extract", `at = "station"`)+rule+
			near.block("load", `at = "centre"`, "create = true")+far.block("load", `at = "bureau"`, "create = true")+"}\n")
	}
	const rows = "SELECT id FROM t ORDER BY id"
	configure(0)
	w.once(3)

	// Row 2 now passes, and row 3 is refused again.
	configure(-1)
	w.command(0, "resync", "p", "--to", "centre")
	w.once(3)
	near.has(rows, "1;2")
	far.has(rows, "1")
	if n := w.count("station", "SELECT count(*) FROM aside"); n != 2 {
		t.Fatalf("%d items are set aside, want one for each row that bureau lacks", n)
	}

	configure(-9)
	w.command(0, "aside", "retry", "--all", "--broker", w.broker)
	near.has(rows, "1;2;3")
	far.has(rows, "1;2;3")
}

func TestCopyOfFilesForOneRecipientWarnsOfWhatTheOthersLack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	near, far := w.database("sqlite", "near"), w.database("sqlite", "far")
	configure := func(most int) {
		rule := block(`transform "validate"`, fmt.Sprintf(`rules = { "too high" = row.ph <= %d }`, most))
		w.write("main.hcl", threeNodes+pipeline("p", inbox(at("station")), parseCSV, rule,
			near.block("load", at("centre"), intoReadings), far.block("load", at("bureau"), intoReadings)))
	}
	const warning = "the others may lack them"
	w.write("in/a.csv", "id,ph\n1,7\n2,15\n")
	configure(14)
	w.once(3)
	w.command(0, "resync", "p", "--to", "centre")
	if log := w.once(3); strings.Contains(log, warning) {
		t.Errorf("the row is still set aside, but:\n%s", log)
	}

	configure(15)
	w.command(0, "resync", "p", "--to", "centre")
	w.contains(w.once(0), warning)
	w.command(0, "resync", "p", "--to", "bureau")
	w.once(0)
	far.has("SELECT id FROM readings ORDER BY id", "1;2")
}
