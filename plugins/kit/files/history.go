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

// records yields those whose keys start with prefix, in key order.
func (h *history) records(ctx context.Context, prefix string) iter.Seq2[namedRecord, error] {
	return func(yield func(namedRecord, error) bool) {
		for entry, err := range h.state(ctx, prefix) {
			var r namedRecord
			if err == nil {
				r.name, r.record, err = parseRecord(entry)
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// each visits the records whose keys start with prefix, in key order.
func (h *history) each(ctx context.Context, prefix string, visit func(name string, r record) error) error {
	for r, err := range h.records(ctx, prefix) {
		if err == nil {
			err = visit(r.name, r.record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lookup returns the record under a key, if there is one.
func (h *history) lookup(ctx context.Context, key string) (r record, known bool, err error) {
	// Of the keys that start with this one, it comes first.
	for entry, err := range h.state(ctx, key) {
		if err != nil || entry.Key != key {
			return record{}, false, err
		}
		_, r, err := parseRecord(entry)
		return r, true, err
	}
	return record{}, false, nil
}

// isEmpty reports whether no key starts with prefix.
func (h *history) isEmpty(ctx context.Context, prefix string) (bool, error) {
	for _, err := range h.state(ctx, prefix) {
		return false, err
	}
	return true, nil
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
