package mysql

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/xflow-etl/xflow/plugins/kit/db/buffer"
	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
	"github.com/xflow-etl/xflow/plugins/kit/db/marks"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql/internal/binlog"
)

var _ logfeed.Conn = (*conn)(nil)

// Log implements [logfeed.Conn]. It needs no name, as it keeps nothing on the server.
func (c *conn) Log(string) logfeed.Log { return binlog.New(c, logPlugin{c}, c.server) }

// A logPlugin is a [binlog.Plugin].
type logPlugin struct{ conn *conn }

func (p logPlugin) Account(ctx context.Context) (string, error) {
	_, user, err := p.conn.account(ctx)
	return user, err
}

func (p logPlugin) Shape(ctx context.Context) (string, error) { return p.conn.Shape(ctx) }

func (p logPlugin) Marks(ctx context.Context, t *tables.Table) (*marks.Marks, error) {
	m, err := p.conn.Marks(ctx, &buffer.Watch{Table: t})
	if err != nil {
		return nil, err
	}
	m.Triggers = nil
	return m, nil
}

func (p logPlugin) Explain(ctx context.Context, _ *tables.Table, before, after *marks.Marks) (marks.Finding, error) {
	return p.conn.Explain(ctx, nil, before, after)
}

// login opens a connection for reading the binary log, which the usual driver cannot do, and secures it as that would.
func (e endpoint) login(ctx context.Context) (*client.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	config := e.config.Clone()
	if err := e.tls.configure(config); err != nil {
		return nil, err
	}
	secure := config.TLS
	if secure == nil && config.TLSConfig != "false" {
		secure = &tls.Config{InsecureSkipVerify: config.TLSConfig != "true"}
	}
	if secure != nil && !secure.InsecureSkipVerify {
		secure.ServerName, _, _ = net.SplitHostPort(config.Addr)
	}
	optional := config.TLSConfig == "preferred"
	if optional {
		secure.VerifyConnection = func(tls.ConnectionState) error {
			optional = false
			return nil
		}
	}
	c, err := e.loginWith(ctx, secure)
	if err != nil && optional {
		// The server offers no TLS.
		c, err = e.loginWith(ctx, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to MySQL at %s for its binary log: %w%s", config.Addr, err, tlsHint(err))
	}
	return c, nil
}

func (e endpoint) loginWith(ctx context.Context, secure *tls.Config) (*client.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, e.config.Net, e.config.Addr)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	dialed := func(context.Context, string, string) (net.Conn, error) { return socket, nil }
	return client.ConnectWithDialer(ctx, e.config.Net, e.config.Addr, e.config.User, e.config.Passwd, "", dialed, func(c *client.Conn) error {
		c.SetTLSConfig(secure)
		return nil
	})
}
