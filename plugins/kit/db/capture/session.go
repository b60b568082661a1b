package capture

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A session keeps a connection, and the reader that was prepared in it.
type session struct {
	feeds   *succession
	planner Planner

	// mu is held through each use, since a Wait that was cancelled may outlast its call.
	mu   sync.Mutex
	link tables.Link
	conn tables.Conn
	// current is valid while prepared is set.
	current  follower
	prepared bool
}

// A follower is a reader, and whether its units have had their copies.
type follower struct {
	Reader
	copied bool
}

// use calls f with a live connection. The other methods, but for close, are called only by f.
func (s *session) use(ctx context.Context, f func(tables.Conn) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link.Use(ctx, func(conn tables.Conn) error {
		if conn != s.conn {
			// The database may have crashed, or been restored.
			s.drop()
			s.conn = conn
		}
		err := f(conn)
		if err == nil {
			return nil
		}
		s.drop()
		if adviser, ok := conn.(Adviser); ok {
			return adviser.Advise(ctx, err)
		}
		return err
	})
}

// follow calls f with a reader, and again with a new one for as long as it returns [ErrReplan].
func (s *session) follow(ctx context.Context, f func(*follower) error) error {
	for {
		if !s.prepared {
			reader, err := s.feeds.Prepare(ctx, s.conn, s.planner)
			if err != nil {
				return err
			}
			s.current = follower{Reader: reader}
			s.prepared = true
		}
		if err := f(&s.current); !errors.Is(err, ErrReplan) {
			return err
		}
		s.drop()
	}
}

// wait reports whether it is time to read, as it is whenever there is no reader.
func (s *session) wait(ctx context.Context) (due bool, err error) {
	if !s.prepared {
		return true, nil
	}
	due, err = s.current.Wait(ctx)
	if errors.Is(err, ErrReplan) {
		s.drop()
		return true, nil
	}
	return due, err
}

// rewind starts a call from xflow.
func (s *session) rewind(ctx context.Context) error {
	moved, err := s.feeds.rewind(ctx)
	if moved {
		s.drop()
	}
	return err
}

// closeReader is given one that is dropped. Nothing that it held is needed again, so a failure does no harm.
func closeReader(r Reader) {
	if closer, ok := r.(io.Closer); ok {
		_ = closer.Close()
	}
}

// drop forgets the reader.
func (s *session) drop() {
	closeReader(s.current.Reader)
	s.current = follower{}
	s.prepared = false
}

func (s *session) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop()
	return errors.Join(s.feeds.Close(), s.link.Close())
}
