package e2e

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/internal/walkthrough"
)

// TestGuides follows the tutorial and each guide from an empty folder. With
// -update it puts on the page the output that has changed.
//
// The upgrade guide unpacks testdata/guides/released-site.tar.gz, which the
// first release wrote. Like testdata/v1, it is never made again.
func TestGuides(t *testing.T) {
	t.Parallel()
	guides, _ := filepath.Glob("../../docs/guides/*.md")
	if len(guides) == 0 {
		t.Fatal("the guides are missing")
	}
	for _, path := range append(guides, "../../docs/tutorial.md") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			page, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			reader := walkthrough.Reader{Dir: t.TempDir(), Env: readersEnv(t, string(page)), Timeout: *patience, Update: *update}
			ctx, cancel := context.WithTimeout(t.Context(), 3**patience)
			defer cancel()
			followed, err := walkthrough.Follow(ctx, string(page), reader)
			if err != nil {
				t.Fatalf("%s %v", path, err)
			}
			if followed != string(page) {
				if err := os.WriteFile(path, []byte(followed), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

// readersEnv returns an environment with the programs that the pages use, and
// with only those variables that this page tells its reader to set.
func readersEnv(t *testing.T, page string) []string {
	path := []string{filepath.Dir(xflow), filepath.Dir(postgres.Program("psql")), os.Getenv("PATH")}
	home := t.TempDir()
	env := []string{
		"PATH=" + strings.Join(path, string(os.PathListSeparator)), "HOME=" + home, "TERM=xterm", "LANG=C.UTF-8",
		"PSQLRC=" + os.DevNull, "PSQL_PAGER=cat",
	}
	for name, value := range map[string]func() (string, error){
		"SHOP_URL":     postgres.Database,
		"NEW_URL":      postgres.Database,
		"OLD_URL":      func() (string, error) { return readersMariaDB(home) },
		"MIRROR_URL":   postgres.Database,
		"XFLOW_BROKER": func() (string, error) { return rabbit.URL(), nil }, //nolint:unparam // The others can fail.
		"XFLOW_SOURCE": func() (string, error) { return filepath.Abs("../..") },
	} {
		if !strings.Contains(page, "`"+name+"`") {
			continue
		}
		text, err := value()
		if err != nil {
			t.Fatal(err)
		}
		env = append(env, name+"="+text)
	}
	return env
}

// readersMariaDB makes a database, and has the client open it for the user whose home is given.
func readersMariaDB(home string) (string, error) {
	address, err := mariadb.Database()
	if err != nil {
		return "", err
	}
	u, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	password, _ := u.User.Password()
	options := fmt.Sprintf("[client]\nprotocol=tcp\nhost=%s\nport=%s\nuser=%s\npassword=\"%s\"\n[mysql]\ndatabase=%s\n",
		u.Hostname(), u.Port(), u.User.Username(), password, u.Path[1:])
	return address, os.WriteFile(filepath.Join(home, ".my.cnf"), []byte(options), 0o600)
}
