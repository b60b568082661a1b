package cursor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// positionPrefix is followed by a table's ID.
const positionPrefix = "cursor/position-1/"

// A position is how far one table has been followed.
type position struct {
	// Table is its local name.
	Table string `json:"table"`
	shape
	// Copy is when its latest whole copy was ordered, in Unix microseconds. Recopied is set
	// unless that was its first, and Copied once all of it has been emitted.
	Copy     int64 `json:"copy"`
	Recopied bool  `json:"recopied,omitempty"`
	Copied   bool  `json:"copied,omitempty"`
	// Floor is the lowest rank that a poll reads. High is the highest that one has sent, or nearly.
	Floor rank `json:"floor"`
	High  rank `json:"high"`
	// Lists is the number of the last [copyList] that a poll has taken in.
	Lists int64 `json:"lists,omitempty"`
	// Marks are kept for numbers only, oldest first.
	Marks     []mark    `json:"marks,omitempty"`
	Witnesses witnesses `json:"witnesses,omitempty"`
}

// A shape has hashes of the names and types of what a table sends.
type shape struct {
	Cursor  string   `json:"cursor"`
	Key     string   `json:"key"`
	Columns []string `json:"columns"`
	// View is that of a view's definition, if it can be read.
	View string `json:"view,omitempty"`
}

// A mark says that a number had been given out by a time, in Unix microseconds. Once the
// overlap has passed, every transaction that has a lower one has ended.
type mark struct {
	At   int64 `json:"at"`
	High rank  `json:"high"`
}

// marksPerOverlap bounds the marks that are kept.
const marksPerOverlap = 8

// passMarks is given the number that a poll has found given out, and when it began and ended.
func (p *position) passMarks(high rank, began, ended time.Time, overlap time.Duration) {
	for len(p.Marks) > 0 && began.Sub(time.UnixMicro(p.Marks[0].At)) >= overlap {
		p.Floor = max(p.Floor, min(p.Marks[0].High, high))
		p.Marks = p.Marks[1:]
	}
	if high <= p.Floor {
		return
	}
	if n := len(p.Marks); n > 0 && (high <= p.Marks[n-1].High || ended.Sub(time.UnixMicro(p.Marks[n-1].At)) < overlap/marksPerOverlap) {
		return
	}
	p.Marks = append(slices.Clip(p.Marks), mark{At: ended.UnixMicro(), High: high})
}

// readPositions returns them by their tables' IDs.
func readPositions(ctx context.Context, env *sdk.Env) (map[string]position, error) {
	positions := map[string]position{}
	for entry, err := range env.State(ctx, positionPrefix) {
		if err != nil {
			return nil, err
		}
		var p position
		if err := json.Unmarshal(entry.Value, &p); err != nil {
			return nil, fmt.Errorf("entry %q of the node's state is damaged: %w", entry.Key, err)
		}
		positions[strings.TrimPrefix(entry.Key, positionPrefix)] = p
	}
	return positions, nil
}

func (p position) bytes() []byte {
	text, _ := json.Marshal(p) // It has only numbers, names and types.
	return text
}
