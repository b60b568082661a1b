package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/route"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/terminal"
)

// An Audit is how the audits of one stream stand.
type Audit struct {
	// Last is when one last finished. Next is when another is due, unless one is under way.
	Last     time.Time `json:"last,omitzero"`
	Next     time.Time `json:"next,omitzero"`
	Underway bool      `json:"underway,omitempty"`
	// Failure is why the latest cannot finish.
	Failure Trouble `json:"failure,omitzero"`
	Drift   []Drift `json:"drift"`
	// Skipped has, by table, why it cannot be compared.
	Skipped map[string]string `json:"skipped,omitempty"`
	// Repaired counts the rows that audits have ever mended.
	Repaired int64 `json:"repaired_rows"`
}

// A Drift is the rows in which a table differed when it was last compared.
type Drift struct {
	Table     string    `json:"table"`
	Missing   int64     `json:"missing"`
	Extra     int64     `json:"extra"`
	Different int64     `json:"different"`
	Audited   time.Time `json:"audited"`
}

// counts leaves out the kinds of which there are none, as in "2 missing, 1 different".
func (d Drift) counts() string {
	var parts []string
	for i, n := range []int64{d.Missing, d.Extra, d.Different} {
		if n > 0 {
			parts = append(parts, humanize.Comma(n)+" "+[]string{"missing", "extra", "different"}[i])
		}
	}
	return strings.Join(parts, ", ")
}

// addComparisons gives a stream what its sender has stored of audits and healings.
func (j *judge) addComparisons(s *Stream, r *route.Stream) {
	sights := j.sights[r.From]
	if sights == nil {
		return
	}
	var stored store.AuditSummary
	if i := slices.IndexFunc(sights[0].Audits, func(a store.AuditSummary) bool { return a.Task == r.Task && a.Recipient == r.To }); i >= 0 {
		stored = sights[0].Audits[i]
	}
	s.Healed = stored.Healed
	settings := r.Pipeline.Audit
	if settings == nil || s.State == Retired || r.From != r.Origin || r.Pipeline.Comparable(r.Origin, r.To) != nil {
		return
	}
	a := &Audit{Last: timeOf(stored.Ended), Underway: stored.Underway, Drift: []Drift{}, Repaired: stored.Audited}
	s.Audit = a
	if stored.Began != 0 && !stored.Underway {
		a.Next = settings.Schedule.Next(time.UnixMicro(stored.Began)).UTC()
	}
	if stored.Failure != "" {
		a.Failure = Trouble{Reason: stored.Failure, Since: timeOf(stored.Failed)}
	}
	for _, f := range stored.Notable {
		if f.Skipped == "" {
			a.Drift = append(a.Drift, Drift{Table: f.Table, Missing: f.Missing, Extra: f.Extra, Different: f.Different, Audited: timeOf(f.Compared)})
			continue
		}
		if a.Skipped == nil {
			a.Skipped = map[string]string{}
		}
		a.Skipped[f.Table] = f.Skipped
	}
}

func timeOf(microseconds int64) time.Time {
	if microseconds == 0 {
		return time.Time{}
	}
	return time.UnixMicro(microseconds).UTC()
}

// AuditProblems lists the tables that have drifted, and the audits that cannot finish.
func (r *Report) AuditProblems() (problems []string) {
	for _, s := range r.Streams {
		if s.Audit == nil {
			continue
		}
		for _, d := range s.Audit.Drift {
			problems = append(problems, fmt.Sprintf("table %q of %s has drifted: %s, as audited at %s; xflow verify %s lists the rows",
				d.Table, s.Name(), d.counts(), terminal.Moment(d.Audited, r.Time), s.Pipeline))
		}
		if f := s.Audit.Failure; f.Reason != "" {
			problems = append(problems, fmt.Sprintf("the audit of %s cannot finish, since %s: %s", s.Name(), terminal.Moment(f.Since, r.Time), f.Reason))
		}
	}
	return problems
}

// describe says when a stream was audited, and what that has done.
func (a *Audit) describe(now time.Time) string {
	parts := []string{"not audited yet"}
	if !a.Last.IsZero() {
		parts[0] = "audited " + terminal.Age(now.Sub(a.Last)) + " ago"
	}
	switch {
	case a.Underway:
		parts = append(parts, "an audit is under way")
	case a.Next.After(now):
		parts = append(parts, "next at "+terminal.Moment(a.Next, now))
	}
	if a.Repaired > 0 {
		parts = append(parts, terminal.Count(a.Repaired, "row")+" repaired so far")
	}
	if len(a.Skipped) > 0 {
		parts = append(parts, terminal.Count(len(a.Skipped), "table")+" not compared")
	}
	return strings.Join(parts, "; ")
}
