// Package mysql reads and writes MySQL and MariaDB.
package mysql

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/xflow-etl/xflow/plugins/internal/apply"
	"github.com/xflow-etl/xflow/plugins/internal/capture"
	"github.com/xflow-etl/xflow/plugins/internal/snapshot"
	"github.com/xflow-etl/xflow/plugins/internal/tables"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	code           = "mysql"
	connectTimeout = 15 * time.Second
)

type server struct {
	URL sdk.Secret `xflow:"url,required" doc:"The database, as mysql://user:password@host:3306/name."`
}

// Load returns the sink "mysql".
func Load() sdk.Service {
	type settings struct {
		server
		apply.Settings
	}
	info := sdk.Info{Code: code, Version: tables.OwnVersion, Summary: "Writes records to MySQL or MariaDB, each exactly once.", Carries: sdk.ContentRecords}
	return sdk.NewSink(info, func(_ context.Context, env *sdk.Env, s settings) (sdk.Sink, error) {
		d, err := Dialect(s.URL)
		if err != nil {
			return nil, err
		}
		return apply.New(env, s.Settings, d)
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
		d, err := Dialect(s.URL)
		if err != nil {
			return nil, err
		}
		return capture.New(env, s.Settings, capture.Options{}, d), nil
	})
}

// Dialect returns the way to the database at address, which is a URL.
func Dialect(address sdk.Secret) (tables.Dialect, error) {
	config, err := parseURL(string(address))
	if err != nil {
		return tables.Dialect{}, sdk.Invalid(err)
	}
	return tables.Dialect{Connect: func(ctx context.Context) (tables.Conn, error) { return connect(ctx, config) }}, nil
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
	config.TLSConfig, config.ClientFoundRows, config.MaxAllowedPacket, config.Logger = "preferred", true, 0, &mysql.NopLogger{}
	for option, values := range u.Query() {
		switch value := values[0]; {
		case option == "socket":
			config.Net, config.Addr = "unix", value
		case option == "tls" && (value == "true" || value == "false" || value == "skip-verify" || value == "preferred"):
			config.TLSConfig = value
		default:
			return nil, errors.New("url: its options are socket=PATH, and tls=true, false, skip-verify or preferred")
		}
	}
	return config, nil
}
