package logfeed

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
)

// A descent is what a part of the log shows of where each table has come from. It vouches for a table only if
// no other had any of its names before it, since a target may hold the only copy of that other's rows.
type descent struct {
	// former has the names that a table has had, oldest first, by its present one.
	former map[string][]string
	// leaver has, for each name that a table has left, the first name of the last to do so. That is "" if it was not vouched for.
	// Its keys are in lower case, since a server may take either case for the same name.
	leaver map[string]string
	// wiped is set once any table may have been dropped.
	wiped bool
}

func newDescent() *descent {
	return &descent{former: map[string][]string{}, leaver: map[string]string{}}
}

// take follows one [Schema] event.
func (d *descent) take(e *Event) {
	if e.DiscardsAll {
		clear(d.former)
		d.wiped = true
	}
	for _, name := range e.Discards {
		d.disown(name)
	}
	for _, r := range e.Renames {
		d.rename(r)
	}
}

// disown ends all that is known of the table which has a name, and of any that takes it later.
func (d *descent) disown(name string) {
	maps.DeleteFunc(d.former, func(present string, _ []string) bool { return strings.EqualFold(present, name) })
	d.leaver[strings.ToLower(name)] = ""
}

func (d *descent) rename(r Rename) {
	names := d.former[r.From]
	_, reused := d.leaver[strings.ToLower(r.From)]
	d.disown(r.From)
	if d.wiped || (reused && names == nil) {
		d.disown(r.To)
		return
	}
	names = slices.Concat(names, []string{r.From})
	d.leaver[strings.ToLower(r.From)] = names[0]
	if last, used := d.leaver[strings.ToLower(r.To)]; used && last != names[0] {
		d.disown(r.To)
		return
	}
	d.former[r.To] = names
}

// formerNames implements [lineage.Witness], from the ledger's position to the present end of the log. It changes nothing.
func (l *ledger) formerNames(ctx context.Context, log Log) (map[string][]string, error) {
	if !l.started() || l.lost != nil || l.restart != continued {
		return nil, nil //nolint:nilerr // A log that is lost vouches for nothing, and the survey starts it anew.
	}
	status, err := log.Status(ctx, l.position.Place)
	if err != nil || status.Lost != "" {
		return nil, err
	}
	d := newDescent()
	_, err = scan(ctx, log, l.position.Position, nil, func(e *Event) bool {
		if e.Kind == Schema {
			d.take(e)
		}
		return true
	})
	if _, lost := errors.AsType[*LostError](err); lost {
		return nil, nil
	}
	return d.former, err
}
