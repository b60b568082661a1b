package verify

import (
	"context"

	"github.com/xflow-etl/xflow/sdk"
)

const (
	// mendRows is how many differing rows a mender remembers.
	mendRows = 200_000
	// The rounds of a mender, from 0. From stubbornRound it also sends the rows that have been
	// changing each time. In pausedRound it keeps the source's changes back meanwhile, so that
	// none can overtake it. It ends with lastRound, unless more rows differed than it could remember.
	stubbornRound = 1
	pausedRound   = 2
	lastRound     = 3
)

// A Remit says what [Verifier.Check] may do.
type Remit struct {
	// Write sends the rows that are missing or different, and Delete removes those that
	// [Result.Repair] would.
	Write, Delete bool
	// Final says that no later check will be allowed more. Without it, one that finds rows which
	// it may not delete returns after its writes, and leaves the next to compare again.
	Final bool
	// Prove compares again until no row has been changing every time.
	Prove bool
}

// An injector is the part of a [Sender] that a mender needs.
type injector interface {
	CatchUp(context.Context) error
	Inject(ctx context.Context, produce func(emit func(*sdk.Rows) error) error) error
	Watch(see func(batch []byte)) (stop func())
}

// A mender compares one table with one load, and repairs it, until that is proved equal or makes no progress.
//
// A row is proved once it has been seen equal, or the whole of it has entered the stream.
// From then on the source's changes keep it so.
type mender struct {
	comparison *Comparison
	sender     injector
	batch      sdk.Limits
	may        Remit
	// isBehind reports whether the source has gone back. Nothing is then deleted, since
	// the target may have the only copy of what it has lost.
	isBehind func() (bool, error)
	// limit bounds the rows that it remembers.
	limit int
}

func (m *mender) run(ctx context.Context) (out Outcome, err error) {
	m.comparison.limit = m.limit
	overflowed := false
	for round := 0; ; round++ {
		found, err := m.comparison.Run(ctx)
		if err != nil {
			return out, err
		}
		// The comparison has read the source to its end, which is when a restore is noticed.
		if out.Behind, err = m.isBehind(); err != nil {
			return out, err
		}
		if out.Behind {
			m.may.Delete, m.may.Final = false, true
		}
		progress := round == 0 || found.Differing < out.Left.Total()
		m.note(&out, found)
		unsure := m.may.Prove && out.Unsure > 0 && (m.may.Write || found.Differing == 0)
		worthAnother := unsure || (progress && m.canMend(found))
		mayGoOn := round < lastRound || (overflowed && progress)
		if !worthAnother || !mayGoOn {
			return out, nil
		}
		overflowed = found.overflow
		cost, err := m.repair(ctx, found, round)
		out.Cost = out.Plus(cost)
		if err != nil {
			return out, err
		}
		if err := m.sender.CatchUp(ctx); err != nil || (out.Deletes > 0 && m.may.Write && !m.may.Final) {
			return out, err
		}
	}
}

// note puts a comparison's findings in the outcome.
func (m *mender) note(out *Outcome, found *Result) {
	out.Left = found.counts()
	if !out.Compared {
		out.Found = out.Left
	}
	out.Compared = true
	out.Rows = found.SourceRows
	out.Kept, out.Others = found.Kept, found.Others
	out.Unsure = found.unsureCount
	out.Deletes = 0
	if !m.may.Delete {
		out.Deletes = max(out.Left.Extra-found.Kept, 0)
	}
}

func (m *mender) canMend(found *Result) bool {
	c := found.counts()
	return (m.may.Write && c.Missing+c.Different > 0) || (m.may.Delete && c.Extra > found.Kept)
}

// repair sends what it may, and has the next comparison attend to the rows that are not yet proved.
func (m *mender) repair(ctx context.Context, found *Result, round int) (cost Cost, err error) {
	settled := func(ID) bool { return false }
	if m.may.Write {
		m.choose(found, round)
		if found.everyRow || round >= pausedRound {
			cost, err = m.sendPaused(ctx, found)
			settled = found.sends
		} else {
			o := newOvertaking(m.comparison.Table, found.drift)
			cost, err = m.sendBeside(ctx, found, o)
			settled = o.settled
		}
	}
	if err != nil {
		return Cost{}, err
	}
	m.comparison.unproved = nil
	if !found.everyRow && (found.overflow || found.unsureCount > int64(len(found.unsure))) {
		return cost, nil
	}
	m.comparison.unproved = map[ID]bool{}
	for _, rows := range []map[ID]drifted{found.drift, found.unsure} {
		for id := range rows {
			if !settled(id) {
				m.comparison.unproved[id] = true
			}
		}
	}
	return cost, nil
}

// choose says which rows a repair sends. If there are more than it can remember, that is all of them.
func (m *mender) choose(found *Result, round int) {
	c := found.counts()
	writes := c.Missing + c.Different
	found.keepExtra = !m.may.Delete
	// Extra rows that stay would be remembered in place of the writes in every round.
	crowdedOut := len(found.drift) == 0 || found.inherited || (found.keepExtra && m.may.Final)
	found.everyRow = writes > int64(m.limit) || (writes > 0 && crowdedOut && !found.writes())
	if !m.may.Prove || round < stubbornRound {
		return
	}
	found.everyRow = found.everyRow || found.unsureCount > int64(len(found.unsure))
	for id, d := range found.unsure {
		if d.kind != Extra {
			found.drift[id] = d
		}
	}
}

func (m *mender) scan(ctx context.Context) func(emit func(*sdk.Rows) error) error {
	return func(emit func(*sdk.Rows) error) error { return m.comparison.Rows(ctx, emit) }
}

// sendPaused keeps the source's changes back while it reads the table, as a copy does.
func (m *mender) sendPaused(ctx context.Context, found *Result) (Cost, error) {
	var cost Cost
	err := m.sender.Inject(ctx, func(emit func(*sdk.Rows) error) error {
		return found.Repair(m.comparison.Table, m.batch, m.scan(ctx), func(rows *sdk.Rows) error {
			cost = cost.Plus(costOf(rows))
			return emit(rows)
		})
	})
	if err != nil {
		// The work may outlast an Inject that was given up, so its count is not read.
		return Cost{}, err
	}
	return cost, nil
}

// sendBeside reads the table while the source's changes go on, and takes its turn only for each batch.
func (m *mender) sendBeside(ctx context.Context, found *Result, o *overtaking) (cost Cost, err error) {
	defer m.sender.Watch(o.see)()
	err = found.Repair(m.comparison.Table, m.batch, m.scan(ctx), func(rows *sdk.Rows) error {
		// They are copied, since the work may outlast an Inject that is given up.
		var records []sdk.Row
		for _, row := range rows.All() {
			records = append(records, row.Clone())
		}
		var admitted *sdk.Rows
		err := m.sender.Inject(ctx, func(emit func(*sdk.Rows) error) error {
			admitted = o.admit(records)
			if admitted.Len() == 0 {
				return nil
			}
			return emit(admitted)
		})
		if err == nil {
			cost = cost.Plus(costOf(admitted))
		}
		return err
	})
	return cost, err
}

func costOf(rows *sdk.Rows) Cost {
	cost := Cost{RepairBytes: int64(rows.Size())}
	for _, row := range rows.All() {
		if row.Op == sdk.OpDelete {
			cost.Deleted++
		} else {
			cost.Written++
		}
	}
	return cost
}
