package oneoff

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/xflow-etl/xflow/core/internal/reading"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
)

// An onlooker reads a database through an extract that only copies, and so changes nothing.
type onlooker struct{ *service.Instance }

func look(r reading.Reader, e endpoint, more map[string]any) (onlooker, error) {
	settings := e.settings()
	settings["mode"] = "copy"
	maps.Copy(settings, more)
	encoded, err := json.Marshal(settings)
	if err != nil {
		return onlooker{}, err
	}
	return onlooker{r.Services.Instance(service.Spec{
		Kind: sdk.KindExtract, Code: e.plugin, Pipeline: "copy", Block: e.plugin, Settings: encoded, DataDir: r.Scratch, Once: true,
		Batch: sdk.Limits{Rows: 1, Bytes: 1 << 10},
		State: func(context.Context, []byte, []byte) (*wire.StatePage, error) { return &wire.StatePage{}, nil },
	})}, nil
}

func (o onlooker) tables(ctx context.Context) (list []sdk.Table, err error) {
	err = o.scan(ctx, "", func(run *sdk.Rows) error {
		list = append(list, run.Table)
		return nil
	})
	return list, err
}

func (o onlooker) hasRows(ctx context.Context, table string) (found bool, err error) {
	err = o.scan(ctx, table, func(run *sdk.Rows) error {
		if run.Len() == 0 {
			return nil
		}
		found = true
		return errors.New("read enough")
	})
	if err != nil && !found {
		return false, fmt.Errorf("cannot tell whether table %q has rows: %w", table, err)
	}
	return found, nil
}

// scan gives a table's runs, or with no name an empty run of each table.
func (o onlooker) scan(ctx context.Context, table string, each func(*sdk.Rows) error) error {
	return o.Scan(ctx, sdk.Table{Name: table}, func(data service.Data) error {
		b, err := sdk.ReadBatch(append([]byte(nil), data.Bytes...))
		if err != nil {
			return err
		}
		for _, run := range b.Rows {
			if err := each(run); err != nil {
				return err
			}
		}
		return nil
	})
}

// tablesOf lists the tables that some settings choose of a database.
func tablesOf(ctx context.Context, r reading.Reader, e endpoint, more map[string]any) ([]sdk.Table, error) {
	o, err := look(r, e, more)
	if err != nil {
		return nil, err
	}
	defer o.Close()
	return o.tables(ctx)
}
