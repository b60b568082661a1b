package rig

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

// slotsOf returns the FROM clause for the replication slots of the database at a URL.
func slotsOf(database string) (string, error) {
	parsed, err := url.Parse(database)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf(" FROM pg_replication_slots WHERE database = '%s'", strings.TrimPrefix(parsed.Path, "/")), nil
}

// DropSlots drops the replication slots of the database at a URL, and first
// ends the sessions that use them. A test that makes one on a shared server
// must call it: the slots are few, and each keeps the log of every database.
func (p *Postgres) DropSlots(database string) error {
	// Most tests make none, and this spares them a connection.
	if all, err := os.ReadDir(p.path("data/pg_replslot")); err == nil && len(all) == 0 {
		return nil
	}
	slots, err := slotsOf(database)
	if err != nil {
		return err
	}
	// A slot stays active until its session has gone.
	Eventually(time.Minute, func() bool {
		err = p.Admin("SELECT pg_terminate_backend(active_pid)" + slots + "; SELECT pg_drop_replication_slot(slot_name)" + slots)
		return err == nil
	})
	return err
}

// KeptLog returns how many bytes of log the slots of the database at a URL keep.
func (p *Postgres) KeptLog(database string) (int64, error) {
	slots, err := slotsOf(database)
	if err != nil {
		return 0, err
	}
	kept, err := p.ask("SELECT max(pg_current_wal_lsn() - restart_lsn)" + slots)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(cmp.Or(kept, "0"), 10, 64)
}
