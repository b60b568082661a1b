package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/sdk"
)

// The log's connection is made by another library than the sessions are, so it is tried by itself.
func testLogIsSecuredAsASessionIs(t *testing.T, url string, authority *rig.Authority) {
	cert, key, err := authority.Issue("log")
	if err != nil {
		t.Fatal(err)
	}
	stranger, err := rig.NewAuthority(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	byName := strings.Replace(url, "127.0.0.1", "localhost", 1)
	for _, c := range []struct{ url, ca, cert, key, want string }{
		{url, authority.File, cert, key, "<nil>"},
		{byName + "?tls=verify-ca", authority.File, cert, key, "<nil>"},
		{url + "?tls=skip-verify", "", cert, key, "<nil>"},
		{url, authority.File, "", "", "Access denied"},
		{url + "?tls=true", "", "", "", "name the server's authority in tls_ca"},
		{url, stranger.File, cert, key, "name the server's authority in tls_ca"},
		{url + "?tls=verify-ca", stranger.File, cert, key, "name the server's authority in tls_ca"},
		{byName, authority.File, cert, key, "add tls=verify-ca"},
	} {
		e, err := server{sdk.Secret(c.url), tlsSettings{sdk.Path(c.ca), sdk.Path(c.cert), sdk.Path(c.key)}}.endpoint()
		if err != nil {
			t.Fatal(err)
		}
		conn, err := e.login(t.Context())
		if err == nil {
			err = conn.Quit()
		}
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%v gives %v for the log", c, err)
		}
	}
}
