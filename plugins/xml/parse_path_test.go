package xml

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

const invoices = `<Batch day="5" xmlns:c="urn:c">
<Invoice id="A"><Buyer><c:Name>Li &amp; Co</c:Name><Line>1 High St</Line></Buyer>
<Line n="1"><Price cur="EUR">5</Price><Tag>x</Tag><Tag>"y"</Tag></Line>
<Line n="2"/>
<Total>12</Total></Invoice>
<Invoice id="B"><Line n="1"><Tag xsi:nil="true"/></Line></Invoice>
</Batch>`

func TestAnInvoiceWithItsLines(t *testing.T) {
	const one = `<t><r><l>1</l></r></t>`
	const outside = ": the record is not within <r>: start the path in inherit at an element that holds the record"
	lines := sdktest.Settings{"records": "Invoice/Line", "repeated": "json"}
	inherit := func(entries ...string) sdktest.Settings { return sdktest.Settings{"records": "l", "inherit": entries} }
	rt.Run(t, Parse(), []rt.Case{
		{Name: "a row for each line", Settings: rt.With(lines, "inherit", []string{"Invoice/@id", "Invoice/Buyer/Name", "Invoice/Total", "Batch/@day"}), File: invoices,
			Want: `n:text Price:text Price.cur:text Tag:json Invoice.id:text Invoice.Buyer.Name:text Invoice.Total:text Batch.day:text
text:"1" text:"5" text:"EUR" json:["x","\"y\""] text:"A" text:"Li & Co" text:"12" text:"5"
text:"2" null null null text:"A" text:"Li & Co" text:"12" text:"5"
text:"1" null null json:[null] text:"B" null null text:"5"`},
		{Name: "a row for each invoice", Settings: sdktest.Settings{"records": "/Batch/Invoice", "repeated": "json"}, File: invoices,
			Want: `id:text Buyer.Name:text Buyer.Line:text Line:json Total:text
text:"A" text:"Li & Co" text:"1 High St" json:[{"n":"1","Price":"5","Price.cur":"EUR","Tag":["x","\"y\""]},{"n":"2"}] text:"12"
text:"B" null null json:[{"n":"1","Tag":[null]}] null`},
		{Name: "not at the root", Settings: sdktest.Settings{"records": "/Invoice"}, File: invoices, Want: `refused: records names "/Invoice", which the document lacks`},
		{Name: "a list of one", Settings: sdktest.Settings{"lists": []string{"l"}}, File: one, Want: "l:json\n" + `json:["1"]`},
		{Name: "a bad item", Settings: sdktest.Settings{"repeated": "json"}, File: `<t><r><a>1</a><l>&x;</l><l/></r><r/></t>`, Want: "a:text l:json\nnull null\n" +
			`aside line 1 [l] text:"1" text:"[\"&x;\",\"\"]": &x; is not one of XML's five entities, nor declared within the document`},
		{Name: "no such ancestor", Settings: inherit("x/@id"), File: one, Want: `refused: inherit names the ancestor "x", which the document lacks`},
		{Name: "outside the ancestor", Settings: inherit("r/@id"), File: `<t><l>1</l><r id="a"><l>2</l></r><l>3</l></t>`,
			Want: "l:text r.id:text\n" + `text:"2" text:"a"` + "\n" + `aside line 1 [r.id] text:"1" null` + outside + "\n" + `aside line 1 [r.id] text:"3" null` + outside},
		{Name: "beside the ancestor", Settings: inherit("r/no"), File: `<t><r><no>7</no></r><l>1</l></t>`, Want: "l:text r.no:text\n" + `aside line 1 [r.no] text:"1" null` + outside},
		{Name: "two values", Settings: inherit("r/a"), File: `<r><a>1</a><l/><a>2</a><l>x</l></r>`, Want: "l:text r.a:text\n" +
			strings.TrimSuffix(`aside line 1 [r.a] text:"" text:"1": it comes more than once in <r>, so inherit could mean either
aside line 1 [r.a] text:"x" text:"1": it comes more than once in <r>, so inherit could mean either`, "\n")},
		{Name: "two ancestors", Settings: inherit("r/@a"), File: `<r a="1"><r a="2"><l>x</l></r></r>`,
			Want: "l:text r.a:text\n" + `aside line 1 [r.a] text:"x" text:"1": the record is within more than one <r>, so inherit could mean either`},
	})
	for _, settings := range []sdktest.Settings{{"records": "a[1]"}, {"records": "a//b"}, inherit("id"), inherit("../id"), inherit("/@id"), {"lists": []string{"a/b"}}} {
		if _, err := sdktest.Open[sdk.Parser](sdktest.NewHost(t), Parse(), settings); err == nil {
			t.Errorf("%v is accepted", settings)
		}
	}
}

