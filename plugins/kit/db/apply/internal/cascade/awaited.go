package cascade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/rowkey"
	"github.com/xflow-etl/xflow/sdk"
)

// topic is that of the doubts about awaited rows, and awaitedFile has them as JSON while they stand.
const (
	topic       = "cascades"
	awaitedFile = "awaited-1.json"
)

// Awaited has the rows that a cascade changed here before their own changes came. A transaction
// that is larger than a batch brings them in the next, but a source with its foreign keys off never
// does. So their tables are in doubt until they have all come.
//
// The rows are kept only in memory. Once they are forgotten, the doubts become ones that only
// verify ends. A file lets another instance see to that: the next after a crash, or the one that
// verify scans with.
type Awaited struct {
	env    *sdk.Env
	tables map[sdk.Doubt]*awaitedRows
	// reported are the doubts that xflow has, once recovered is set.
	reported  []sdk.Doubt
	recovered bool
	// childless has when each table was found to cascade to none that the block loads.
	childless map[string]time.Time
}

type awaitedRows struct {
	index *rowkey.Index
	ids   map[string]bool
}

// NewAwaited returns those of a block.
func NewAwaited(env *sdk.Env) *Awaited {
	return &Awaited{env: env, tables: map[sdk.Doubt]*awaitedRows{}, childless: map[string]time.Time{}}
}

// Empty reports whether no row is awaited.
func (a *Awaited) Empty() bool { return len(a.tables) == 0 }

// ForgetChildless is for when tables may have gained foreign keys.
func (a *Awaited) ForgetChildless() { clear(a.childless) }

// add begins the wait for some rows, and is followed by report. A doubt that stands already is
// withdrawn until then, since it may have been dismissed for the earlier rows.
func (a *Awaited) add(ctx context.Context, doubt sdk.Doubt, index *rowkey.Index, keys [][]sdk.Value) error {
	if a.tables[doubt] == nil {
		a.tables[doubt] = &awaitedRows{index: index, ids: map[string]bool{}}
	}
	for _, key := range keys {
		a.tables[doubt].ids[index.ID(key)] = true
	}
	at := slices.Index(a.reported, doubt)
	if at < 0 {
		return nil
	}
	a.reported = slices.Delete(slices.Clone(a.reported), at, at+1)
	return a.env.Review(ctx, topic, a.reported)
}

// receive ends the wait for the rows of some changes, and for all of a table that is emptied or
// copied again. A change that is set aside counts, since that is reported in its turn.
func (a *Awaited) receive(runs []*sdk.Rows, changes []*batch.Change) {
	for doubt, rows := range a.tables {
		for id := range lastChanges(rows.index, changes) {
			delete(rows.ids, id)
		}
		copied := slices.ContainsFunc(runs, func(run *sdk.Rows) bool { return run.First && !run.Retried && run.Table.Name == doubt.Table })
		emptied := slices.ContainsFunc(changes, func(c *batch.Change) bool {
			return c.Action == batch.Truncate && c.To.Table.Name == rows.index.Table.Name
		})
		if len(rows.ids) == 0 || copied || emptied {
			delete(a.tables, doubt)
		}
	}
}

func (a *Awaited) report(ctx context.Context) error {
	count := 0
	for _, rows := range a.tables {
		count += len(rows.ids)
	}
	list := slices.SortedFunc(maps.Keys(a.tables), func(x, y sdk.Doubt) int {
		return cmp.Or(cmp.Compare(x.Table, y.Table), cmp.Compare(x.Reason, y.Reason))
	})
	if err := a.review(ctx, list); err != nil || count <= mostChildren {
		return err
	}
	return a.GiveUp(ctx)
}

// review keeps the file at least as long as xflow keeps the doubts.
func (a *Awaited) review(ctx context.Context, list []sdk.Doubt) error {
	if slices.Equal(list, a.reported) {
		return nil
	}
	if len(list) > 0 {
		if err := a.store(list); err != nil {
			return fmt.Errorf("note the tables in doubt: %w", err)
		}
	}
	if err := a.env.Review(ctx, topic, list); err != nil {
		return err
	}
	a.reported = list
	if len(list) > 0 || a.env.DataDir == "" {
		return nil
	}
	if err := os.Remove(a.path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (a *Awaited) path() string { return filepath.Join(a.env.DataDir, awaitedFile) }

type storedDoubt struct {
	Table  []byte `json:"table"`
	Reason string `json:"reason"`
}

func (a *Awaited) store(list []sdk.Doubt) error {
	if a.env.DataDir == "" {
		return nil
	}
	stored := make([]storedDoubt, len(list))
	for i, d := range list {
		stored[i] = storedDoubt{[]byte(d.Table), d.Reason}
	}
	return disk.ReplaceJSON(a.path(), stored)
}

// Recover gives up the rows that an earlier process awaited. Only its first call does anything.
func (a *Awaited) Recover(ctx context.Context) error {
	if a.recovered || a.env.DataDir == "" {
		return nil
	}
	var stored []storedDoubt
	if err := disk.ReadJSON(a.path(), &stored); err != nil {
		return err
	}
	a.reported = nil
	for _, d := range stored {
		a.reported = append(a.reported, sdk.Doubt{Table: string(d.Table), Reason: d.Reason})
	}
	err := a.GiveUp(ctx)
	a.recovered = err == nil
	return err
}

// forgetIfGivenUp stops waiting if another instance has given the rows up, and so removed the file.
func (a *Awaited) forgetIfGivenUp() {
	if len(a.reported) == 0 || a.env.DataDir == "" {
		return
	}
	if _, err := os.Stat(a.path()); errors.Is(err, fs.ErrNotExist) {
		clear(a.tables)
		a.reported = nil
	}
}

// GiveUp stops waiting, and leaves the tables in doubt until verify finds them equal.
func (a *Awaited) GiveUp(ctx context.Context) error {
	a.forgetIfGivenUp()
	for _, doubt := range a.reported {
		if err := a.env.Doubt(ctx, doubt); err != nil {
			return err
		}
	}
	clear(a.tables)
	return a.review(ctx, nil)
}
