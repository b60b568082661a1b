package dbtest

import (
	"errors"
	"testing"
)

// The server has not been started again, so it cannot have been restored.
func TestSlotThatIsLostAsTheLogTakesOverIsHealedWithDeletes(t *testing.T) {
	t.Parallel()
	for emits := range 3 {
		d := open(t, pg)
		d.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
		f := d.feed()
		f.read()
		f.switchTo("log", nil)
		if err := f.try(emits); !errors.Is(err, errCrash) {
			must(t, err)
		}
		f.stopWAL()
		must(t, postgresServer.DropSlots(d.address))
		f.switchTo("log", nil)
		f.read()
		f.wantSparedOnly("")
	}
}
