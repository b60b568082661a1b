// Package sqlite reads and writes SQLite files.
package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const code = "sqlite"

type file struct {
	Path sdk.Path `xflow:"path,required" role:"destination" doc:"The database file."`
}

// Load returns the sink "sqlite".
func Load() sdk.Service {
	type settings struct {
		file
		apply.Settings
	}
	info := sdk.Info{Code: code, Version: tables.OwnVersion, Summary: "Writes records to a SQLite file, each exactly once.", Carries: sdk.ContentRecords}
	return sdk.NewSink(info, func(_ context.Context, env *sdk.Env, s settings) (sdk.Sink, error) {
		return apply.New(env, s.Settings, Dialect(s.Path, s.Create), buffer.OpenTracker)
	})
}

// Extract returns the source "sqlite".
func Extract() sdk.Service {
	type settings struct {
		file
		snapshot.Settings
		KeysOnly bool `xflow:"keys_only" doc:"Have the triggers store only keys, and read each row when it is sent. SQLite can then drop other columns."`
	}
	info := sdk.Info{Code: code, Version: tables.OwnVersion, Summary: "Follows the changes to tables in a SQLite file, or copies them.", Carries: sdk.ContentRecords}
	return sdk.NewSource(info, func(_ context.Context, env *sdk.Env, s settings) (sdk.Source, error) {
		d, collations := Dialect(s.Path, false), new(standIns)
		d.Connect = func(ctx context.Context) (tables.Conn, error) { return collations.connect(ctx, string(s.Path)) }
		return capture.New(env, s.Settings, capture.Options{KeysOnly: s.KeysOnly}, d), nil
	})
}

// Dialect returns the way to the database at path, which create makes if it is missing.
func Dialect(path sdk.Path, create bool) tables.Dialect {
	return tables.Dialect{
		RowValues: true,
		Connect:   func(context.Context) (tables.Conn, error) { return connect(string(path), create) },
		Missing: func() bool {
			_, err := os.Stat(string(path))
			return errors.Is(err, fs.ErrNotExist)
		},
	}
}
