// Package sqlite reads and writes SQLite files.
package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/xflow-etl/xflow/plugins/kit/db"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/trigger"
	"github.com/xflow-etl/xflow/sdk"
)

const code = "sqlite"

type file struct {
	Path sdk.Path `xflow:"path,required" role:"destination" doc:"The database file."`
}

var kind = db.Kind{Code: code, Name: "a SQLite file", Triggers: true}

// Load returns the sink "sqlite".
func Load() sdk.Service { return db.Load[loadSettings](kind) }

// Extract returns the source "sqlite".
func Extract() sdk.Service { return db.Extract[extractSettings](kind) }

type loadSettings struct {
	file
	db.LoadSettings
}

type extractSettings struct {
	file
	Mode string `xflow:"mode" default:"changes" choices:"changes,cursor,copy" role:"copies=copy,unversioned=cursor" doc:"Whether to follow changes after a first copy, by triggers or by a cursor, or only to copy."`
	db.ExtractSettings
	db.CursorSettings
	KeysOnly bool `xflow:"keys_only" doc:"Have the triggers store only keys, and read each row when it is sent. SQLite can then drop other columns."`
}

func (s extractSettings) Validate() error { return s.CheckMode(s.Mode, s.Settings, s.Captures(s.Mode)) }

func (s extractSettings) Open(env *sdk.Env, d db.Dialect) (sdk.Source, error) {
	if s.Mode == "cursor" {
		return s.Poll(env, d, s.CursorSettings)
	}
	if !s.Captures(s.Mode) {
		return s.ExtractSettings.Open(env, d)
	}
	return s.Follow(env, d, trigger.New(env, trigger.Options{KeysOnly: s.KeysOnly}, d))
}

func (s loadSettings) Dialect() (db.Dialect, error) { return Dialect(s.Path, s.Creates()), nil }

// Dialect gives a source's sessions stand-ins for the application's collations.
func (s extractSettings) Dialect() (db.Dialect, error) {
	d, collations := Dialect(s.Path, false), new(standIns)
	d.Connect = func(ctx context.Context) (tables.Conn, error) { return collations.connect(ctx, string(s.Path)) }
	return d, nil
}

// Dialect returns the way to the database at path, which create makes if it is missing.
func Dialect(path sdk.Path, create bool) tables.Dialect {
	return tables.Dialect{
		RowValues: true,
		Connect:   func(context.Context) (tables.Conn, error) { return connect(string(path), create) },
		StandIn:   func(context.Context) (tables.Conn, error) { return connectToMemory() },
		Missing: func() bool {
			_, err := os.Stat(string(path))
			return errors.Is(err, fs.ErrNotExist)
		},
	}
}
