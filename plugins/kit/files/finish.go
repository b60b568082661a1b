package files

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
)

const tokenVersion = 1

// A finishToken lists the files that a batch completed.
type finishToken struct {
	Version int `json:"version"`
	// Batch is the number that the files' records have, if any.
	Batch int64      `json:"batch,omitempty"`
	Files []sentFile `json:"files"`
}

type sentFile struct {
	Name  []byte `json:"name"`
	Stamp stamp  `json:"stamp"`
}

// Finish deletes or archives files that have arrived everywhere.
func (s *Source) Finish(ctx context.Context, data []byte) error {
	var token finishToken
	if err := json.Unmarshal(data, &token); err != nil {
		return fmt.Errorf("finish token: %w", err)
	}
	if token.Version != tokenVersion {
		return fmt.Errorf("finish token has format version %d; this build reads version %d", token.Version, tokenVersion)
	}
	shares := newShares()
	if s.settings.removes() {
		if err := shares.await(ctx, s.env, s.store, s.settings.WaitFor, token.Files); err != nil {
			return err
		}
	}
	d := disposer{store: s.store, after: s.settings.After, ready: s.settings.Ready}
	var first error
	dirs := map[string]bool{}
	err := s.history.removals.during(token.Batch, func() map[string]outcome {
		outcomes := map[string]outcome{}
		for _, f := range token.Files {
			name := string(f.Name)
			if shares.unsent[name] && token.Batch == 0 {
				first = cmp.Or(first, fmt.Errorf("%s has arrived, but stays until the other extracts that read it have sent it", s.store.Location(name)))
				continue
			}
			if shares.unsent[name] {
				outcomes[f.Stamp.id(name)] = postponed
				continue
			}
			removed, err := d.dispose(ctx, name, f.Stamp)
			if removed {
				shares.removed(name)
			} else {
				outcomes[f.Stamp.id(name)] = left
			}
			first = cmp.Or(first, err)
			dirs[path.Dir(name)] = true
		}
		return outcomes
	})
	if err := errors.Join(err, shares.tell()); err != nil {
		return err
	}
	if renamer, ok := s.store.(Renamer); ok {
		for dir := range dirs {
			if err := renamer.SyncFolder(ctx, dir); err != nil && !gone(err) {
				return err
			}
		}
	}
	return first
}
