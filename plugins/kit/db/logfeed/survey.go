package logfeed

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A surveyor has the log record the planned tables, and brings the ledger up to date with them.
type surveyor struct {
	block  block
	conn   tables.Conn
	log    Log
	ledger *ledger
}

func (s *surveyor) survey(ctx context.Context, planner capture.Planner) (*site, error) {
	warnings, err := s.log.Check(ctx, s.block.options.Limit)
	if err != nil {
		return nil, err
	}
	// The shape is taken first, so that no change can slip between it and the survey.
	at := &site{block: s.block, conn: s.conn, log: s.log, checked: time.Now()}
	if at.shape, err = s.log.Shape(ctx); err != nil {
		return nil, err
	}
	plan, err := s.plan(ctx, planner, at)
	if err != nil {
		return nil, err
	}
	if len(at.followed) == 0 && plan.Refusal != nil && !s.ledger.started() {
		return nil, plan.Refusal
	}
	if err := writeNote(at); err != nil {
		return nil, err
	}
	// Even if none is left, a table that is now refused must not stay published: its updates might fail.
	if err := s.log.Publish(ctx, at.list()); err != nil {
		return nil, err
	}
	if len(at.followed) == 0 && plan.Refusal != nil {
		return nil, plan.Refusal
	}
	begun, err := capture.Begun(ctx, s.block.env)
	if err != nil {
		return nil, err
	}
	x := &examiner{site: at, ledger: s.ledger, begun: begun}
	if x.restart, err = s.ensureLog(ctx, begun, warnings); err != nil {
		return nil, err
	}
	if err := s.noteRenames(ctx, at); err != nil {
		return nil, err
	}
	if err := x.examineAll(ctx); err != nil {
		return nil, err
	}
	for _, t := range at.followed {
		t.record.legacy().Describe(t.Unit)
		tables.SetFromLog(&t.Sent)
	}
	return at, plan.Report(ctx, s.block.env)
}

// plan gives the site the tables that can be followed, as yet with no records. It changes nothing in the database.
func (s *surveyor) plan(ctx context.Context, planner capture.Planner, at *site) (*capture.Plan, error) {
	var known []tables.Ref
	for _, r := range s.ledger.sorted() {
		if _, found := tables.Named(known, r.Table); !found {
			known = append(known, tables.Ref{Name: r.Table})
		}
	}
	plan, err := capture.NewPlan(ctx, s.conn, planner, known)
	if err != nil {
		return nil, err
	}
	for _, u := range plan.Units {
		verdict, err := s.log.Judge(ctx, u.Local)
		if err != nil {
			return nil, fmt.Errorf("capture table %q: %w", u.Local.Name, err)
		}
		if verdict.Refusal != "" {
			plan.Refuse(u, verdict.Refusal)
			continue
		}
		plan.Doubt(u, verdict.Doubts)
		s.warnIfNew(u, verdict.Warnings)
		at.followed = append(at.followed, &followed{Table: capture.NewTable(u)})
	}
	at.trails, err = s.findTrails(ctx)
	return plan, err
}

func (s *surveyor) warnIfNew(u *snapshot.Unit, warnings []string) {
	if r := s.ledger.records[recordKey(u.Sent.Name)]; r != nil && !r.Left {
		return
	}
	for _, warning := range warnings {
		s.block.env.Log.Warn(warning, "table", u.Local.Name)
	}
}

// A restart says whether a survey has had to start the log anew.
type restart int

const (
	continued restart = iota
	// sameLog means that some of the log was lost, and otherLog that the database may be another, or a restored one.
	sameLog
	otherLog
)

const otherMode = "the log was not read while the block had another mode"

// missed returns the reason for healing every table.
func missed(cause string) string { return cause + ", so changes may have been missed" }

// ensureLog starts the log, unless it can be read from the ledger's place. It asks for healing if anything may have been missed.
func (s *surveyor) ensureLog(ctx context.Context, begun bool, warnings []string) (restart, error) {
	before := s.ledger.position
	status, err := s.log.Status(ctx, before.Place)
	if err != nil {
		return continued, err
	}
	cause := cmp.Or(status.Lost, s.ledger.lost)
	switch {
	case s.ledger.started() && cause == "":
		return continued, nil
	case s.ledger.started():
	case begun:
		cause = otherMode
	case status.Kept > 0:
		cause = "the node's state has lost its place in the log"
	default:
		cause = ""
	}
	place, err := s.log.Start(ctx)
	if err != nil {
		return continued, err
	}
	for _, warning := range warnings {
		s.block.env.Log.Warn(warning)
	}
	s.ledger.position = position{Serial: before.Serial, Started: max(time.Now().UnixMicro(), before.Started+1), Place: place}
	s.ledger.lost = ""
	// Offsets mean nothing in another log.
	for _, r := range s.ledger.sorted() {
		r.Outdated, r.Void = 0, 0
		s.ledger.put(r)
	}
	s.ledger.putCatalog(catalog{Renamed: s.ledger.catalog.Renamed, Scanned: place.Offset})
	if cause != "" {
		s.ledger.heal("", missed(cause))
	}
	switch {
	case before.Started == 0:
		return continued, nil
	case place.Identity == before.Identity:
		return sameLog, nil
	}
	return otherLog, nil
}
