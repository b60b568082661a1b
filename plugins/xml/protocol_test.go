package xml_test

import (
	"bytes"
	stdxml "encoding/xml"
	"errors"
	"flag"
	"io"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/plugins/xml"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// version1 must stay readable, since packets outlive the build that wrote them.
const version1 = `<?xml version='1.0' encoding='UTF-8'?>
<root version="1">
<File_xml name.base64="saix7Q==" id="f1" size="4" modified="1767571200" mode="644" last="true">hi&#13;
</File_xml>
<Table_xml name="readings">
<column name="id" type="int" not_null="true"/>
<column name="unit price" type="text"/>
<key name="id"/>
</Table_xml>
<Data_xml><info><SEQUENCE>1</SEQUENCE><SOURCE_TABLE>readings</SOURCE_TABLE><PRIMARY_KEY>1</PRIMARY_KEY><OPERATION>0</OPERATION><TIMESTAMP/><LINE>2</LINE><NUMBER>1</NUMBER></info><data><id>1</id><unit_x0020_price>数量&lt;</unit_x0020_price></data></Data_xml>
<Data_xml><info><SEQUENCE>2</SEQUENCE><SOURCE_TABLE>readings</SOURCE_TABLE><PRIMARY_KEY>1</PRIMARY_KEY><OPERATION>1</OPERATION><TIMESTAMP>2026-01-05T00:00:00.000000Z</TIMESTAMP><NODE>station</NODE></info><data><id>2</id><unit_x0020_price type="null"/></data><old><id>1</id><unit_x0020_price type="absent"/></old></Data_xml>
<Data_xml><info><SEQUENCE>3</SEQUENCE><SOURCE_TABLE>readings</SOURCE_TABLE><PRIMARY_KEY>n/a</PRIMARY_KEY><OPERATION>2</OPERATION><TIMESTAMP/></info><data><id type="text">n/a</id><unit_x0020_price encoding="base64">AA==</unit_x0020_price></data></Data_xml>
</root>
`

func openProtocol(t *testing.T) sdk.Protocol {
	p, err := sdktest.Open[sdk.Protocol](sdktest.NewHost(t), xml.Protocol(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestVersion1(t *testing.T) {
	p := openProtocol(t)
	b, err := p.Unwrap(t.Context(), []byte(version1))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`part "f1" "\xb1\xa8\xb1\xed" 4 2026-01-05T00:00:00Z -rw-r--r-- at 0 "hi\r\n" last=true`,
		`insert line 2 number 1 version 0 "": int:1 text:"数量<"`,
		`update line 0 number 0 version 1767571200000000 "station": int:2 null was int:1 absent`,
		`delete line 0 number 0 version 0 "": text:"n/a" text:"\x00"`,
	} {
		if got := sdktest.Dump(b); !strings.Contains(got, want) {
			t.Errorf("no %s in\n%s", want, got)
		}
	}
	var again bytes.Buffer
	if err := p.Wrap(t.Context(), &again, b); err != nil || again.String() != version1 {
		t.Errorf("wrote\n%s%v", &again, err)
	}
}

// rewrite passes a document through another library, which must find it well formed.
func rewrite(t rapid.TB, document []byte) []byte {
	var out bytes.Buffer
	d, e := stdxml.NewDecoder(bytes.NewReader(document)), stdxml.NewEncoder(&out)
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) && e.Close() == nil {
			return out.Bytes()
		}
		if err == nil {
			err = e.EncodeToken(token)
		}
		if err != nil {
			t.Fatalf("%v in\n%s", err, document)
		}
	}
}

func TestAnotherLibraryKeepsTheDocumentWhole(t *testing.T) {
	p := openProtocol(t)
	rapid.Check(t, func(t *rapid.T) {
		want := sdktest.Batches().Draw(t, "batch")
		var document bytes.Buffer
		if err := p.Wrap(t.Context(), &document, want); err != nil {
			t.Fatal(err)
		}
		got, err := p.Unwrap(t.Context(), rewrite(t, document.Bytes()))
		if err != nil {
			t.Fatal(err)
		}
		if a, b := sdktest.Dump(got), sdktest.Dump(want); a != b {
			t.Fatalf("got\n%s\nwant\n%s", a, b)
		}
	})
}

func TestProtocolRefusals(t *testing.T) {
	p := openProtocol(t)
	for _, c := range []struct{ from, to, want string }{
		{`version="1"`, `version="2"`, `line 2: it has format version "2"`},
		{"<SEQUENCE>2", "<SEQUENCE>3", "line 11: record 2 has the SEQUENCE 3"},
		{"<OPERATION>2", "<OPERATION>4", "line 12: record 3 has no OPERATION"},
		{"<id>2</id>", "", "line 11: found <unit_x0020_price> in place of <id>"},
		{"数量", "&#xD800;", "line 10: &#xD800; is not a character"},
		{`id="f1"`, `id.base64="/w=="`, `line 3: <File_xml>: id cannot be`},
		{"</root>", "", "cut short"},
		{"</root>", "</root><root/>", "more after </root>"},
	} {
		if _, err := p.Unwrap(t.Context(), []byte(strings.Replace(version1, c.from, c.to, 1))); !errors.Is(err, sdk.ErrBad) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
