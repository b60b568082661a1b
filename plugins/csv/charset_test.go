package csv

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	rt "github.com/xflow-etl/xflow/plugins/kit/records/recordstest"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

// column is a file of one column, in which each of some values comes many times.
func column(values string) string {
	return "a\n" + strings.Repeat(strings.ReplaceAll(values, "|", "\n")+"\n", 40)
}

func wantValues(t *testing.T, charset, file, values string) {
	t.Helper()
	want := "a:text"
	for line := range strings.Lines(column(values)[2:]) {
		want += fmt.Sprintf("\ntext:%q", strings.TrimSuffix(line, "\n"))
	}
	if got := rt.Once(t, Parse(), sdktest.Settings{"charset": charset}, []byte(file)).String(); got != want {
		t.Errorf("%s with charset = %s gives %.60s", values, charset, got)
	}
}

func TestCharsetStandsAgainstUTF8ByChance(t *testing.T) {
	for charset, cases := range map[string][]string{
		"gbk": {
			"状态", "A楼|B楼", "iPhone模式", "T帽", "谢谢|小写", "kg每", "女", "Tom猫", "Tom猫|Jerry猫", "猫king", "iPhone茅",
			"状态|医院|学校|小学|模式|系统|实时|图片|位|元|时|专业|硬|通知|平台|目录|水平|毛|石|钱|木|为|写|站",
		},
		"gb18030":      {"状态", "3楼"},
		"big5":         {"簡", "A簡", "Tom簡"},
		"euc-kr":       {"치", "홍", "A철", "kim철"},
		"euc-jp":       {"店"},
		"shift_jis":    {"ﾃｽ", "ﾄｳ", "ﾅｼ", "abcﾃｽ"},
		"windows-1251": {"Ні", "Ні|Ті|Ві"},
		"windows-1250": {"PÓŁ"},
		"windows-1252": {"Fuß“", "café\u00a0»", "IRMÃ”", "CAFÉ…"},
		"windows-874":  {"รถ", "รถ|ยก"},
		"ibm866":       {"тип|сад|рак"},
	} {
		for _, values := range cases {
			file := encode(t, charset, column(values))
			if !utf8.ValidString(file) {
				t.Errorf("%s in %s is not UTF-8 by chance", values, charset)
			}
			wantValues(t, charset, file, values)
		}
	}
}

func TestPlainUTF8IsReadWhateverTheCharset(t *testing.T) {
	for _, charset := range []string{"gbk", "big5", "shift_jis", "euc-kr", "windows-1251", "windows-1252"} {
		for _, values := range []string{"张三", "男", "A型", "東京のデータ", "서울", "José|Müller", "città", "Wrocław", "Москва", "Αθήνα", "กรุงเทพ", "it’s", "5 €", "25 °C", "😀", "Hà Nội"} {
			wantValues(t, charset, column(values), values)
		}
	}
	wantValues(t, "windows-1252", column("£5"), "£5")
}

func TestByteOrderStandsAgainstChance(t *testing.T) {
	line := strings.Repeat("一", 600)
	got := rt.Once(t, Parse(), sdktest.Settings{"charset": "utf-16be"}, []byte(encode(t, "utf-16be", "a,"+line+"\n1,2\n")))
	if len(got.Table.Columns) != 2 || got.Table.Columns[1].Name != line {
		t.Errorf("got %.60s", got)
	}
	got = rt.Once(t, Parse(), sdktest.Settings{"charset": "windows-1251"}, []byte(encode(t, "windows-1251", "яю\n1\n")))
	if got.String() != "яю:text\ntext:\"1\"" {
		t.Errorf("got %s", got)
	}
}

func TestDoubtfulCharsetIsNotGuessed(t *testing.T) {
	for _, c := range []struct {
		charset, values string
		told            bool
	}{
		{"gbk", "状态", false}, {"windows-1250", "Győri Pékség|Erdős Béla", false}, {"windows-1250", "Vízművek", false},
		{"windows-1252", "limões|está", true}, {"windows-1252", "août|été", true}, {"windows-1252", "Tõnu|Pärnu", true},
	} {
		file := encode(t, c.charset, column(c.values))
		if c.told {
			wantValues(t, "", file, c.values)
		} else if got := rt.Once(t, Parse(), nil, []byte(file)).String(); !strings.Contains(got, "the charset is uncertain") {
			t.Errorf("%s gives %.60s", c.values, got)
		}
	}
}
