package delimited_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/delimited"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// version1 must stay readable, since packets outlive the build that wrote them.
const version1 = `XFLOW-DELIMITED 1 |
part|name=a.txt|id=f1|size=3|modified=1767571200|mode=644|last=true|checksum=01020304
data|hi\n
table|name=readings
column|name=id|type=int|not_null=true
column|name=note|type=text
key|name=id
insert|2|1|||1|数量\x7c\x00
old|1|\A
update|||1767571200000000|station|2|\N
delete|||||\(text)n/a|\B////////////////////////////////
end
`

func open(t *testing.T, settings sdktest.Settings) (sdk.Protocol, error) {
	return sdktest.Open[sdk.Protocol](sdktest.NewHost(t), delimited.Service(), settings)
}

func TestVersion1(t *testing.T) {
	p, _ := open(t, nil)
	b, err := p.Unwrap(t.Context(), []byte(version1))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`part "f1" "a.txt" 3 2026-01-05T00:00:00Z -rw-r--r-- at 0 "hi\n" last=true abort=false sum=01020304`,
		`insert line 2 number 1 version 0 "": int:1 text:"数量|\x00"`,
		`version 1767571200000000 "station": int:2 null was int:1 absent`,
		`text:"n/a" text:"\xff\xff`,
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

func TestRefusals(t *testing.T) {
	for _, d := range []string{"", "a", `\`, "\n", "=", "|||||||||"} {
		if _, err := open(t, sdktest.Settings{"delimiter": d}); !errors.Is(err, sdk.ErrInvalid) || !strings.HasPrefix(err.Error(), "delimiter: ") {
			t.Errorf("%q: %v", d, err)
		}
	}
	p, _ := open(t, nil)
	for _, c := range []struct{ from, to, want string }{
		{"DELIMITED 1", "DELIMITED 2", `line 1: it has format version "2"`},
		{`|2|\N`, `|2`, "line 10: there are too few fields"},
		{`|2|\N`, `|2|\N|`, "line 10: there are too many fields"},
		{`\x7c`, `\q`, `line 8: column "note": a backslash`},
		{"end\n", "column|name=late\nend\n", `line 12: "column" cannot follow a record`},
		{"end\n", "", "line 12: it is cut short"},
	} {
		if _, err := p.Unwrap(t.Context(), []byte(strings.Replace(version1, c.from, c.to, 1))); !errors.Is(err, sdk.ErrBad) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
