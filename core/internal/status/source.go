package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/backlog"
	"github.com/xflow-etl/xflow/core/internal/terminal"
)

// nearLimit is the share of its limit from which the log that a source keeps is a problem.
const nearLimit = 0.8

// A SourceBacklog is what waits at a task's source, and has yet to reach the outbox. See [sdk.Backlog].
type SourceBacklog struct {
	Changes     int64 `json:"changes"`
	UnreadBytes int64 `json:"unread_log_bytes"`
	KeptBytes   int64 `json:"kept_log_bytes"`
	LimitBytes  int64 `json:"log_limit_bytes"`
	// Error says why the source could not be asked. The rest is then not known.
	Error string `json:"error,omitempty"`
}

// SourceBacklogOf returns a reading as it is reported.
func SourceBacklogOf(r backlog.Reading) SourceBacklog {
	if r.Err != nil {
		return SourceBacklog{Error: r.Err.Error()}
	}
	return SourceBacklog{Changes: r.Changes, UnreadBytes: r.UnreadBytes, KeptBytes: r.KeptBytes, LimitBytes: r.LimitBytes}
}

// waits reports whether the source has anything to give. b may be nil.
func (b *SourceBacklog) waits() bool { return b != nil && b.Changes+b.UnreadBytes > 0 }

func (b *SourceBacklog) nearsLimit() bool {
	return b != nil && b.LimitBytes > 0 && float64(b.KeptBytes) >= nearLimit*float64(b.LimitBytes)
}

// describe is empty if there is nothing to say. b may be nil.
func (b *SourceBacklog) describe() string {
	if b == nil {
		return ""
	}
	if b.Error != "" {
		return "what waits at the source is not known: " + b.Error
	}
	var parts []string
	if b.Changes > 0 {
		parts = append(parts, terminal.Count(b.Changes, "change")+" waiting")
	}
	if b.UnreadBytes > 0 {
		parts = append(parts, terminal.Size(b.UnreadBytes)+" of log unread")
	}
	switch {
	case b.LimitBytes > 0:
		kept, limit := terminal.Limit(b.KeptBytes, b.LimitBytes)
		parts = append(parts, fmt.Sprintf("%s of log kept, of at most %s", kept, limit))
	case b.KeptBytes > 0:
		parts = append(parts, terminal.Size(b.KeptBytes)+" of log kept")
	}
	if parts == nil {
		return ""
	}
	return "at the source: " + strings.Join(parts, "; ")
}

// source returns what waits at the source of a stream, or nil if that has not been asked.
func (j *judge) source(key Key) *SourceBacklog {
	for _, s := range j.sights[key.From] {
		if b, known := s.Sources[key.Task]; known {
			return &b
		}
	}
	return nil
}

// logProblems lists the sources whose server is about to keep more log than it may.
func (r *Report) logProblems() (problems []string) {
	for _, s := range r.Streams {
		if !s.Source.nearsLimit() {
			continue
		}
		kept, limit := terminal.Limit(s.Source.KeptBytes, s.Source.LimitBytes)
		text := fmt.Sprintf("the source of %s at %s keeps %s of log for it, and may keep only %s", s.Task, s.From, kept, limit)
		if !slices.Contains(problems, text) {
			problems = append(problems, text)
		}
	}
	return problems
}
