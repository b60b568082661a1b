package files

import (
	"context"
	"errors"
	"iter"

	"github.com/xflow-etl/xflow/sdk"
)

// A history says what a source has sent. Its records are in the source's state, which
// only a [packer] changes. What Finish and Copy learn is in the data folder.
type history struct {
	state    func(ctx context.Context, prefix string) iter.Seq2[sdk.Entry, error]
	removals *removals
	missed   *missed
	// clock is for Read and Copy alone.
	clock clock
}

func openHistory(env *sdk.Env) (*history, error) {
	removals, err := openRemovals(env.DataDir)
	if err != nil {
		return nil, err
	}
	missed, err := openMissed(env.DataDir)
	if err != nil {
		return nil, err
	}
	return &history{state: env.State, removals: removals, missed: missed, clock: clock{last: max(removals.begun, missed.copied)}}, nil
}

// isValid reports whether a record still shows that every recipient has been sent the file under its name.
func (h *history) isValid(r record) (bool, error) {
	if r.ID == "" || h.missed.has(r) {
		return false, nil
	}
	outcome, err := h.removals.outcomeOf(r)
	return outcome != taken, err
}

// each visits the records whose keys start with prefix, in key order.
func (h *history) each(ctx context.Context, prefix string, visit func(name string, r record) error) error {
	for entry, err := range h.state(ctx, prefix) {
		if err != nil {
			return err
		}
		name, r, err := parseRecord(entry)
		if err == nil {
			err = visit(name, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recordOf returns the record of a name that is present, or the zero record.
func (h *history) recordOf(ctx context.Context, name string) (record, error) {
	// Of the keys that start with a name's own, that one comes first.
	for entry, err := range h.state(ctx, recordKey(name)) {
		if err != nil || entry.Key != recordKey(name) {
			return record{}, err
		}
		_, r, err := parseRecord(entry)
		return r, err
	}
	return record{}, nil
}

var errTooMany = errors.New("too many records")

// read returns, by name, the records whose keys start with prefix; or nil if there are more than most.
func (h *history) read(ctx context.Context, prefix string, most int) (map[string]record, error) {
	records := map[string]record{}
	err := h.each(ctx, prefix, func(name string, r record) error {
		if len(records) == most {
			return errTooMany
		}
		records[name] = r
		return nil
	})
	if errors.Is(err, errTooMany) {
		return nil, nil
	}
	return records, err
}