func TestTheNameWithNoPrefixComesFirst(t *testing.T) {
	const file = `<t><r><z:a>1</z:a><m:a>2</m:a><a>3</a></r></t>`
	const row = "\n" + `text:"1" text:"2" text:"3"`
	rt.Run(t, Parse(), []rt.Case{
		{Name: "numbered", File: file, Want: "a_2:text a_3:text a:text" + row},
		{Name: "prefixes", Settings: sdktest.Settings{"prefixes": true}, File: file, Want: "z:a:text m:a:text a:text" + row},
	})
}

func TestDoctypes(t *testing.T) {
	var cases []rt.Case
	for subset, want := range map[string]string{
		`<!ENTITY e "noun"><!ENTITY e "verb">`:                                                               "a:text\n" + `text:"noun"`,
		`<?note it's?><!-- <!ENTITY e "no"> --><!ENTITY e ''>`:                                               "a:text\n" + `text:""`,
		`<!ENTITY e "&f;&#38;#38;&lt;>"><!ENTITY f '"'>`:                                                     "a:text\n" + `text:"\"&<>"`,
		`<!ENTITY % e "no"><!ENTITY e "x"> %e; <!ATTLIST r b ID "">`:                                         "a:text\n" + `text:"x"`,
		`<!ENTITY e "x"><!ATTLIST r i ID #IMPLIED b (x | y) "&e;" c CDATA #FIXED 'z'><!ATTLIST r i ID "no">`: "b:text c:text a:text\n" + `text:"x" text:"z" text:"x"`,

		`<!ENTITY e "<b/>">`: "a:text\n" + `aside line 1 [a] text:"&e;": &e; stands for markup, and only text is expanded`,
		`<!ENTITY e "&e;">`:  "a:text\n" + `aside line 1 [a] text:"&e;": &e; refers to itself, or through more than 16 other entities`,
	} {
		cases = append(cases, rt.Case{Name: subset, File: "<!DOCTYPE t [" + subset + "]><t><r><a>&e;</a></r></t>", Want: want})
	}
	rt.Run(t, Parse(), cases)
}

func TestEntitiesCannotGrowWithoutBound(t *testing.T) {
	subset := `<!ENTITY e0 "">`
	for i := range 12 {
		subset += fmt.Sprintf(`<!ENTITY e%d "%s">`, i+1, strings.Repeat(fmt.Sprintf("&e%d;", i), 10))
	}
	if r := rt.Once(t, Parse(), nil, []byte("<!DOCTYPE t ["+subset+"]><t><r><a>&e12;</a></r></t>")); !errors.Is(r.Err, errGrowth) {
		t.Error(r)
	}
}

func TestDefaultsTakeNoColumnAway(t *testing.T) {
	const doctype = `<!DOCTYPE t [<!ATTLIST a u CDATA "kg">]>`
	const want = "a:text a.u:text b:text\n" + `text:"" text:"kg" text:"1"`
	rt.Run(t, Parse(), []rt.Case{
		{Name: "in a record", File: doctype + `<t><r><a/><b>1</b></r></t>`, Want: want},
		{Name: "in the root", File: doctype + `<t><a/><b>1</b></t>`, Want: want},
		{Name: "written", File: doctype + `<t><r><a u="g"/><b>1</b></r></t>`, Want: "a.u:text b:text\n" + `text:"g" text:"1"`},
	})
}
