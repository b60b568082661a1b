package logfeed

import (
	"context"
	"fmt"
	"time"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A surveyor has the log record the planned tables, and brings the ledger up to date with them.
type surveyor struct {
	block  block
	conn   tables.Conn
	log    Log
	ledger *ledger
	// noteSighting is the watcher's.
	noteSighting func(run string) error
	// run is the [Status.Run] that it last saw.
	run string
}

func (s *surveyor) survey(ctx context.Context, planner capture.Planner) (*site, error) {
	warnings, err := s.log.Check(ctx, s.block.options.Limit)
	if err != nil {
		return nil, err
	}
	// The shape is taken first, so that no change can slip between it and the survey.
	at := &site{block: s.block, conn: s.conn, log: s.log, checked: time.Now(), renewed: s.ledger.lost != nil}
	if at.shape, err = s.log.Shape(ctx); err != nil {
		return nil, err
	}
	if at.labels, err = marks.Labels(ctx, s.conn); err != nil {
		return nil, err
	}
	plan, err := s.plan(ctx, planner, at)
	if err != nil {
		return nil, err
	}
	if len(at.followed) == 0 && plan.Refusal != nil && !s.ledger.started() {
		return nil, plan.Refusal
	}
	fresh, err := s.fresh(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.block.checkAddress(ctx, s.log, s.ledger.position.Place); err != nil {
		return nil, err
	}
	if err := writeNote(at, fresh); err != nil {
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
	lost, err := s.gap(ctx, begun, fresh)
	if err != nil {
		return nil, err
	}
	at.setUp = lost != nil || !s.ledger.started()
	if at.setUp {
		if err := s.start(ctx, lost, warnings); err != nil {
			return nil, err
		}
	}
	at.run = s.run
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
	planner.SetWitness(func(ctx context.Context) (map[string][]string, error) { return s.ledger.formerNames(ctx, s.log) })
	defer planner.SetWitness(nil)
	plan, err := capture.NewKeyedPlan(ctx, s.conn, planner, known)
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
	return plan, s.findTrails(ctx, at)
}

func (s *surveyor) warnIfNew(u *snapshot.Unit, warnings []string) {
	if r := s.ledger.records[recordKey(u.Sent.Name)]; r != nil && !r.Left {
		return
	}
	for _, warning := range warnings {
		s.block.env.Log.Warn(warning, "table", u.Local.Name)
	}
}
