package difftest

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// judgeLog adds what a mode that reads a log promises to the judging of a run.
func (r *runner) judgeLog(ctx context.Context, standing []doubt) error {
	// Such a mode heals or doubts, and never only warns.
	clear(r.xflow.warned)
	if needless := needlessDoubts(r.c, r.xflow.raised); len(needless) > 0 && !r.disturbed {
		return &Failure{Symptom: NeedlessDoubt, Detail: fmt.Sprint(needless)}
	}
	if unhealed := unhealedDoubts(r.c, r.last, standing); len(unhealed) > 0 {
		return &Failure{Symptom: Unhealed, Detail: fmt.Sprint(unhealed), table: unhealed[0].Table}
	}
	if len(r.xflow.raised) > 0 {
		r.note("-- doubts were raised: %s", r.xflow.raised)
		if len(standing) == 0 {
			r.result.Announced[Healed] = true
		}
	}
	litter, err := r.databases[source].texts(ctx, logDialects[r.c.Pair.Kinds[source]].listLitter())
	if len(litter) > 0 {
		return &Failure{Symptom: Littered, Detail: fmt.Sprint(litter)}
	}
	return err
}

// needlessDoubts returns those for which plain writes give no cause. The one cause
// is a cascade on MySQL, which is not in its log.
func needlessDoubts(c *Case, raised map[string]string) map[string]string {
	needless := maps.Clone(raised)
	maps.DeleteFunc(needless, func(name, _ string) bool {
		t, _ := c.table(name)
		return c.Pair.Kinds[source] == MySQL && t.reference.cascades()
	})
	return needless
}

// unhealedDoubts returns those that xflow should have ended by itself. It cannot while the target
// refuses rows, for a table that has gone, or where it does not know a renamed table's rows for its own.
// Nor may it delete rows while the whole source is in doubt for having gone back, or a table for having been replaced.
func unhealedDoubts(c *Case, last comparison, standing []doubt) []doubt {
	wentBack := slices.ContainsFunc(standing, func(d doubt) bool {
		return (d.Table == "" && !d.Heal) || (d.Table != "" && strings.Contains(d.Reason, "the only copy"))
	})
	if len(last.aside) > 0 || c.renamesTable() || wentBack {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(standing), func(d doubt) bool { return !d.Heal || !last.has(d.Table) })
}

var (
	// ofXflows matches a refusal over something that only xflow makes.
	ofXflows = regexp.MustCompile(`(?i)xflow_|publication|replica identity`)
	// ofLocks matches one over a lock. The application's sessions never wait for each other.
	ofLocks = regexp.MustCompile(`(?i)deadlock|lock wait timeout|lock timeout`)
)

// blame returns a failure if xflow is why a statement was refused. The manual allows
// triggers to be in the way of DDL, and their set-up to deadlock with a write.
func blame(mode Mode, a action, attempts []attempt) error {
	if !mode.ReadsLog && a != write {
		return nil
	}
	for _, tried := range attempts {
		if tried.refusal == nil {
			continue
		}
		why := tried.refusal.Error()
		if ofXflows.MatchString(why) || mode.ReadsLog && ofLocks.MatchString(why) {
			return &Failure{Symptom: WriteFailed, Detail: tried.statement + "\n" + why}
		}
	}
	return nil
}
