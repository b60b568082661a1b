package draft

import (
	"database/sql"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	_ "modernc.org/sqlite"
	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/plugins/kit/db/ddl/syntax"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func checked(engine ddl.Engine, condition string) *ddl.Table {
	d := New(engine, &tables.Table{Ref: tables.Ref{Name: "t"}})
	whole := ddl.Type{Kind: ddl.Int, Bits: 32}
	d.Columns = []ddl.Column{
		{Name: "a", Type: whole}, {Name: "b", Type: whole}, {Name: "ok", Type: ddl.Type{Kind: ddl.Bool}},
		{Name: "n", Type: ddl.Type{Kind: ddl.Decimal, Precision: 9, Scale: 2}}, {Name: "long", Type: ddl.Type{Kind: ddl.Decimal}},
		{Name: "s", Type: ddl.Type{Kind: ddl.Text}}, {Name: "ci", Type: ddl.Type{Kind: ddl.Text}, Collation: ddl.Collation{Name: "latin1_ci", Ignores: sdk.FoldCase}},
		{Name: "at", Type: ddl.Type{Kind: ddl.Instant}}, {Name: "j", Type: ddl.Type{Kind: ddl.JSON}},
	}
	d.Conditions = []Check{{Check: ddl.Check{Name: "c"}, SQL: syntax.Lexer{Engine: engine}.Lex(condition)}}
	return d.Compile()
}

func TestWhatWouldMeanSomethingElseIsListed(t *testing.T) {
	const pg, my, lite = ddl.Postgres, ddl.MySQL, ddl.SQLite
	for _, c := range []struct {
		from, to        ddl.Engine
		condition, want string
	}{
		{pg, pg, "(a / b) > 1", "(> (/ a b) 1)"},
		{pg, my, "(a / b) > 1", "not carried: each database divides"},
		{pg, my, "(a % 2) = 1", "(= (% a 2) 1)"},
		{pg, my, "(a % b) = 1", "not carried: each database divides"},
		{pg, pg, "((a)::numeric / (b)::numeric) > 1", "not carried: it casts a number"},
		{pg, pg, "((a)::bigint * b) > 1", "not carried: it casts a number"},
		{pg, pg, "(n)::integer > 1", "not carried: it casts to integer"},
		{pg, pg, "s <> 'abc'::character varying(2)", "not carried: it casts to character varying"},
		{pg, my, "(n * (a)::numeric) > (0)::numeric", "(> (* n a) 0)"},
		{pg, lite, "(n * (a)::numeric) > (0)::numeric", "not carried: SQLite computes with fractions"},
		{pg, lite, "long > (0)::numeric", "not carried: it computes with a number of more than 15 digits"},
		{pg, pg, "at > '2020-01-01'::date", "not carried: it mixes"},
		{pg, pg, "at < now()", "not carried: it computes with the present time"},
		{pg, my, "j <> '{}'::jsonb", "not carried: it computes with a type"},
		{pg, my, "j IS NOT NULL", "(not (is_null j))"},
		{pg, my, "s > 'a'::text", "not carried: it depends on the order"},
		{pg, my, "s ~ 'a'::text", "not carried: each database has regular expressions"},
		{pg, my, "s ~~ 'a%'::text", `(LIKE s "a%")`},
		{pg, lite, "s ~~ 'a%'::text", "not carried: LIKE ignores case"},
		{my, pg, "ci like '%@%'", `(LIKE ci "%@%")`},
		{my, pg, "ci like 'a%'", "not carried: LIKE ignores case"},
		{my, pg, "ci in ('a')", "with a difference: it compares texts"},
		{my, pg, "ci <> ''", `(<> ci "")`},
		{my, pg, "length(ci) > 3", "not carried: it counts the bytes"},
		{my, pg, "ok in (0,1)", "(in ok false true)"},
		{my, pg, "ok < 2", "(< (case ok 1 (not ok) 0 null) 2)"},
		{my, pg, "s > 1", "not carried: it mixes"},
		{lite, pg, "rowid > 1", "not carried: it reads something"},
		{lite, lite, strings.Repeat("(", 40) + "a" + strings.Repeat(" BETWEEN 0 AND 1)", 40), "not carried: it is too long"},
		{lite, lite, strings.Repeat("(", 25) + "a" + strings.Repeat(" + 1 > 0)", 25), "not carried: it is too long"},
	} {
		d := checked(c.from, c.condition).For(c.to)
		got := fmt.Sprint(d.Omitted)
		if len(d.Omitted) == 0 {
			got = d.Checks[0].Expr.String()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("from %s to %s, %.60s:\n got %s\nwant %s", c.from, c.to, c.condition, got, c.want)
		}
	}
}

