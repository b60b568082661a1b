package reference

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/plugins/mysql"
	"github.com/xflow-etl/xflow/plugins/postgres"
	"github.com/xflow-etl/xflow/plugins/sqlite"
	"github.com/xflow-etl/xflow/sdk"
)

// Dialect returns the way to the database at a URL, or else in a SQLite file. It does not
// connect, and its errors quote no part of the URL.
func Dialect(url sdk.Secret, path sdk.Path) (tables.Dialect, error) {
	if (url == "") == (path == "") {
		return tables.Dialect{}, errors.New("url: give either that, or path for a SQLite file")
	}
	if path != "" {
		return sqlite.Dialect(path, false), nil
	}
	switch scheme, rest, _ := strings.Cut(string(url), ":"); scheme {
	case "postgres", "postgresql":
		return postgres.Dialect(url)
	case "mysql", "mariadb":
		return mysql.Dialect(url)
	case "sqlite":
		if !filepath.IsAbs(rest) {
			return tables.Dialect{}, errors.New(`url: the path after sqlite: must be absolute; for one beside this file, write path = "name.db" in place of url`)
		}
		return sqlite.Dialect(sdk.Path(filepath.Clean(rest)), false), nil
	}
	return tables.Dialect{}, errors.New("url: it must start with sqlite:, postgres:// or mysql://")
}
