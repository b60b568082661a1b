package logfeed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// Former returns the feed that a block of another mode may have had. Until it is retired, it keeps the limit that it had.
func Former(env *sdk.Env, d tables.Dialect) *Feed {
	return New(env, Options{Limit: lastNote(env).Limit}, d)
}

// Continuous implements [capture.Incumbent]. A mode that takes over removes the ledger.
func (f *Feed) Continuous() bool { return f.ledger.stored.started != 0 }

// Name implements [capture.Predecessor].
func (f *Feed) Name() string { return "log" }

// Present implements [capture.Predecessor].
func (f *Feed) Present(ctx context.Context, conn tables.Conn) (bool, error) {
	if err := f.ledger.open(ctx); err != nil {
		return false, err
	}
	if !f.ledger.started() && noted(f.block.env) {
		return false, f.Retire(ctx, conn)
	}
	return f.ledger.started(), nil
}

// Owns implements [capture.Predecessor].
func (f *Feed) Owns(data []byte) bool {
	_, ours, _ := readToken(data)
	return ours
}

// StateKeys implements [capture.Predecessor].
func (f *Feed) StateKeys() []string { return f.ledger.keys() }

// Retire implements [capture.Predecessor].
func (f *Feed) Retire(ctx context.Context, session tables.Conn) error {
	conn, ok := session.(Conn)
	if !ok {
		return nil
	}
	log := conn.Log(f.block.name)
	if err := f.block.checkAddress(ctx, log, Place{}); err != nil {
		return err
	}
	if err := log.Remove(ctx); err != nil {
		return err
	}
	return errors.Join(removeNote(f.block.env), f.watcher.close())
}

// Detach implements [capture.Detacher].
func (f *Feed) Detach(ctx context.Context, conn tables.Conn, force bool) error {
	f.ledger.forget()
	if !force {
		if err := f.refuseUnsent(ctx, conn); err != nil {
			return err
		}
	}
	f.ledger.forget()
	return f.Retire(ctx, conn)
}

// refuseUnsent returns an error if the log has a change that has not reached the outbox.
func (f *Feed) refuseUnsent(ctx context.Context, conn tables.Conn) error {
	const advice = "send them with xflow run --once, or give them up with --force"
	if err := f.ledger.open(ctx); err != nil {
		return err
	}
	logged, ok := conn.(Conn)
	if !ok || !f.ledger.started() {
		return nil
	}
	log := logged.Log(f.block.name)
	from := f.ledger.position.Place
	status, err := log.Status(ctx, from)
	if err != nil {
		return err
	}
	if status.Lost != "" {
		return fmt.Errorf("%s, so there may be changes that have not been sent; %s", status.Lost, advice)
	}
	list, err := f.describeRecorded(ctx, conn)
	if err != nil {
		return err
	}
	unsent := false
	_, err = scan(ctx, log, from.Position, list, func(e *Event) bool {
		unsent = e.Kind == Change || e.Kind == Unknown
		return !unsent
	})
	if unsent {
		return errors.New("the log holds changes that have not been sent; " + advice)
	}
	return err
}

// describeRecorded returns those of the followed tables that are still there.
func (f *Feed) describeRecorded(ctx context.Context, conn tables.Conn) (list []*tables.Table, err error) {
	refs, err := conn.Tables(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range f.ledger.sorted() {
		ref, found := tables.Named(refs, r.Table)
		if !found || r.Left {
			continue
		}
		t, err := conn.Describe(ctx, ref)
		if err != nil {
			return nil, fmt.Errorf("describe table %q: %w", ref.Name, err)
		}
		if t.Key() != nil {
			list = append(list, t)
		}
	}
	return list, nil
}

// Legacies implements [capture.Testator].
func (r *reader) Legacies() map[string]capture.Legacy {
	legacies := map[string]capture.Legacy{}
	for _, t := range r.site.followed {
		legacies[t.Sent.Name] = t.record.legacy()
	}
	return legacies
}

// Inherit implements [capture.Heir].
func (r *reader) Inherit(ctx context.Context, legacies map[string]capture.Legacy) (map[string][]byte, error) {
	for _, t := range r.site.followed {
		if l, ok := legacies[t.Sent.Name]; ok {
			t.record.Copy, t.record.Recopied = l.Copy, l.Recopied
			t.record.FormerNames, t.record.Dropped = l.FormerNames, l.Dropped
			// No copy will cover what came before the survey.
			t.record.Void = 0
			r.ledger.put(t.record)
		}
	}
	// The predecessor has sent all that came before the log began.
	r.ledger.doubts = slices.DeleteFunc(r.ledger.doubts, func(d sdk.Doubt) bool { return d.Reason == missed(otherMode) })
	c, err := r.ledger.checkpoint(ctx)
	return c.State, err
}