// randomSQL writes an expression with no more brackets than chance gives it.
func randomSQL(r *rapid.T, depth int) string {
	if depth == 0 {
		return rapid.SampledFrom([]string{"a", "b", "ok", "0", "1", "2", "-3", "NULL", "length(s)"}).Draw(r, "leaf")
	}
	form := rapid.SampledFrom([]string{
		"@ + @", "@ - @", "@ * @", "@ / @", "@ % @", "- @", "(@)", "(@)", "@ = @", "@ < @", "@ <> @", "@ AND @", "@ OR @", "NOT @", "@ IS NULL", "@ NOT NULL", "@ IS NOT @",
		"@ IS TRUE", "@ IS NOT FALSE", "@ IN (@, @)", "@ NOT BETWEEN @ AND @", "coalesce(@, @)", "nullif(@, @)", "abs(@)", "CASE @ WHEN @ THEN @ END", "iif(@, @, @)",
	}).Draw(r, "form")
	for range strings.Count(form, "@") {
		form = strings.Replace(form, "@", randomSQL(r, rapid.IntRange(0, depth-1).Draw(r, "depth")), 1)
	}
	return form
}

// bracketed writes a tree as SQLite's SQL.
func bracketed(e *ddl.Expr) string {
	var args []string
	for _, arg := range e.Args {
		args = append(args, "("+bracketed(arg)+")")
	}
	switch e.Op {
	case ddl.OpColumn, ddl.OpNumber, ddl.OpBool, ddl.OpNull:
		return e.String()
	case ddl.OpIsNull:
		return args[0] + " IS NULL"
	case ddl.OpNegate:
		return "-" + args[0]
	case ddl.OpIn:
		return args[0] + " IN (" + strings.Join(args[1:], ",") + ")"
	case ddl.OpCase:
		return "iif(" + strings.Join(args, ",") + ")"
	case ddl.OpNot, ddl.OpCoalesce, ddl.OpNullIf, ddl.OpAbs, ddl.OpLength:
		return string(e.Op) + "(" + strings.Join(args, ",") + ")"
	}
	return strings.Join(args, " "+string(e.Op)+" ")
}

func TestATreeJudgesRowsAsItsTextDoes(t *testing.T) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const differing = `WITH n(v) AS (VALUES (NULL), (-3), (0), (1), (2)), t AS (SELECT x.v AS a, y.v AS b, z.v AS ok, 'ab' AS s FROM n x, n y, n z WHERE coalesce(z.v, 0) IN (0, 1))
		SELECT count(*) FROM t WHERE (NOT (%s)) IS NOT (NOT (%s))`
	carried := 0
	rapid.Check(t, func(r *rapid.T) {
		for range 10 {
			text := randomSQL(r, 4)
			d := checked(ddl.SQLite, text)
			if len(d.Checks) == 0 {
				continue
			}
			carried++
			var count int
			if err := db.QueryRow(fmt.Sprintf(differing, text, bracketed(d.Checks[0].Expr))).Scan(&count); err != nil || count > 0 {
				r.Fatalf("%s is read as %s, which judges %d rows otherwise: %v", text, d.Checks[0].Expr, count, err)
			}
		}
	})
	if carried < 500 {
		t.Errorf("only %d conditions were carried", carried)
	}
}
