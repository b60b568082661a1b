package status

import (
	"strings"
	"testing"
	"time"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/internal/schedule"
)

func textOf(r *Report) string {
	var text strings.Builder
	for _, line := range r.Lines(0) {
		for _, span := range line {
			text.WriteString(span.Text)
		}
		text.WriteString("\n")
	}
	return text.String()
}

func TestWhatWaitsAtTheSourceIsShown(t *testing.T) {
	held := End{Hold: Trouble{Reason: "the outbox is full", Since: ago(9)}}
	for _, c := range []struct {
		end      End
		source   SourceBacklog
		state    State
		shown    string
		problems int
	}{
		{source: SourceBacklog{Changes: 100_000}, state: Waiting, shown: "100,000 changes waiting"},
		{source: SourceBacklog{UnreadBytes: 5000}, state: Waiting, shown: "5.0 kB of log unread"},
		{end: held, source: SourceBacklog{Changes: 1}, state: Held, shown: "1 change waiting", problems: 1},
		{source: SourceBacklog{KeptBytes: 7000, LimitBytes: 9000}, state: Idle, shown: "7.0 kB of log kept, of at most 9.0 kB"},
		{source: SourceBacklog{KeptBytes: 8000, LimitBytes: 9000}, state: Idle, shown: "may keep only 9.0 kB", problems: 1},
		{source: SourceBacklog{KeptBytes: 5 << 20, LimitBytes: 10 << 30}, state: Idle, shown: "5.0 MiB of log kept, of at most 10 GiB"},
		{source: SourceBacklog{KeptBytes: 9e9, LimitBytes: 10e9}, state: Idle, shown: "may keep only 10 GB", problems: 1},
		{source: SourceBacklog{KeptBytes: 39 << 20, LimitBytes: 40 << 20}, state: Idle, shown: "may keep only 40 MiB", problems: 1},
		{source: SourceBacklog{Error: "it is down"}, state: Idle, shown: "not known: it is down"},
	} {
		r := report(Options{}, sender(c.end, func(s *Sight) { s.Sources = map[string]SourceBacklog{key.Task: c.source} }))
		if text := textOf(r); r.Stream(key).State != c.state || len(r.Problems) != c.problems || !strings.Contains(text, c.shown) {
			t.Errorf("%+v has the problems %q, and shows:\n%s", c.source, r.Problems, text)
		}
	}
}

func TestDriftIsAProblemWhileThePipelineIsAudited(t *testing.T) {
	sight := sender(End{}, func(s *Sight) {
		s.Audits = []store.AuditSummary{{
			Task: key.Task, Recipient: key.To, Repairs: store.Repairs{Audited: 4},
			AuditRun: store.AuditRun{Began: ago(70).UnixMicro(), Ended: ago(30).UnixMicro(), Failure: "it is locked", Failed: ago(5).UnixMicro()},
			Notable:  []store.Finding{{Table: "t", Compared: ago(40).UnixMicro(), Missing: 1, Different: 2000}, {Table: "scrap", Skipped: "it has no key"}},
		}}
	})
	c, routes := files()
	if r := Build(c, routes, []Sight{sight}, Options{}, now); len(r.Problems) > 0 || r.Stream(key).Audit != nil {
		t.Errorf("with no audit, the problems are %q", r.Problems)
	}
	c.Pipelines[0].Audit = &config.Audit{Schedule: schedule.Every(time.Hour)}
	r := Build(c, routes, []Sight{sight}, Options{}, now)
	if len(r.Problems) != 2 || !r.Stream(key).Audit.Next.Equal(ago(70).Add(time.Hour)) {
		t.Errorf("the problems are %q, of %+v", r.Problems, r.Stream(key).Audit)
	}
	for _, part := range []string{`table "t"`, "1 missing, 2,000 different", "cannot finish", "it is locked", "audited 30s ago", "4 rows repaired", "1 table not compared"} {
		if text := textOf(r); !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
