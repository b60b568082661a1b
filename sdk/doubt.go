package sdk

import (
	"context"
	"log/slog"
)

// A Doubt says that a table or a file may be wrong or missing at the target,
// although no stream is held and nothing is set aside. xflow logs it, shows it
// in its status, and does not end a single run with status 0 while it stands.
type Doubt struct {
	// Table is a table's name as it travels, and File a file's. One of them is set.
	Table, File string
	// Reason says why, and what to do, as in "it has no key, so its changes are
	// not followed; give it one".
	Reason string
}

// A doubter takes one instance's doubts to xflow.
type doubter struct {
	log *slog.Logger
}

func (r doubter) add(ctx context.Context, d Doubt) error { return r.review(ctx, "", []Doubt{d}) }

func (r doubter) review(_ context.Context, _ string, list []Doubt) error {
	for _, d := range list {
		r.log.Warn("in doubt", "table", d.Table, "file", d.File, "reason", d.Reason)
	}
	return nil
}
