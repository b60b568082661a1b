package syntax

import (
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
)

// Any text gives an expression or a reason.
func FuzzParse(f *testing.F) {
	f.Add("concat(_utf8mb4'é\\'', `b`) /*!80016 not like 'a' */ or a in (0xF, b'10', 007.50)")
	f.Add(`CASE WHEN SUBSTRING(s FROM 1 FOR 2) <> ALL (ARRAY['a']::text[]) THEN [a b] || .5e1 END`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, engine := range []ddl.Engine{ddl.Postgres, ddl.MySQL, ddl.SQLite} {
			e, err := Parse(engine, Lexer{Engine: engine, Escapes: engine == ddl.MySQL}.Lex(text))
			if err == nil && e == nil {
				t.Errorf("%s gives neither", engine)
			}
		}
	})
}
