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
	needless := needlessDoubts(r.c, r.xflow.raised)
	maps.DeleteFunc(needless, func(name, _ string) bool { return slices.Contains(r.halved, name) })
	if len(needless) > 0 && !r.disturbed {
		return &Failure{Symptom: NeedlessDoubt, Detail: fmt.Sprint(needless)}
	}
	if unhealed := unhealedDoubts(r.c, r.last, standing); len(unhealed) > 0 {
		return &Failure{Symptom: Unhealed, Detail: fmt.Sprint(unhealed), table: unhealed[0].Table}
	}
	if left := unmended(r.c, r.last, standing); len(left) > 0 {
		return differing(Unhealed, left)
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
// Nor may it delete a target's extra rows where the source may have been restored, if the case gives it cause to think so.
func unhealedDoubts(c *Case, last comparison, standing []doubt) []doubt {
	if len(last.aside) > 0 || c.renamesTable() {
		return nil
	}
	kept := map[string]bool{}
	for _, d := range last.differences {
		if d.rows[source] == nil && c.looksRestored() && spared(standing, d.table) {
			kept[d.table], kept[""] = true, true
		}
	}
	return slices.DeleteFunc(slices.Clone(standing), func(d doubt) bool {
		// A lost log that is taken for a restored one gets a copy, and asks for no healing.
		mistaken := d.fearsRestore() && !c.looksRestored()
		return (!d.Heal && !mistaken) || !last.has(d.Table) || kept[d.Table]
	})
}

// spared reports whether a doubt keeps xflow from deleting a table's rows.
func spared(standing []doubt, table string) bool {
	return slices.ContainsFunc(standing, func(d doubt) bool { return (d.Table == "" || d.Table == table) && d.fearsRestore() })
}

func (d doubt) fearsRestore() bool { return strings.Contains(d.Reason, "the only copy") }

// unmended returns the rows that are missing or wrong in a table that is spared. Its healing or its fresh copy had to send them.
func unmended(c *Case, last comparison, standing []doubt) []difference {
	if len(last.aside) > 0 || c.renamesTable() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(last.differences), func(d difference) bool {
		otherCause := slices.ContainsFunc(standing, func(about doubt) bool { return about.Table == d.table && !about.Heal })
		return d.rows[source] == nil || !spared(standing, d.table) || otherCause
	})
}

// looksRestored reports whether the case does something that the restore of a dump also does.
// MySQL's tables have no identities, so there it counts if one is altered in a log that is lost, or is not captured for a while.
func (c *Case) looksRestored() bool {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(c.steps, func(s step) bool {
			text := strings.Join(slices.Concat(s.before, s.statements), ";")
			return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
		})
	}
	losesLog := slices.ContainsFunc(c.steps, func(s step) bool { return s.action == loseLog })
	return has("RENAME TO", "DROP PUBLICATION", "DROP PRIMARY KEY") || (c.Pair.Kinds[source] == MySQL && losesLog && has("ALTER TABLE"))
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
