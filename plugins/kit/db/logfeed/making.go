package logfeed

import (
	"context"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
)

// Where tables have no identities, only the log shows that one was dropped and restored from a dump. That part
// of the log may be lost, or never written. So a new date that no statement explains is taken for a restore.

// A Dater is a [Log] whose tables have no [marks.Marks.Identity]. Its [Catalog.Shape] changes with
// their dates, and its streams give [Event.Altered].
type Dater interface {
	// Dates returns, by [tables.Ref.Name], when each table was made or last altered, as of
	// some time after every transaction that is in the log now. It leaves out any that it does not know.
	Dates(ctx context.Context) (map[string]string, error)
}

// A making is what a record keeps of its table's date.
type making struct {
	Date string `json:"date"`
	// Changed is the end of the log when the date was last found to be new, or 0. Unexplained is
	// set from then until the log shows a statement about the table, or has been read to there.
	Changed     uint64 `json:"changed,omitempty"`
	Unexplained bool   `json:"unexplained,omitempty"`
}

const (
	remadeUnread   = "it was made again or altered in a part of the log that is lost, or it is another server's table"
	remadeUnlogged = "it was made again or altered with no statement in the log, as when a dump is restored with logging off"
)

// A dating is the tables' dates, and the end of the log after they were read.
type dating struct {
	dates map[string]string
	end   uint64
}

func readDates(ctx context.Context, log Log) (d dating, err error) {
	dater, ok := log.(Dater)
	if !ok {
		return d, nil
	}
	if d.dates, err = dater.Dates(ctx); err != nil {
		return d, err
	}
	d.end, err = log.End(ctx)
	return d, err
}

// date returns a table's making as it is now.
func (x *examiner) date(in *inspection) making {
	now := making{Date: x.dating.dates[in.Local.Name]}
	r := in.before
	switch {
	case r == nil || in.behind || in.replaced():
		// There is nothing to lose, or it is in doubt already.
	case now.Date == r.Making.Date, now.Date == "" && x.ledger.restart == continued:
		return r.Making
	case r.Making.Date == "":
	case x.ledger.restart != continued:
		x.ledger.healSparing(in.Sent.Name, remadeUnread)
	default:
		now.Changed, now.Unexplained = x.dating.end, true
	}
	return now
}

// explain takes a statement about some tables as the cause of their new dates. A survey must have seen what it did.
func (d *decoder) explain(ctx context.Context, altered []int) error {
	for _, i := range altered {
		if i == len(d.site.followed) {
			continue
		}
		if d.begin > d.site.surveyed {
			if err := d.stream.Visible(ctx); err != nil {
				return err
			}
			return capture.ErrReplan
		}
		if r := d.site.followed[i].record; r.Making.Unexplained {
			r.Making.Unexplained = false
			d.ledger.put(r)
		}
	}
	return nil
}

// healUnexplained asks for healing of each table whose new date the log has not explained, now that it has been read to there.
func (d *decoder) healUnexplained() {
	for _, t := range d.site.followed {
		if r := t.record; r.Making.Unexplained && r.Making.Changed <= d.reached {
			r.Making.Unexplained = false
			d.ledger.put(r)
			d.ledger.healSparing(t.Sent.Name, remadeUnlogged)
		}
	}
}
