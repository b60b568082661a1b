package expr

import (
	"os"
	"strings"
	"testing"
)

func TestTextFunctions(t *testing.T) {
	results(t, `
		"${upper("é")}${lower("É")} ${title("jean-luc PICARD")}" => text:"Éé Jean-Luc Picard"
		upper(row.gbk) => ! is not UTF-8
		trimspace("\u3000a b\n") => text:"a b"
		trim("--a-", "-") => text:"a"
		squeeze(" a \t b ") => text:"a b"
		trimsuffix(trimprefix("abca", "a"), "x") => text:"bca"
		startswith("abc", "a") && endswith("abc", "c") && !strcontains("abc", "x") => bool:true
		[strlen("数量a"), length("数量"), length(row.blob), length(row.doc.a)] => json:[3,2,2,4]
		[substr("数量abc", 1, 2), substr("abc", -2), substr("abc", 9, 1), substr(12345, 1, -1)] => json:["量a","bc","","2345"]
		[left("数量", 1), right("数量", 1), right("a", 5)] => json:["数","量","a"]
		left("a", -row.n) => ! negative
		[replace("a.b.c", ".", ""), replace("ab", "", "x")] => json:["abc","ab"]
		[padleft(row.n, 4, "0"), padright("数", 2), padleft("abc", 2)] => json:["0002","数 ","abc"]
		padleft(row.s, 4, "ab") => ! single character
		[mask("13812345678", 3, 4), mask("张三丰", 1), mask("1234", 2, 2), mask("abc", 0, 1, "#")] => json:["138****5678","张**","****","##c"]
		normalize("ＡＢ１", "NFKC") => text:"AB1"
		strlen(normalize(row.数量)) => int:2
		split(",", "a,,b")[2] => text:"b"
		join("-", [row.n, row.nothing, "x"]) => text:"2-x"
		contains(split(",", "b,a"), row.s) => bool:true`)
}

func TestRegexFunctions(t *testing.T) {
	results(t, `
		matches("a1", "^[a-z]\\d$") => bool:true
		regex("\\d+", "ab12c3") => text:"12"
		regex("(\\w)@(x)?(\\w)", "a@b") => json:["a",null,"b"]
		regex("(?P<user>\\w+)@", "ann@b").user => text:"ann"
		regex("\\d", row.s) => ! does not match
		[regexall("\\d", "a1b2"), regexall("(a)(\\d)", "a1a2"), regexall("x", "a")] => json:[["1","2"],[["a","1"],["a","2"]],[]]
		regexreplace("a1b22", "(\\d+)", "<$${1}x>") => text:"a<1x>b<22x>"`)
}

func TestNumberFunctions(t *testing.T) {
	results(t, `
		[abs(-1.50), abs(2), signum(-0.1), signum(0.0)] => json:[1.50,2,-1,0]
		[round(2.5), round(-2.5), round(2.345, 2), round(2, 2), round(2.5, 2), round(1250, -2), round(-0.004, 2)] => json:[3,-3,2.35,2,2.50,1300,0.00]
		[ceil(0.001), floor(-0.001), trunc(-1.99), trunc(1.99, 1)] => json:[1,-1,-1,1.9]
		round(row.f + 0.2, 2) => float:0.3
		[pow(1.1, 2), pow(2, 64), pow(5, 0)] => json:[1.21,18446744073709551616,1]
		[min(3, row.n, 2.5), max("a", "b"), max(1, null)] => json:[2,"b",null]`)
}

func TestDateFunctions(t *testing.T) {
	results(t, `
		[year(row.tz), month(row.tz), day(row.tz), weekday(row.tz), hour(row.tz), minute(row.ts), second(row.ts)] => json:[2026,1,5,1,8,30,15]
		year(row.zero) => ! is not a day
		year(row.s) => ! todate()
		dateadd(row.d, 1, "month") => date:2024-02-29
		dateadd(todate("2024-02-29"), -1, "years") => date:2023-02-28
		dateadd(row.ts, -9, "hours") => timestamp:2026-01-04T23:30:15.25
		dateadd(row.tz, 1, "week") => timestamptz:2026-01-12T08:30:00+08:00
		dateadd(row.d, 1, "hour") => ! no time of day
		[datediff(row.d, row.ts, "years"), datediff(row.ts, row.d, "months"), datediff(row.d, row.ts, "days")] => json:[1,-23,705]
		datetrunc(dateadd(row.ts, 4, "months"), "quarter") => timestamp:2026-04-01T00:00:00
		datetrunc(row.d, "week") => date:2024-01-29
		datetrunc(row.tz, "hour") => timestamptz:2026-01-05T08:00:00+08:00
		[dateof(row.tz), timeof(row.ts)] => json:["2026-01-05","08:30:15.25"]
		strftime("%Y年%-m月%d日 %H:%M", row.ts) => text:"2026年1月05日 08:30"
		strptime("%d%m%Y", "05012026") => date:2026-01-05
		strptime("%d.%m.%Y %Hh%M", "05.01.2026 08h30") => timestamp:2026-01-05T08:30:00
		strptime("%Y%m%d %H%M %z", "20260105 0830 +0800") => timestamptz:2026-01-05T08:30:00+08:00
		strptime("%Hh%M", "08h30") => time:08:30:00
		strptime("%d%m%Y", "30022026") => ! is not a date of the form
		inzone(row.tz, "America/New_York") => timestamptz:2026-01-04T19:30:00-05:00
		inzone(totimestamptz("2026-11-01T06:30:00Z"), "America/New_York") => timestamptz:2026-11-01T01:30:00-05:00
		inzone(row.ts, "Asia/Shanghai") => timestamptz:2026-01-05T08:30:15.25+08:00
		tounix(row.tz) => int:1767573000
		fromunix(1767573000250 / 1000) => timestamptz:2026-01-05T00:30:00.25Z
		fromunix(-0.5) => timestamptz:1969-12-31T23:59:59.5Z
		fromunix(1767573000250) => ! in seconds`)
}

func TestConversionsAndHashes(t *testing.T) {
	results(t, `
		[toint(" 12 "), todecimal("1.234,50"), tofloat("0.5"), tobool("yes"), tostring(7.10), toint("")] => json:[12,1234.50,0.5,true,"7.10",null]
		toint(row["unit price"]) => ! has a fraction
		todate("2026年1月5日") => date:2026-01-05
		[hex(row.blob), base64encode(row.blob), utf8(base64decode("5pWw")), typeof(unhex("00"))] => json:["00ff","AP8=","数","bytes"]
		jsondecode("{\"a\": 1.0}").a => decimal:1.0
		jsondecode(row.s) => ! is not JSON
		jsonencode("a\"\n") => json:"a\"\n"
		jsonencode(row.gbk) => ! is not UTF-8
		md5("abc") => text:"900150983cd24fb0d6963f7d28e17f72"
		sha1("abc") => text:"a9993e364706816aba3e25717850c26c9cd0d89d"
		sha256("abc") => text:"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
		left(sha512("abc"), 16) => text:"ddaf35a193617aba"
		hmac_sha256("Jefe", "what do ya want for nothing?") => text:"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
		crc32(123456789) => int:3421780262
		uuidv5("dns", "python.org") => text:"886313e1-3b8a-5372-9b90-0c9aee199e5d"`)
}

func TestManualHasEveryFunction(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/transforms.md")
	if err != nil {
		t.Fatal(err)
	}
	for name := range functions {
		if !strings.Contains(string(manual), "`"+name+"(") {
			t.Errorf("docs/transforms.md lacks %s", name)
		}
	}
}
