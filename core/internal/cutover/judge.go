package cutover

import (
	"errors"
	"fmt"

	"github.com/xflow-etl/xflow/core/internal/terminal"
	"github.com/xflow-etl/xflow/core/internal/verify"
)

// judge returns the source's side of tables that are all equal.
func judge(reports []verify.TableReport) (tables []Table, err error) {
	var differing int64
	for _, r := range reports {
		t := Table{Load: r.Load, Name: r.TallyName(), Tally: r.Source}
		differing += r.Differing
		switch {
		case r.Skipped == verify.NoTables:
			// A load of files beside the database is no part of what takes the source's place.
			continue
		case r.Skipped == verify.OfChanges:
			return nil, fmt.Errorf("table %q cannot take its source's place: %s", r.Table, r.Skipped)
		case r.Changing > 0:
			return nil, fmt.Errorf("table %q is being written at one end; stop that, and run this again", r.Table)
		case r.Source == r.Target || r.Differing > 0:
		case r.Skipped == verify.NoKey:
			return nil, fmt.Errorf("table %q differs: it has %s here and %d at %s, and no key by which to name them",
				r.Table, terminal.Count(r.Source.Rows, "row"), r.Target.Rows, r.To)
		case r.Others > 0:
			t.Variance = Shared
		case r.Source.Rows != r.Target.Rows:
			return nil, fmt.Errorf("table %q differs: it has %s here and %d at %s, since some of them share a key",
				r.Table, terminal.Count(r.Source.Rows, "row"), r.Target.Rows, r.To)
		default:
			t.Variance = Respelled
		}
		tables = append(tables, t)
	}
	switch {
	case differing > 0:
		return nil, verify.Verdict(reports)
	case len(tables) == 0:
		return nil, errors.New("no table could be compared")
	}
	return tables, nil
}
