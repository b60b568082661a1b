package transform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
	"github.com/xflow-etl/xflow/sdk"
)

// describedRun has a column "ssn", whose default and checks hold the word "hush".
func describedRun(t *testing.T) *sdk.Rows {
	column := func(name string) *ddl.Expr { return &ddl.Expr{Op: ddl.OpColumn, Value: name} }
	secret := &ddl.Expr{Op: ddl.OpText, Value: "hush"}
	d := &ddl.Table{
		Engine: ddl.Postgres, Name: "t", Origin: "t",
		Checks: []ddl.Check{{Name: "apart", Expr: &ddl.Expr{Op: ddl.OpIn, Args: []*ddl.Expr{column("ssn"), column("name"), secret}}}},
		Indexes: []ddl.Index{
			{Name: "t_ssn_key", Unique: true, Parts: []ddl.Part{{Column: "ssn"}}},
			{Name: "sorted", Parts: []ddl.Part{{Column: "name"}}},
		},
	}
	run := &sdk.Rows{Table: sdk.Table{Name: "t"}, First: true}
	for _, name := range []string{"name", "ssn"} {
		run.Table.Columns = append(run.Table.Columns, sdk.Column{Name: name, Type: sdk.TypeText, Native: "postgres:text"})
		d.Columns = append(d.Columns, ddl.Column{Name: name, Origin: name, Type: ddl.Type{Kind: ddl.Text}})
	}
	d.Columns[1].Default = secret
	if err := ddl.Attach(&run.Table, d); err != nil {
		t.Fatal(err)
	}
	return run
}

func TestTheDescriptionFollowsATransform(t *testing.T) {
	for _, c := range []struct {
		service  sdk.Service
		settings given
		// want is the checks, the indexes' columns, and whether it is filtered. Nothing that comes out has any of secrets.
		want, secrets string
	}{
		{Map(), given{"rename": map[string]string{"ssn": "name", "name": "ssn"}}, `[(in name ssn "hush")] [name ssn] false`, ""},
		{Map(), given{"set": exprs("copy", "row.ssn")}, `[(in ssn name "hush")] [ssn name] false`, ""},
		{Map(), given{"drop": []string{"ssn"}}, "[] [name] false", "hush ssn"},
		{Map(), given{"set": exprs("ssn", "upper(row.ssn)")}, "[] [name] false", "hush"},
		{Map(), given{"set": exprs("ssn", "row.name")}, "[] [name] false", "hush"},
		{Map(), given{"set": exprs("name", `"x"`)}, "[] [ssn name] false", ""},
		{Map(), given{"types": map[string]string{"ssn": "int"}}, "[] [name] false", "hush"},
		{Filter(), where(`row.name == "a"`), `[(in ssn name "hush")] [ssn name] true`, ""},
	} {
		transform, _ := start(t, c.service, c.settings)
		out := apply(t, transform, describedRun(t))
		d, err := ddl.Of(out.Table)
		if err != nil {
			t.Fatal(err)
		}
		var checks, indexed []string
		for _, check := range d.Checks {
			checks = append(checks, check.Expr.String())
		}
		for _, x := range d.Indexes {
			indexed = append(indexed, x.Columns()...)
		}
		if got := fmt.Sprint(checks, indexed, d.Filtered); got != c.want || len(d.Omitted) < 3-len(checks)-len(indexed) {
			t.Errorf("%v: it has %s, want %s; it lists %v", c.settings, got, c.want, d.Omitted)
		}
		for secret := range strings.FieldsSeq(c.secrets) {
			if strings.Contains(fmt.Sprint(out.Table), secret) {
				t.Errorf("%v: %q is in %v", c.settings, secret, out.Table)
			}
		}
	}
}
