// Package postgres reads and writes PostgreSQL.
package postgres

import (
	"cmp"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db"
	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/trigger"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	code           = "postgres"
	connectTimeout = 15 * time.Second
)

type server struct {
	URL sdk.Secret `xflow:"url,required" role:"destination" doc:"The database, as postgres://user:password@host:5432/name."`
}

var kind = db.Kind{Code: code, Name: "PostgreSQL", Triggers: true}

// Load returns the sink "postgres".
func Load() sdk.Service { return db.Load[loadSettings](kind) }

// Extract returns the source "postgres".
func Extract() sdk.Service { return db.Extract[extractSettings](kind) }

type loadSettings struct {
	server
	db.LoadSettings
}

type extractSettings struct {
	server
	Mode string `xflow:"mode" default:"changes" choices:"changes,log,cursor,copy" role:"copies=copy,unversioned=log,unversioned=cursor" doc:"Whether to follow changes after a first copy, by triggers, from the server's log or by a cursor, or only to copy."`
	db.ExtractSettings
	db.CursorSettings
	logSettings
}

func (s extractSettings) Validate() error {
	return cmp.Or(s.check(), s.CheckMode(s.Mode, s.Settings, s.Captures(s.Mode)))
}

func (s extractSettings) Open(env *sdk.Env, d db.Dialect) (sdk.Source, error) {
	d = s.configure(d, env.Log)
	if s.Mode == "cursor" {
		return s.Poll(env, d, s.CursorSettings)
	}
	if !s.Captures(s.Mode) {
		return s.ExtractSettings.Open(env, d)
	}
	if s.Mode == "log" {
		return s.Follow(env, d, logfeed.New(env, logfeed.Options{Limit: int64(s.LogLimit)}, d))
	}
	return s.Follow(env, d, trigger.New(env, trigger.Options{}, d))
}

func (s server) Dialect() (db.Dialect, error) { return Dialect(s.URL) }

// Dialect returns the way to the database at url.
func Dialect(url sdk.Secret) (tables.Dialect, error) {
	// The parser's own error may quote the password.
	config, err := pgconn.ParseConfig(string(url))
	if err != nil || url == "" {
		return tables.Dialect{}, sdk.Invalid(errors.New("url: it is not like postgres://user:password@host:5432/name, " +
			"or has an option or names a file that cannot be used; write a password's punctuation as %40 and the like"))
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "xflow"
	}
	// A script is decoded before any SET in it takes effect.
	config.RuntimeParams["client_encoding"] = "UTF8"
	watchable(config)
	sessions := origin{config: config, dog: watchdog.New(monitor{config})}
	_, address := pgconn.NetworkAddress(config.Host, config.Port)
	return tables.Dialect{RowValues: true, Address: address + "/" + cmp.Or(config.Database, config.User), Connect: sessions.connect}, nil
}
