package rig

import (
	"fmt"
	"strings"
	"time"
)

// A Standby is a PostgreSQL that replays another's log, and answers queries that only read.
type Standby struct {
	*Postgres
	primary *Postgres
}

// StartStandby starts a copy of primary in dir.
func StartStandby(dir string, primary *Postgres) (*Standby, error) {
	p, err := newPostgres(dir, primary.bin)
	if err != nil {
		return nil, err
	}
	p.settings = primary.settings
	// For TLS, libpq would look in a home folder that the server's user may not read.
	plain := strings.Replace(primary.AdminURL(), "sslmode=require", "sslmode=disable", 1)
	backup := p.command("pg_basebackup", "-D", p.path("data"), "-d", plain, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	if err := runIn(p.dir, backup); err != nil {
		return nil, err
	}
	if err := p.Start(); err != nil {
		p.Close()
		return nil, err
	}
	return &Standby{Postgres: p, primary: primary}, nil
}

// URL turns the URL of one of the primary's databases into that of its copy.
func (s *Standby) URL(database string) string {
	return strings.Replace(database, s.primary.Address, s.Address, 1)
}

// CatchUp waits until it has replayed all that the primary has committed.
func (s *Standby) CatchUp() error {
	position, err := s.primary.ask("SELECT pg_current_wal_flush_lsn()")
	if err != nil {
		return err
	}
	var replayed string
	Eventually(time.Minute, func() bool {
		replayed, err = s.ask(fmt.Sprintf("SELECT pg_last_wal_replay_lsn() >= '%s'", position))
		return replayed == "t" || err != nil
	})
	if err == nil && replayed != "t" {
		return fmt.Errorf("the standby has not reached %s", position)
	}
	return err
}

// Promote ends the replay, and waits until it takes writes.
func (s *Standby) Promote() error {
	promoted, err := s.ask("SELECT pg_promote()")
	if err == nil && promoted != "t" {
		return fmt.Errorf("the standby at %s was not promoted in time", s.Address)
	}
	return err
}

// FailOver kills the primary, and puts the promoted standby at its address, so that its
// URLs stay valid. The primary's slots are lost, as is what had not been replayed.
func (s *Standby) FailOver() error {
	s.primary.Kill()
	if err := s.Promote(); err != nil {
		return err
	}
	s.Kill()
	awaitClosed(s.primary.Address)
	s.Address = s.primary.Address
	s.databases.Store(s.primary.databases.Load())
	return s.Start()
}
