package sdk

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// MaxDoubts is how many doubts of one list xflow keeps.
const MaxDoubts = 1000

// TopicPending starts the topic of a review which lists work that the block goes on with by itself, such as
// an index that is being built. `xflow wait` waits for such a doubt to end, and fails on any other.
const TopicPending = "pending"

const longestReason = 2000

// A Doubt says that a table or a file may be wrong or missing at the target,
// although no stream is held and nothing is set aside. xflow logs it, shows it
// in its status, and does not end a single run with status 0 while it stands.
type Doubt struct {
	// Table is a table's name as it travels, and File a file's. With neither,
	// all that the block carries is in doubt.
	Table, File string
	// Reason says why, and what to do, as in "it has no key, so its changes are
	// not followed; give it one".
	Reason string
	// Behind says that the block's own database has gone back, as to a backup. What to
	// do then depends on the pipeline, so xflow adds that to Reason. In a two-way pipeline
	// it also refuses to repair the table from this node. A review ignores it.
	Behind bool
	// Heal asks xflow to mend the table by itself, or every table if Table is "". Once the source
	// has caught up, xflow compares it with each recipient, and sends the rows that differ. The
	// doubt stands until the table is proved equal, and a single run waits for that. Where a stream
	// cannot be compared, xflow makes a fresh copy, and the doubt stays.
	//
	// Asks are coalesced, so a source may ask each time that it has missed something. It should
	// give the same Reason for the same kind of cause. Only a source can ask, and a review ignores it.
	Heal bool
}

// A doubter takes one instance's doubts to xflow.
type doubter struct {
	host     wire.HostClient
	instance uint64
	log      *slog.Logger
}

func (r doubter) add(ctx context.Context, d Doubt) error { return r.report(ctx, "", []Doubt{d}) }

func (r doubter) review(ctx context.Context, topic string, list []Doubt) error {
	if topic == "" {
		return errors.New("a review of doubts needs a topic")
	}
	return r.report(ctx, topic, list)
}

func (r doubter) report(ctx context.Context, topic string, list []Doubt) error {
	req := &wire.ReportRequest{Instance: r.instance, Topic: topic}
	for _, d := range list[:min(len(list), MaxDoubts)] {
		reason := d.Reason[:min(len(d.Reason), longestReason)]
		req.Doubts = append(req.Doubts, &wire.Doubt{
			Table: []byte(d.Table), File: []byte(d.File), Reason: []byte(reason), Behind: d.Behind, Heal: d.Heal,
		})
	}
	_, err := r.host.Report(ctx, req)
	if status.Code(err) == codes.Unimplemented {
		// This xflow keeps no doubts, so its log must do.
		for _, d := range list {
			r.log.Warn("in doubt", "table", d.Table, "file", d.File, "reason", d.Reason)
		}
		return nil
	}
	if err != nil {
		return fmt.Errorf("report what is in doubt: %w", err)
	}
	return nil
}
