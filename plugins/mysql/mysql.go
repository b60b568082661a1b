// Package mysql reads and writes MySQL and MariaDB.
package mysql

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/kit/db/apply"
	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/watchdog"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	code           = "mysql"
	connectTimeout = 15 * time.Second
)

type server struct {
	URL sdk.Secret `xflow:"url,required" role:"destination" doc:"The database, as mysql://user:password@host:3306/name."`
	tlsSettings
}

// Load returns the sink "mysql".
func Load() sdk.Service {
	type settings struct {
		server
		apply.Settings
	}
	info := sdk.Info{Code: code, Version: tables.OwnVersion, Summary: "Writes records to MySQL or MariaDB, each exactly once.", Carries: sdk.ContentRecords}
	return sdk.NewSink(info, func(_ context.Context, env *sdk.Env, s settings) (sdk.Sink, error) {
		d, err := s.dialect()
		if err != nil {
			return nil, err
		}
		return apply.New(env, s.Settings, d, buffer.OpenTracker)
	})
}

// Extract returns the source "mysql".
func Extract() sdk.Service {
	type settings struct {
		server
		snapshot.Settings
	}
	info := sdk.Info{Code: code, Version: tables.OwnVersion, Summary: "Follows the changes to tables in MySQL or MariaDB, or copies them.", Carries: sdk.ContentRecords}
	return sdk.NewSource(info, func(_ context.Context, env *sdk.Env, s settings) (sdk.Source, error) {
		d, err := s.dialect()
		if err != nil {
			return nil, err
		}
		return capture.New(env, s.Settings, capture.Options{}, d), nil
	})
}

// Dialect returns the way to the database at address, which is a URL.
func Dialect(address sdk.Secret) (tables.Dialect, error) { return server{URL: address}.dialect() }

func (s server) dialect() (tables.Dialect, error) {
	config, err := parseURL(string(s.URL))
	if err != nil {
		return tables.Dialect{}, sdk.Invalid(err)
	}
	if config.TLSConfig, err = s.mode(config.TLSConfig); err != nil {
		return tables.Dialect{}, sdk.Invalid(err)
	}
	e := endpoint{config: config, tls: s.tlsSettings}
	dog := watchdog.New(monitor{e})
	return tables.Dialect{Connect: func(ctx context.Context) (tables.Conn, error) { return e.connect(ctx, dog) }}, nil
}

// parseURL's errors quote nothing, since any part may be a misplaced password.
func parseURL(address string) (*mysql.Config, error) {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "mysql" && u.Scheme != "mariadb") || len(u.Path) < 2 || strings.Contains(u.Path, "@") || u.Fragment != "" {
		return nil, errors.New("url: it is not like mysql://user:password@host:3306/name; write a password's punctuation as %40 and the like")
	}
	config := mysql.NewConfig()
	config.User, config.DBName = u.User.Username(), u.Path[1:]
	config.Passwd, _ = u.User.Password()
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306"))
	config.ClientFoundRows = true
	config.MaxAllowedPacket = 0 // the server's
	config.Logger = &mysql.NopLogger{}
	for option, values := range u.Query() {
		switch value := values[0]; {
		case option == "socket":
			config.Net, config.Addr = "unix", value
		case option == "tls" && slices.Contains([]string{"true", "false", verifyCA, "skip-verify", "preferred"}, value):
			config.TLSConfig = value
		default:
			return nil, errors.New("url: its options are socket=PATH, and tls=true, false, verify-ca, skip-verify or preferred")
		}
	}
	return config, nil
}
