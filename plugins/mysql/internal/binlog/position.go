package binlog

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/dump"
)

const (
	positionVersion = 1
	// offsetBits leaves room for a file of 64 GiB, as one transaction may make it.
	offsetBits = 36
)

// A point is a place in one server's files.
type point struct {
	File   string `json:"file,omitempty"`
	Offset uint64 `json:"offset,omitempty"`
	// Stamp tells the file from another of its name: it has when it was made, and by which server. It is 0 if that is not known.
	Stamp uint64 `json:"stamp,omitempty"`
}

func stampIn(description *dump.Event) uint64 {
	return uint64(description.Timestamp)<<32 | uint64(description.ServerID)
}

// fileNumber returns the number that a file's name ends with.
func fileNumber(name string) uint64 {
	n, _ := strconv.ParseUint(name[strings.LastIndexByte(name, '.')+1:], 10, 64)
	return n
}

// order returns its [logfeed.Position.Offset].
func (p point) order() uint64 { return fileNumber(p.File)<<offsetBits | p.Offset }

// A position is what a [logfeed.Position.Detail] holds.
type position struct {
	Version int `json:"version"`
	point
	// GTIDs has the transactions before it. It is nil if the last had no GTID.
	GTIDs *string `json:"gtids,omitempty"`
	// Host and Unlogged are [variables.host] and [variables.unlogged], as they were when the stream began.
	Host     string `json:"host,omitempty"`
	Unlogged string `json:"unlogged,omitempty"`
	// Prepared has the XA transactions before it that have no outcome yet.
	Prepared []prepared `json:"prepared,omitempty"`
}

func (p position) encode() logfeed.Position {
	detail, _ := json.Marshal(p) // It has only numbers and strings.
	return logfeed.Position{Offset: p.order(), Detail: string(detail)}
}

func decodePosition(stored logfeed.Position) (p position, err error) {
	if err := json.Unmarshal([]byte(stored.Detail), &p); err != nil {
		return p, fmt.Errorf("read the stored place in the binary log: %w", err)
	}
	if p.Version != positionVersion {
		return p, fmt.Errorf("the stored place in the binary log is of version %d, and this build reads %d; upgrade xflow", p.Version, positionVersion)
	}
	return p, nil
}

// parseGTIDs returns nil for nil.
func parseGTIDs(text *string, mariaDB bool) (mysql.GTIDSet, error) {
	switch {
	case text == nil:
		return nil, nil
	case mariaDB:
		return mysql.ParseMariadbGTIDSet(*text)
	}
	return mysql.ParseMysqlGTIDSet(strings.ReplaceAll(*text, "\n", ""))
}

// A history is the GTIDs of the transactions that have been read.
type history struct {
	// set is nil since a transaction that had none. previous is then what the file's start listed, while no such one has followed.
	set, previous mysql.GTIDSet
}

func (h *history) text() *string {
	if h.set == nil {
		return nil
	}
	return new(h.set.String())
}

// add notes an event that starts a transaction, or lists those of earlier files.
func (h *history) add(e *dump.Event) (err error) {
	defer func() {
		// go-mysql's decoders trust the sizes in an event, and a log need have no checksums.
		if recover() != nil {
			err = dump.ErrMalformed
		}
	}()
	c := dump.NewCursor(e.Body)
	switch e.EventType {
	case replication.ANONYMOUS_GTID_EVENT:
		*h = history{}
	case replication.PREVIOUS_GTIDS_EVENT:
		if set, err := mysql.DecodeMysqlGTIDSet(e.Body); err == nil {
			h.previous = set
		}
	case replication.MARIADB_GTID_EVENT:
		gtid := &mysql.MariadbGTID{ServerID: e.ServerID, SequenceNumber: c.Uint(8), DomainID: uint32(c.Uint(4))}
		if set, ok := h.set.(*mysql.MariadbGTIDSet); ok {
			// The set's own method would log a number that goes back.
			set.Sets[gtid.DomainID] = gtid
		}
	case replication.GTID_EVENT:
		c.Take(1)
		return h.addMySQL(&replication.GTIDEvent{SID: c.Take(replication.SidLength), GNO: int64(c.Uint(8))})
	case replication.GTID_TAGGED_LOG_EVENT:
		var tagged replication.GtidTaggedLogEvent
		if tagged.Decode(e.Body) != nil {
			return dump.ErrMalformed
		}
		return h.addMySQL(&tagged.GTIDEvent)
	}
	return c.Err()
}

func (h *history) addMySQL(e *replication.GTIDEvent) error {
	source, err := uuid.FromBytes(e.SID)
	if err != nil {
		return dump.ErrMalformed
	}
	if h.set == nil {
		h.set = h.previous
	}
	if set, ok := h.set.(*mysql.MysqlGTIDSet); ok {
		set.AddGTIDWithTag(source, e.Tag, e.GNO)
	}
	return nil
}
