package receive

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/xflow-etl/xflow/core/internal/held"
	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// abandonOrphans gives up the rows that a stream has kept for loads which the files no longer have.
// dir has a folder for each load, and stream names the stream's in that.
func abandonOrphans(e *env, target *Target, dir, stream string) error {
	loads, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, load := range loads {
		if !load.IsDir() || len(target.sinksNamed(load.Name())) > 0 {
			continue
		}
		if err := abandon(e, target, load.Name(), filepath.Join(dir, load.Name(), stream)); err != nil {
			return err
		}
	}
	return nil
}

// abandon doubts the tables of a load's queue at every load here, since any may be that one renamed.
// It then moves the queue's folder, so that its rows are never applied after later ones.
func abandon(e *env, target *Target, load, dir string) error {
	queue, err := held.Open(dir)
	if err != nil || queue.Last() == nil {
		return err
	}
	reason := fmt.Sprintf("load %q kept the rows of a held table, and has gone; if this is that load, it may lack the deletes among them. "+
		"xflow verify ends this doubt once the table has no row that the source lacks", load)
	var doubts []sdk.Doubt
	for _, table := range queue.Waiting() {
		doubts = append(doubts, sdk.Doubt{Table: table, Reason: reason})
	}
	for _, s := range target.sinks {
		if err := e.Blocks.Doubts(s.block).Report("", doubts); err != nil {
			return err
		}
	}
	moved := fmt.Sprintf("%s.abandoned-%d", dir, time.Now().UnixMicro())
	if err := os.Rename(dir, moved); err != nil {
		return err
	}
	e.Log.Warn("the rows that waited for a load which has gone will not be applied, and may be removed", "load", load, "folder", moved)
	return disk.SyncDir(filepath.Dir(dir))
}
