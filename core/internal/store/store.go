// Package store is a node's durable state: an SQLite index with the task log,
// and a plain file for each body in the outbox.
package store

import (
	"context"
	"database/sql"
	_ "embed" // for the schema
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/xflow-etl/xflow/internal/disk"
)

// Version is the format of a node's folder, kept as SQLite's user_version.
const Version = 1

// ErrInUse is why a running node's folder cannot be opened.
var ErrInUse = errors.New("in use by another xflow process")

//go:embed schema.sql
var schema string

// A Store is one node's folder, locked against other processes.
type Store struct {
	dir  string
	lock *flock.Flock
	// reader never waits for a commit.
	reader *sql.DB

	mu     sync.Mutex
	writer *sql.DB
	// synced says whether the writer's commits wait for the disk.
	synced bool

	// rollbacks are those that Open has found.
	rollbacks []Rollback

	// watch is nil unless the node is running.
	watch atomic.Pointer[Watch]

	logMu   sync.Mutex
	pending []Event
}

// Open locks a node's folder, making it if it is new.
func Open(dir string) (s *Store, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := errors.Join(disk.MkdirAll(filepath.Join(dir, "outbox"), 0o700), disk.MkdirAll(filepath.Join(dir, "spool"), 0o700)); err != nil {
		return nil, err
	}
	s = &Store{dir: dir, lock: flock.New(filepath.Join(dir, "lock")), synced: true}
	// A visitor that looks at the lock holds it for a moment.
	patience, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	if free, err := s.lock.TryLockContext(patience, 20*time.Millisecond); err != nil && patience.Err() == nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	} else if !free {
		return nil, fmt.Errorf("%s is %w", dir, ErrInUse)
	}
	if err := s.connect(); err != nil {
		return nil, err
	}
	if err := s.reconcile(); err != nil {
		return nil, errors.Join(err, s.release())
	}
	return s, nil
}

// Visit opens the folder of a node that may be running, for a command that
// reports on it or marks items. It fails with [os.ErrNotExist] if the node has never run.
func Visit(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		_, err = os.Stat(filepath.Join(dir, "state.db"))
	}
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, lock: flock.New(filepath.Join(dir, "lock")), synced: true}
	return s, s.connect()
}

func (s *Store) connect() error {
	path := filepath.Join(s.dir, "state.db")
	if err := s.open(path); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", path, err), s.release())
	}
	return nil
}

func (s *Store) open(path string) (err error) {
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	dsn := file.String() + "?_pragma=busy_timeout(10000)"
	if s.writer, err = openDB(dsn + "&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_txlock=immediate"); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	if s.reader, err = openDB(dsn + "&_pragma=query_only(1)"); err != nil {
		return err
	}
	s.reader.SetMaxOpenConns(2)
	if err := s.ensureSchema(); err != nil {
		return err
	}
	return s.ensureDoubts()
}

func (s *Store) ensureSchema() error {
	return s.update(durable, func(tx *sql.Tx) error {
		var found int
		if err := tx.QueryRow(`PRAGMA user_version`).Scan(&found); err != nil || found == Version {
			return err
		}
		if found != 0 {
			return fmt.Errorf("it has format version %d; this build reads version %d", found, Version)
		}
		if bodies, _ := os.ReadDir(s.bodyPath("")); len(bodies) > 0 {
			return fmt.Errorf("it is missing or empty, but the outbox beside it holds %d packets; restore it, or move the whole folder away", len(bodies))
		}
		_, err := tx.Exec(schema + fmt.Sprintf("PRAGMA user_version = %d;", Version))
		return err
	})
}

// Running reports, of a visited folder, whether its node is running.
func (s *Store) Running() bool {
	lock := flock.New(s.lock.Path())
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Dir returns the node's folder.
func (s *Store) Dir() string { return s.dir }

// Close writes what is left of the task log, and unlocks the folder.
func (s *Store) Close() error { return errors.Join(s.FlushLog(), s.release()) }

func (s *Store) release() error {
	var errs []error
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	return errors.Join(append(errs, s.lock.Close())...)
}

// A commit is durable when update returns, or lazy: safe from a crash of the
// process, but not from a power cut.
const (
	durable = true
	lazy    = false
)

// update runs a transaction. It takes no context, as a commit is never abandoned.
func (s *Store) update(synced bool, run func(*sql.Tx) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if synced != s.synced {
		mode := map[bool]string{durable: "FULL", lazy: "NORMAL"}[synced]
		if _, err := s.writer.Exec(`PRAGMA synchronous = ` + mode); err != nil {
			return err
		}
		s.synced = synced
	}
	tx, err := s.writer.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	if err := run(tx); err != nil {
		_ = tx.Rollback()
		return err
	}
	if w := s.watch.Load(); w != nil {
		defer w.Touch()
	}
	return tx.Commit()
}

type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

// each runs a query, and scans each row into the fields that dest gives.
func each[T any](db querier, dest func(*T) []any, query string, args ...any) iter.Seq2[*T, error] {
	return scanned(dest, func() (*sql.Rows, error) { return db.Query(query, args...) })
}

// scanned is [each] for any way to run a query, such as a prepared statement.
func scanned[T any](dest func(*T) []any, query func() (*sql.Rows, error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		rows, err := query()
		if err != nil {
			yield(nil, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			item := new(T)
			if err := rows.Scan(dest(item)...); !yield(item, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}
}

func collect[T any](db querier, dest func(*T) []any, query string, args ...any) ([]T, error) {
	return gather(each(db, dest, query, args...))
}

func gather[T any](items iter.Seq2[*T, error]) (list []T, err error) {
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		list = append(list, *item)
	}
	return list, nil
}

func only[T any](v *T) []any { return []any{v} }
