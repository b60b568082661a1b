package wal

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgoutput"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/pgsql"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/publication"
	"github.com/xflow-etl/xflow/plugins/postgres/internal/walsender"
)

// flushWait is how long another session's commit is given to flush the log.
const flushWait = 2 * time.Millisecond

// A stream implements [logfeed.Stream].
type stream struct {
	session publication.Conn
	conn    *walsender.Conn
	reader  *pgoutput.Reader
	// start is where the slot was when it was opened.
	start pglogrepl.LSN
	// side is for the questions that Next has, since it may not use the log's session. Most streams never connect it.
	side *tables.Link
	// waiting has the events of the latest message that Next has not given yet.
	waiting []logfeed.Event
	// unseen has the IDs of the transactions that have begun, and may not be visible yet.
	unseen []uint32
}

// Stream implements [logfeed.Log].
func (l *Log) Stream(ctx context.Context, from logfeed.Position, list []*tables.Table) (logfeed.Stream, error) {
	layouts := make([]pgoutput.Table, len(list))
	for i, t := range list {
		var err error
		if layouts[i], err = l.layout(ctx, t); err != nil {
			return nil, fmt.Errorf("describe table %q: %w", t.Name, err)
		}
	}
	conn, confirmed, err := l.connect(ctx, pglogrepl.LSN(from.Offset))
	if err != nil {
		return nil, err
	}
	s := &stream{session: l.conn, conn: conn, start: confirmed, side: &tables.Link{Dialect: l.config.Dialect}}
	values := pgoutput.Values{Read: l.config.ReadValue, Recoder: pgoutput.NewRecoder(l.config.Encoding, s.convert)}
	s.reader = pgoutput.NewReader(pgoutput.NewDecoder(layouts, values, s.ancestors), confirmed, from)
	return s, nil
}

// connect returns a connection that will give all that follows a position, and the earlier one at which it starts.
func (l *Log) connect(ctx context.Context, from pglogrepl.LSN) (*walsender.Conn, pglogrepl.LSN, error) {
	s, err := l.slot.awaitFree(ctx)
	if err != nil {
		return nil, 0, err
	} else if loss := s.loss(from); loss != nil {
		return nil, 0, loss
	}
	conn, err := walsender.Open(ctx, l.config.Server, s.name, "proto_version '1'", "publication_names '"+l.name+"'")
	if err != nil {
		return nil, 0, adviseDial(err)
	}
	// Only now can nobody else move the slot.
	s, err = l.slot.read(ctx)
	switch {
	case err != nil:
	case s.loss(from) != nil:
		err = s.loss(from)
	case s.reader != conn.Backend && s.reader != "":
		err = errElsewhere
	default:
		return conn, s.confirmed, nil
	}
	conn.Close()
	return nil, 0, err
}

func (s *stream) Next(ctx context.Context) (*logfeed.Event, error) {
	for len(s.waiting) == 0 {
		message, err := s.conn.Receive(ctx)
		if pgsql.Code(err) == "42704" {
			// Each later try would stop at the same change.
			return nil, missed("the publication was missing for a while")
		} else if err != nil {
			return nil, err
		}
		if message.Data == nil {
			s.waiting, err = s.reader.Advance(message.Read)
		} else {
			s.waiting, err = s.reader.Read(message.Data)
		}
		if errors.Is(err, pgoutput.ErrDiverged) {
			return nil, behind(wentBack)
		} else if err != nil {
			return nil, err
		}
	}
	e := &s.waiting[0]
	s.waiting = s.waiting[1:]
	if e.Kind == logfeed.Begin {
		return e, s.begin(s.reader.Transaction())
	}
	return e, nil
}

// aside runs f in the stream's own session. No call's context bounds it, since Next must lose nothing when that ends.
func (s *stream) aside(f func(context.Context, tables.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return s.side.Use(ctx, func(conn tables.Conn) error { return f(ctx, conn) })
}

// convert has the server turn one character of its own encoding into UTF-8. It returns "" if that cannot be done.
func (s *stream) convert(character []byte) (unicode string, err error) {
	err = s.aside(func(ctx context.Context, conn tables.Conn) error {
		rows, err := tables.Texts(ctx, conn, "SELECT convert_from(decode(?, 'hex'), getdatabaseencoding())", hex.EncodeToString(character))
		if _, refused := errors.AsType[*tables.Violation](err); refused {
			return nil
		} else if err == nil {
			unicode = rows[0][0]
		}
		return err
	})
	return unicode, err
}

// ancestors lists the tables that a relation is a partition of. The transaction that is being read may have made it.
func (s *stream) ancestors(relation uint32) (oids []uint32, err error) {
	err = s.aside(func(ctx context.Context, conn tables.Conn) error {
		s.unseen = append(s.unseen, s.reader.Transaction())
		if err := s.awaitVisible(ctx, conn); err != nil {
			return err
		}
		rows, err := tables.Texts(ctx, conn, "SELECT relid::oid FROM pg_partition_ancestors(?::oid)", fmt.Sprint(relation))
		for _, row := range rows {
			oid, _ := strconv.ParseUint(row[0], 10, 32)
			oids = append(oids, uint32(oid))
		}
		return err
	})
	return oids, err
}

// Target commits a message to the log if nothing else flushes its end. The server decodes only what is on
// disk, which an asynchronous commit is not at first, and the records of an open transaction may not be for long.
func (s *stream) Target(ctx context.Context) (uint64, error) {
	target, flushed, err := ends(ctx, s.session)
	if err == nil && flushed < target {
		time.Sleep(flushWait)
		_, flushed, err = ends(ctx, s.session)
	}
	if err == nil && flushed < target {
		err = s.session.Alter(ctx, "SET LOCAL synchronous_commit = local", "SELECT pg_logical_emit_message(true, 'xflow', '')")
	}
	s.conn.Ping()
	return uint64(target), err
}

func (s *stream) Confirm(at logfeed.Position) {
	// Older servers would move the slot back.
	if lsn := pglogrepl.LSN(at.Offset); lsn > s.start {
		s.conn.Confirm(lsn)
	}
}

func (s *stream) Close() error {
	s.conn.Close()
	return s.side.Close()
}
