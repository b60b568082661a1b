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

	"github.com/xflow-etl/xflow/plugins/kit/db"
	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/kit/db/trigger"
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

var kind = db.Kind{Code: code, Name: "MySQL or MariaDB", Triggers: true}

// Load returns the sink "mysql".
func Load() sdk.Service { return db.Load[loadSettings](kind) }

// Extract returns the source "mysql".
func Extract() sdk.Service { return db.Extract[extractSettings](kind) }

type loadSettings struct {
	server
	db.LoadSettings
}

func (s loadSettings) Validate() error {
	if s.SkipsTriggers() {
		return errors.New(`triggers: MySQL and MariaDB have no way to switch triggers off for one session, with any privilege; ` +
			`drop them, or wrap each one's body in IF @xflow_trail IS NULL THEN … END IF, which is false only in xflow's loads`)
	}
	return s.Settings.Validate()
}

type extractSettings struct {
	server
	Mode string `xflow:"mode" default:"changes" choices:"changes,log,cursor,copy" role:"copies=copy,unversioned=log,unversioned=cursor" doc:"How to follow changes after a first copy: by triggers, by the binary log or by a cursor. Or only to copy."`
	db.ExtractSettings
	db.CursorSettings
	BufferPerTable bool   `xflow:"buffer_per_table" doc:"Give each table's triggers a buffer of their own, so that on MySQL 8 LOCK TABLES on one table delays no write to another."`
	ZeroDates      string `xflow:"zero_dates" default:"keep" choices:"keep,null,null_invalid" doc:"Whether to read 0000-00-00 as null, outside a table's key. \"null_invalid\" does so for every date that is not on the calendar, such as 2020-05-00."`
}

func (s extractSettings) Validate() error {
	if s.BufferPerTable && !s.Captures(s.Mode) {
		return errors.New("buffer_per_table: has no effect where no changes are captured")
	}
	if s.BufferPerTable && s.Mode == "log" {
		return errors.New(`buffer_per_table: has no effect with mode = "log"`)
	}
	return s.CheckMode(s.Mode, s.Settings, s.Captures(s.Mode))
}

func (s extractSettings) Open(env *sdk.Env, d db.Dialect) (sdk.Source, error) {
	d = zeroDates(s.ZeroDates).configure(d)
	if s.Mode == "cursor" {
		return s.Poll(env, d, s.CursorSettings)
	}
	if !s.Captures(s.Mode) {
		return s.ExtractSettings.Open(env, d)
	}
	if s.Mode == "log" {
		return s.Follow(env, d, logfeed.New(env, logfeed.Options{}, d))
	}
	if s.BufferPerTable && env.Versioned {
		return nil, sdk.Invalid(errors.New(`buffer_per_table: it does not go with a load that has conflict = "newest"; capture a table that is locked in a pipeline of its own`))
	}
	return s.Follow(env, d, trigger.New(env, trigger.Options{Inlets: s.BufferPerTable}, d))
}

// Dialect returns the way to the database at address, which is a URL.
func Dialect(address sdk.Secret) (tables.Dialect, error) { return server{URL: address}.Dialect() }

func (s server) endpoint() (endpoint, error) {
	config, err := parseURL(string(s.URL))
	if err != nil {
		return endpoint{}, err
	}
	config.TLSConfig, err = s.mode(config.TLSConfig)
	return endpoint{config: config, tls: s.tlsSettings}, err
}

func (s server) Dialect() (tables.Dialect, error) {
	e, err := s.endpoint()
	if err != nil {
		return tables.Dialect{}, sdk.Invalid(err)
	}
	dog := watchdog.New(monitor{e})
	return tables.Dialect{
		Address: e.config.Addr + "/" + e.config.DBName,
		Connect: func(ctx context.Context) (tables.Conn, error) { return e.connect(ctx, dog) },
	}, nil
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
