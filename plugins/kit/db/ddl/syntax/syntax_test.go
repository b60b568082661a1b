package syntax

import (
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func parse(engine ddl.Engine, text string) string {
	e, err := Parse(engine, Lexer{Engine: engine, Escapes: engine == ddl.MySQL}.Lex(text))
	if err != nil {
		return err.Error()
	}
	return e.String()
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		engine     ddl.Engine
		text, want string
	}{
		{ddl.MySQL, "`a` + 2 * -(3) > 1 or not `b``` and c MOD 2 = 0", "(OR (> (+ a (* 2 -3)) 1) (AND (not b`) (= (% c 2) 0)))"},
		{ddl.MySQL, `concat(_utf8mb4'é\'\\\n', 'a''b') /*!80016 not like 'a\_' */`, `(not (LIKE (concat "é'\\\n" "a'b") "a\\_"))`},
		{ddl.MySQL, "a is null = (b is null)", "(= (is_null a) (is_null b))"},
		{ddl.MySQL, "a in (0xF, _binary'a', b'10', 007.50)", "(in a bytes:0f bytes:61 bits:10 7.50)"},
		{ddl.MySQL, "a <> _utf8mb4'????'", "the catalogue does not show its text exactly"},
		{ddl.MySQL, "a <> _latin1'é'", "the catalogue does not show its text exactly"},
		{ddl.MySQL, "a xor b", "it uses XOR"},
		{ddl.MySQL, "a > now() - interval 1 day", "it uses INTERVAL"},
		{ddl.Postgres, `("A" ~~ '\'::character varying(3)[])`, `(LIKE A (cast "\\"))`},
		{ddl.Postgres, "SUBSTRING(s FROM 1 FOR 2) <> ALL (ARRAY['a'])", `(not (in (substring s 1 2) "a"))`},
		{ddl.Postgres, "a > ALL (ARRAY[1])", "it uses ANY or ALL"},
		{ddl.Postgres, "s ~~* 'a'", "it uses the operator ~~*"},
		{ddl.Postgres, "other.lower(s)", "it calls other.lower()"},
		{ddl.Postgres, "btrim(s, 'x')", "it calls btrim()"},
		{ddl.SQLite, "[a b] || t.c -- x\n == .5e1", "(= (concat a b c) 0.5e1)"},
		{ddl.SQLite, "a = b < c", "it uses the operator <"},
		{ddl.SQLite, "a REGEXP 'b'", "it has a form that xflow does not translate"},
		{ddl.SQLite, strings.Repeat("(", 500) + "1" + strings.Repeat(")", 500), ErrTooLarge.Error()},
		{ddl.SQLite, strings.Repeat("NOT ", 500) + "1", ErrTooLarge.Error()},
	} {
		if got := parse(c.engine, c.text); got != c.want {
			t.Errorf("%s %.60s:\n got %s\nwant %s", c.engine, c.text, got, c.want)
		}
	}
}

func TestNoReasonHoldsAValue(t *testing.T) {
	pieces := strings.Fields(`( ) ( ) , ' " [ ] :: . - + * || = <> ~ ! \ /* */ -- 0x x' _utf8' AND OR NOT IS NULL IN BETWEEN CASE WHEN THEN END ANY ARRAY
		DATE round left trim now datetime a 1 'secret' 'secret' 77777 ` + "` \xff")
	rapid.Check(t, func(r *rapid.T) {
		for range 50 {
			engine := rapid.SampledFrom([]ddl.Engine{ddl.Postgres, ddl.MySQL, ddl.SQLite}).Draw(r, "engine")
			text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 9).Draw(r, "pieces"), " ")
			_, err := Parse(engine, Lexer{Engine: engine}.Lex(text))
			// An odd quote turns a value into a name, as the server would have said.
			if err != nil && !strings.ContainsAny(strings.ReplaceAll(text, "'secret'", ""), "'\"`[") &&
				(strings.Contains(err.Error(), "secret") || strings.Contains(err.Error(), "77777")) {
				r.Fatalf("%s: %v", text, err)
			}
		}
	})
}
