package cutover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/delivery"
	"github.com/xflow-etl/xflow/core/internal/send"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/sdk"
)

// errWritten is why a cut-over fails whose source is being written.
var errWritten = errors.New("the source is still being written; stop the application, and run this again")

func written(format string, args ...any) error {
	return fmt.Errorf("%w (%s)", errWritten, fmt.Sprintf(format, args...))
}

// A watermark is where a source stood once all that it had was in the stream.
type watermark struct {
	position delivery.Position
	// numbered are its tables that have handed out ids.
	numbered []sdk.Table
}

func readWatermark(ctx context.Context, to *send.Recipient) (watermark, error) {
	state := to.State()
	m := watermark{position: delivery.Position{Epoch: state.Epoch, Seq: state.Last}}
	source := to.Scanner()
	defer source.Close()
	var err error
	m.numbered, err = source.ReadCounters(ctx)
	if err != nil && !errors.Is(err, service.ErrNoCounters) {
		return m, fmt.Errorf("read the source's counters: %w", err)
	}
	return m, nil
}

func (m watermark) lastIDs() map[[2]string]int64 {
	ids := map[[2]string]int64{}
	for _, t := range m.numbered {
		for _, c := range t.Columns {
			ids[[2]string{t.Name, c.Name}] = c.LastID()
		}
	}
	return ids
}

// checkSame fails if the source has moved from m to later. An id may be handed out with no row
// committed, as to a transaction that is still open. Packets say nothing of a source that copies on a timer.
func (m watermark) checkSame(later watermark, copies bool) error {
	before := m.lastIDs()
	for at, id := range later.lastIDs() {
		if id != before[at] {
			return written("table %q has handed out an id meanwhile", at[0])
		}
	}
	if !copies && later.position != m.position {
		return written("changes have come meanwhile")
	}
	return nil
}

// checkTallies fails unless the source's tables, when read again, are as they were compared.
func checkTallies(reports []verify.TableReport, now map[string]verify.Tally) error {
	compared := map[string]bool{}
	for _, r := range reports {
		compared[r.TallyName()] = true
		if r.Skipped != verify.NoTables && now[r.TallyName()] != r.Source {
			return written("table %q has changed meanwhile", r.Table)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if !compared[name] {
			return written("table %q has been made meanwhile", name)
		}
	}
	return nil
}
