package wal

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

const (
	// mostUnseen is how many transactions are remembered before those that are visible are forgotten.
	mostUnseen = 1 << 18
	// visibleWait is how long a commit may stay invisible before the stream holds.
	visibleWait = 30 * time.Second
)

// begin notes a transaction for Visible.
func (s *stream) begin(xid uint32) error {
	s.unseen = append(s.unseen, xid)
	if len(s.unseen) < mostUnseen {
		return nil
	}
	return s.aside(func(ctx context.Context, conn tables.Conn) error { return s.forgetVisible(ctx, conn) })
}

func (s *stream) Visible(ctx context.Context) error { return s.awaitVisible(ctx, s.session) }

func (s *stream) awaitVisible(ctx context.Context, session tables.Session) error {
	if len(s.unseen) == 0 {
		return nil
	}
	visible, err := poll(ctx, visibleWait, func() (bool, error) {
		err := s.forgetVisible(ctx, session)
		return len(s.unseen) == 0, err
	})
	if visible || err != nil {
		return err
	}
	return fmt.Errorf("transaction %d is committed in the log, but other sessions cannot see it yet; it may be waiting for a synchronous standby", s.unseen[0])
}

func (s *stream) forgetVisible(ctx context.Context, session tables.Session) error {
	rows, err := tables.Texts(ctx, session, "SELECT pg_current_snapshot()")
	if err != nil {
		return err
	}
	now, err := parseSnapshot(rows[0][0])
	if err != nil {
		return err
	}
	s.unseen = slices.DeleteFunc(s.unseen, now.sees)
	return nil
}

// A snapshot says which transactions have ended. It has their IDs as the log does, without their epoch.
type snapshot struct {
	// next is the first after all that have ended, and open has those before it that have not.
	next uint32
	open []uint32
}

// parseSnapshot takes text such as "10:20:10,14,15".
func parseSnapshot(text string) (snapshot, error) {
	var ids []uint32
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ':' || r == ',' }) {
		id, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return snapshot{}, fmt.Errorf("read snapshot %q: %w", text, err)
		}
		ids = append(ids, uint32(id))
	}
	if len(ids) < 2 {
		return snapshot{}, fmt.Errorf("%q is not a snapshot", text)
	}
	return snapshot{next: ids[1], open: ids[2:]}, nil
}

// sees compares round the circle of IDs, as the server does.
func (s snapshot) sees(xid uint32) bool {
	return int32(xid-s.next) < 0 && !slices.Contains(s.open, xid)
}
