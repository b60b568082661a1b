package xml

import (
	"encoding/xml"
	"errors"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestFilesRoundTrip(t *testing.T) {
	rt.RoundTrip(t, Format(), Parse(), nil, sdktest.Settings{"charset": "utf-8"})
}

func TestDocuments(t *testing.T) {
	const (
		rows, want = "<r><a>1</a></r><r><a>2</a></r>", "a:text\ntext:\"1\"\ntext:\"2\""
		gbk, city  = `<?xml version="1.0" encoding="GBK"?>`, "a:text\ntext:\"北京\""
	)
	named := sdktest.Settings{"records": "r"}
	rt.Run(t, Parse(), []rt.Case{
		{Name: "empty"}, {Name: "no records", File: "<rows/>"}, {Name: "none named", Settings: named, File: "<rows/>"},
		{Name: "plain", File: "<!DOCTYPE t><t>" + rows + "</t><!-- end -->", Want: want},
		{Name: "wrapped", File: "<t><list>" + rows + "</list></t>", Want: want},
		{Name: "title", File: "<t><title>x</title>" + rows + "</t>", Want: want},
		{Name: "no root", File: rows, Want: want},
		{Name: "attributes", File: `<t xmlns="u" xmlns:n="v"><n:r n:a="1"/><n:r n:a='2'/></t>`, Want: want},
		{Name: "doubtful", File: "<t><head><by>x</by></head>" + rows + "</t>", Want: `refused: it is not plain which element is a record: set records to one such as "head", "r", "t"`},
		{Name: "named", Settings: named, File: "<t><head><by>x</by></head><g><r><a>1</a></r></g><r><a>2</a></r></t>", Want: want},
		{Name: "misnamed", Settings: named, File: "<t><row/></t>", Want: `refused: records names "r", which the document lacks`},
		{Name: "declares gbk", File: gbk + "<t><r><a>\xb1\xb1\xbe\xa9</a></r></t>", Want: city},
		{Name: "declares gbk, and is set to", Settings: sdktest.Settings{"charset": "gbk"}, File: gbk + "<t><r><a>\xb1\xb1\xbe\xa9</a></r></t>", Want: city},
		{Name: "declares gbk, saved as utf-8", File: gbk + "<t><r><a>北京</a></r></t>", Want: city},
		{Name: "nested", File: `<t><r id="1"> <id>2</id> <p u="m"> x<![CDATA[<]]>&amp;</p> <q><s/><n xsi:nil="true"/></q> </r><r/></t>`,
			Want: `@id:text id:text p:text p.u:text q.s:text q.n:text
text:"1" text:"2" text:" x<&" text:"m" text:"" null
null null null null null null`},
		{Name: "bad rows", Settings: rt.Types("A", "int"), File: "<!DOCTYPE t [<!ENTITY e SYSTEM 'other.xml'>]><t>\n<r><a>&e;</a></r>\r\n<r><a>1</a><a>2</a></r>\n<r><a>x</a></r><r><a> 3 </a></r></t>",
			Want: `A:int
int:3
aside line 2 [A] text:"&e;": &e; stands for something outside the document, which is never read
aside line 3 [A] text:"1\n2": it comes more than once in the record; set records if each is a record, or else repeated = "json"
aside line 4 [A] text:"x": "x" is not an int`},
		{Name: "crossed", File: "<t>\n<r></t>", Want: "refused: line 2: </t> comes where <r> must be closed"},
		{Name: "cut short", File: "<t>\n" + rows, Want: "refused: line 2: the document is cut short"},
		{Name: "not xml", File: "a,b", Want: `refused: line 1: "a,b" is outside any element, so this is not XML`},
	})
}

func TestRecordsAcrossWindows(t *testing.T) {
	r := rt.Once(t, Parse(), nil, []byte("<t>\n"+strings.Repeat("<r k='v'><a>some text</a><b/></r>\n", 20_000)+"</t>"))
	for i, row := range r.Rows {
		if got := sdktest.Show(row.Values); got != `text:"v" text:"some text" text:""` || row.Line != int64(i+2) {
			t.Fatalf("row %d is %s, from line %d", i+1, got, row.Line)
		}
	}
	if len(r.Rows) != 20_000 {
		t.Errorf("%d rows, %v", len(r.Rows), r.Err)
	}
}

func TestParseLimits(t *testing.T) {
	for want, file := range map[error]string{
		records.ErrTooDeep: strings.Repeat("<a>", 300),
		records.ErrTooLong: "<t><r>" + strings.Repeat("x", sdk.MaxRecord+9) + "</r></t>",
	} {
		if r := rt.Once(t, Parse(), nil, []byte(file)); !errors.Is(r.Err, want) {
			t.Errorf("got %v, want %v", r.Err, want)
		}
	}
}

func TestAnotherLibraryReadsTheFile(t *testing.T) {
	table := sdk.Table{Columns: []sdk.Column{{Name: "unit price"}, {Name: "b"}}}
	data, _ := rt.Format(t, Format(), nil, table, sdk.Row{Values: []sdk.Value{sdk.Text("<a>\r&"), sdk.Text("\x00")}})
	var got struct {
		Price string `xml:"row>unit_x0020_price"`
		B     string `xml:"row>b"`
	}
	if err := xml.Unmarshal(data, &got); err != nil || got.Price != "<a>\r&" || got.B != "AA==" {
		t.Errorf("%s gives %q, %v", data, got, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`<?xml encoding="gbk"?><t><r a="1">x<b xsi:nil="1"/><c xflow.text="base64">AA==</c></r><n:r><![CDATA[]]>&#65;</n:r></t>`))
	f.Add([]byte(`<t><r><a>1</a></r><r><a>2</a><r/></r></t>`))
	f.Add([]byte(`<!DOCTYPE t [<!ENTITY e "&#65;&f;"><!ENTITY f 'x'><!ATTLIST t a (x|y) "&e;">]><t><r><b>&e;</b><c d="1"/><c/></r><h><b>1</b></h></t>`))
	f.Fuzz(func(t *testing.T, data []byte) {
		rt.Parse(t, Parse(), nil, data)
		rt.Parse(t, Parse(), sdktest.Settings{"records": "r"}, data)
		rt.Parse(t, Parse(), sdktest.Settings{"records": "t/r", "inherit": []string{"t/@a", "t/h/b", "r/a"}, "repeated": "json", "lists": []string{"b"}}, data)
	})
}
