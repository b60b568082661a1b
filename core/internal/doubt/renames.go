package doubt

import (
	"encoding/json"
	"fmt"

	"github.com/xflow-etl/xflow/sdk/wire"
)

// A step is what doubts need of one entry of [wire.HintHistory].
type step struct {
	// Revision is when the source found it, in Unix microseconds.
	Revision int64 `json:"revision"`
	// From is the name that the table had before, or is empty.
	From string `json:"from"`
}

// FollowRenames is given each batch of a source. Where a load renames its tables, the doubts
// about a table go with it to its new name, so that they can still be healed or disproved.
func (k Keeper) FollowRenames(batch []byte) error {
	if !k.pipeline.Alters || len(batch) == 0 {
		return nil
	}
	index, _, err := wire.ReadIndex(batch)
	if err != nil {
		return fmt.Errorf("extract: %w", err)
	}
	for _, run := range index.Runs {
		history := wire.History(run.Table)
		if history == nil {
			continue
		}
		name := string(run.Table.GetName())
		var steps []step
		if err := json.Unmarshal(history, &steps); err != nil {
			return fmt.Errorf("extract: the history of table %q is damaged: %w", name, err)
		}
		for _, s := range steps {
			if s.From == "" || s.From == name {
				continue
			}
			if err := k.store.MoveDoubts(k.by, s.From, name, s.Revision); err != nil {
				return err
			}
		}
	}
	return nil
}
