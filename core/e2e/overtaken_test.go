package e2e

import "testing"

func TestParsersRetryWritesOnlyWhatALaterFileLacked(t *testing.T) {
	w, db := readings(t)
	w.write("in/a.csv", "id,site,ph\n1,old,7.x\n")
	w.once(3)
	w.write("in/b.csv", "id,ph\n1,6\n")
	w.once(0)
	w.configure(db, block(`parse "csv"`))
	w.contains(w.command(0, "aside", "retry", "--all"), "Retried 1 item")
	db.has(`SELECT id, site FROM readings WHERE ph = 6`, "1,old")
}
