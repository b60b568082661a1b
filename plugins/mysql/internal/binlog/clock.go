package binlog

import (
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
)

// commitTime returns when the group that an event starts was committed, in Unix microseconds.
// MySQL's GTID events say that. MariaDB's have only the second in which the committing statement began.
func commitTime(first *dump.Event) int64 {
	// The time follows the flags, the GTID and the logical clock. Its last bit says whether another follows.
	const at, size, more = 42, 7, 1 << 55
	untagged := first.EventType == replication.GTID_EVENT || first.EventType == replication.ANONYMOUS_GTID_EVENT
	if untagged && len(first.Body) >= at+size {
		return int64(dump.LittleEndian(first.Body[at:at+size]) &^ more)
	}
	return int64(first.Timestamp) * 1_000_000
}
