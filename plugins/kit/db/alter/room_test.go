package alter

import (
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
)

func TestAWiderTypeTakesEveryValueOfBoth(t *testing.T) {
	for _, c := range []struct {
		engine           ddl.Engine
		has, wants, gets string
	}{
		{ddl.Postgres, "smallint", "bigint", "bigint"},
		{ddl.Postgres, "bigint", "integer", ""},
		{ddl.Postgres, "character varying(5)", "varchar(9)", "varchar(9)"},
		{ddl.Postgres, "text", "varchar(9)", ""},
		{ddl.Postgres, "integer", "varchar(5)", ""},
		{ddl.Postgres, "integer", "text", "text"},
		{ddl.Postgres, "text", "integer", ""},
		{ddl.Postgres, "bigint", "double precision", ""},
		{ddl.Postgres, "bigint", "numeric(12,2)", ""},
		{ddl.Postgres, "integer", "numeric(12,2)", "numeric(12,2)"},
		{ddl.Postgres, "numeric(10,2)", "numeric(10,4)", "numeric(12,4)"},
		{ddl.Postgres, "numeric", "numeric(30,4)", ""},
		{ddl.Postgres, "date", "timestamp", "timestamp"},
		{ddl.Postgres, "timestamp without time zone", "date", ""},
		{ddl.Postgres, "timestamp without time zone", "timestamptz", ""},
		{ddl.Postgres, "integer[]", "text", ""},
		{ddl.Postgres, "geometry", "text", ""},
		{ddl.MySQL, "int(10) unsigned", "INT", ""},
		{ddl.MySQL, "int(10) unsigned", "BIGINT", "BIGINT"},
		{ddl.MySQL, "int(11)", "BIGINT UNSIGNED", ""},
		{ddl.MySQL, "varchar(9)", "CHAR(20)", ""},
		{ddl.MySQL, "varchar(9)", "VARCHAR(20) COLLATE utf8mb4_bin", "VARCHAR(20)"},
		{ddl.MySQL, "timestamp", "DATETIME(6)", "timestamp(6)"},
		{ddl.MySQL, "enum('a','b')", "ENUM('b', 'c')", "enum('a','b','c')"},
		{ddl.MySQL, `enum('it''s','\\')`, `ENUM('it\'s', '\\')`, ""},
		{ddl.SQLite, "SMALLINT", "INTEGER", ""},
	} {
		if got := widerType(c.engine, c.has, c.wants); got != c.gets {
			t.Errorf("%s: %s, for the values of %s, becomes %q; want %q", c.engine, c.has, c.wants, got, c.gets)
		}
	}
}
