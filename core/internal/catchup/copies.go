package catchup

import (
	"context"
	"errors"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// WaitForCopies is [Waiter.Wait] for a source that only copies, and so does not know what has changed since.
// It has the tables compared, and those that differ copied again. compare must also tally tables with no key.
func (w *Waiter) WaitForCopies(ctx context.Context, compare func(context.Context) ([]verify.TableReport, error)) (Status, error) {
	to := w.Stream.To
	first := to.State().Last == 0 && !to.State().Copying
	s, err := w.Wait(ctx)
	if err != nil || to.State().Retired {
		return s, err
	}
	var reports []verify.TableReport
	obstacle := verify.Comparable(to.Route)
	if obstacle == nil {
		w.Tell([]string{"the source only copies, so its tables are being compared with those at " + to.Route.To})
		reports, err = compare(ctx)
	}
	if errors.Is(err, service.ErrCannotScan) {
		obstacle, err = err, nil
	}
	if err != nil {
		return s, err
	}
	if slices.ContainsFunc(reports, func(r verify.TableReport) bool { return r.Skipped == verify.NoTables }) {
		obstacle = errors.New(verify.NoTables)
	}
	stale, left := judgeCopies(reports)
	// A copy that began after the call has all that was committed before it.
	if obstacle != nil && !first {
		left.concern("the source only copies, and may have changed since it did (xflow resync copies it again); it cannot be compared: %s", obstacle)
	}
	if len(stale) > 0 {
		if err := to.ResyncTables(stale, "xflow wait found that these had changed"); err != nil {
			return s, err
		}
		s, err = w.Wait(ctx)
	}
	s.add(left)
	return s, err
}

// judgeCopies returns the tables that another copy would bring up to date, and what none would.
func judgeCopies(reports []verify.TableReport) (stale []string, left Status) {
	for _, r := range reports {
		found := r.Counts()
		switch {
		case r.Skipped == verify.NoKey && r.Source != r.Target:
			left.concern("table %q is not known to be equal at %s, and has no key, so another copy would double its rows", r.Table, r.To)
		case found.Missing+found.Different+r.Changing > 0:
			stale = union(stale, []string{r.SourceTable()})
		}
		if found.Extra > 0 {
			left.concern("table %q has %s at %s that the source lacks, since a copy deletes nothing; xflow verify --repair does",
				r.Table, terminal.Count(found.Extra, "row"), r.To)
		}
	}
	return stale, left
}
