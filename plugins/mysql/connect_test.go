package mysql

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/rig"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestLeastVersions(t *testing.T) {
	for version, want := range map[string]string{
		"5.7.44-log":                "the server is MySQL 5.7.44, and xflow needs MySQL 8.0.17 or later",
		"8.0.16":                    "the server is MySQL 8.0.16, and xflow needs MySQL 8.0.17 or later",
		"5.5.5-10.2.44-MariaDB":     "the server is MariaDB 10.2.44, and xflow needs MariaDB 10.3.10 or later",
		"8.0.17":                    "<nil>",
		"8.0.mysql_aurora.3.05.2":   "<nil>",
		"9.6.0":                     "<nil>",
		"10.11.6-MariaDB-0+deb12u1": "<nil>",
	} {
		if got := fmt.Sprint(checkVersion(version)); got != want {
			t.Errorf("%s gives %s", version, got)
		}
	}
}

func TestPrivateAuthorityAndClientCertificate(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := rig.StartMariaDB(filepath.Join(t.TempDir(), "db"), rig.Fast, rig.Secure)
	must(err)
	defer db.Close()
	url, err := db.Database()
	must(err)
	admin, err := Dialect(sdk.Secret(db.AdminURL()))
	must(err)
	conn, err := admin.Connect(t.Context())
	must(err)
	defer conn.Close()
	must(tables.Run(t.Context(), conn, "ALTER USER "+rig.DatabaseUser+"@'127.0.0.1' REQUIRE X509"))

	t.Run("log", func(t *testing.T) { testLogIsSecuredAsASessionIs(t, url, db.Authority) })

	cert, key, err := db.Authority.Issue("client")
	must(err)
	stranger, err := rig.NewAuthority(t.TempDir())
	must(err)
	ca, byName := db.Authority.File, strings.Replace(url, "127.0.0.1", "localhost", 1)
	for _, c := range []struct{ url, ca, cert, key, want string }{
		{url, ca, cert, key, "<nil>"},
		{byName + "?tls=verify-ca", ca, cert, key, "<nil>"},
		{url + "?tls=skip-verify", "", cert, key, "<nil>"},
		{url, ca, "", "", "Access denied"},
		{url, "", cert, key, "name the server's authority in tls_ca"},
		{url, stranger.File, cert, key, "name the server's authority in tls_ca"},
		{url + "?tls=verify-ca", stranger.File, cert, key, "name the server's authority in tls_ca"},
		{byName, ca, cert, key, "add tls=verify-ca"},
		{url, key, cert, key, "holds no certificate"},
		{url, ca + ".gone", cert, key, "tls_ca: open"},
		{url, ca, cert, ca, "tls_cert and tls_key"},
		{url, ca, cert, "", "goes together with tls_key"},
		{url + "?tls=verify-ca", "", "", "", "needs tls_ca"},
		{url + "?tls=preferred", ca, "", "", "does not go with"},
	} {
		settings := sdktest.Settings{"url": c.url, "mode": "copy"}
		for name, path := range map[string]string{"tls_ca": c.ca, "tls_cert": c.cert, "tls_key": c.key} {
			if path != "" {
				settings[name] = path
			}
		}
		source, err := sdktest.Open[sdk.Source](sdktest.NewHost(t), Extract(), settings)
		if err == nil {
			err = source.Read(t.Context(), func(*sdk.Batch, sdk.Checkpoint) error { return nil })
		}
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%v gives %v, want %q", settings, err, c.want)
		}
	}
}
