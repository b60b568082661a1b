package dbtest

import (
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/sdk"
)

// fileWith is a file of one row, whose first value is its name.
func fileWith(name string, columns ...string) *sdk.Rows {
	run := &sdk.Rows{Table: sdk.Table{Name: name}, File: &sdk.File{ID: name + strings.Join(columns, ","), Name: name + ".csv"}, First: true, Last: true}
	row := sdk.Row{Number: 1}
	for _, column := range columns {
		run.Table.Columns = append(run.Table.Columns, sdk.Column{Name: column, Type: sdk.TypeText})
		row.Values = append(row.Values, sdk.Text(name))
	}
	run.Append(row)
	return run
}

func TestOddHeaderHoldsNoOtherFile(t *testing.T) {
	each(t, func(t *testing.T, d *database) {
		l := d.loader(settings{"create": true})
		l.write(
			fileWith("cased", "Name", "name"), fileWith("empty", "a", ""), fileWith("long", strings.Repeat("n", 70)),
			fileWith("wide", strings.Fields(series(2001, " ", "c#"))...), fileWith("system", "xmin"), fileWith("nul", "a\x00b"), fileWith("good", "a"),
		)
		l.wantAsideRows(strings.Fields(d.by("cased wide nul", "empty long wide system nul", "cased empty long wide nul"))...)
		l.write(fileWith("good", "a", "A"), fileWith("good", "a", "\x00"), fileWith("good", "A")).wantAsideRows("good", "good")
		d.want("SELECT a FROM good", "good good")
		// Servers differ on whether this name is too long.
		l.write(fileWith(strings.Repeat("表", 60), "a"))
		wantError(t, l.try(fileWith("good", "a", "b")), `no column "b"`)
		wantError(t, l.try(ofDatabase("copied: "+series(2001, " ", "c#"))), "2001 columns")
	})
}

func TestAliasesMatchAsOtherNamesDo(t *testing.T) {
	d := open(t, lite)
	d.sql("CREATE TABLE client (id int PRIMARY KEY, mail text)")
	l, log := d.loggingLoader(settings{"alias": settings{"Customer": settings{"table": "client", "columns": settings{"E_Mail": "mail", "phone": "tel"}}}})
	l.write(ofDatabase("customer: id* email", "1,a")).write(records("CUSTOMER: id* email", "2,b"))
	d.want("SELECT * FROM client", "1,a 2,b")
	if strings.Count(log.String(), "column=phone") != 1 {
		t.Errorf("the log should name the column once:\n%s", log)
	}
}
