// Package postgres reads and writes PostgreSQL.
package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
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

// Load returns the sink "postgres".
func Load() sdk.Service {
	type settings struct {
		server
		apply.Settings
	}
	info := sdk.Info{Code: code, Version: tables.OwnVersion, Summary: "Writes records to PostgreSQL, each exactly once.", Carries: sdk.ContentRecords}
	return sdk.NewSink(info, func(_ context.Context, env *sdk.Env, s settings) (sdk.Sink, error) {
		d, err := Dialect(s.URL)
		if err != nil {
			return nil, err
		}
		return apply.New(env, s.Settings, d, buffer.OpenTracker)
	})
}

// Extract returns the source "postgres".
func Extract() sdk.Service {
	type settings struct {
		server
		snapshot.Settings
	}
	info := sdk.Info{Code: code, Version: tables.OwnVersion, Summary: "Follows the changes to tables in PostgreSQL, or copies them.", Carries: sdk.ContentRecords}
	return sdk.NewSource(info, func(_ context.Context, env *sdk.Env, s settings) (sdk.Source, error) {
		d, err := Dialect(s.URL)
		if err != nil {
			return nil, err
		}
		return capture.New(env, s.Settings, capture.Options{}, d), nil
	})
}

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
	dog := watchdog.New(monitor{config})
	return tables.Dialect{RowValues: true, Connect: func(ctx context.Context) (tables.Conn, error) { return connect(ctx, config, dog) }}, nil
}
