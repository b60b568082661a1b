package charset_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/charset"
	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func open(t *testing.T, name string) (sdk.Codec, error) {
	return sdktest.Open[sdk.Codec](sdktest.NewHost(t), charset.Service(), sdktest.Settings{"name": name})
}

// roundTrip returns what text looks like on the wire.
func roundTrip(t *testing.T, name, text string) string {
	t.Helper()
	c, err := open(t, name)
	if err != nil {
		t.Fatal(err)
	}
	var wire, back bytes.Buffer
	if err := c.Encode(t.Context(), &wire, sdk.Frame{Data: []byte(text)}); err != nil {
		t.Fatal(err)
	}
	if err := c.Decode(t.Context(), &back, sdk.Frame{Data: wire.Bytes()}); err != nil || back.String() != text {
		t.Fatalf("%s gave back %.40q, %v", name, back.Bytes(), err)
	}
	return wire.String()
}

func TestOutput(t *testing.T) {
	for _, c := range []struct{ name, text, form, body string }{
		{"GB18030", "<?xml version='1.0' encoding='UTF-8'?><a>报表\U00020000</a>", "gb18030 xml", "<?xml version='1.0' encoding='gb18030'?><a>\xb1\xa8\xb1\xed\x95\x32\x82\x36</a>"},
		{"gb2312", "报\U0001f680\xff\x1a", "gbk text", "\xb1\xa8\x1af0\x1a9f\x1a9a\x1a80\x1aff\x1a1a"},
		{"utf-16", "a报", "utf-16le text", "a\x00\xa5\x62"},
		{"big5", strings.Repeat("\xff", 300), "big5 base64", strings.Repeat("/", 400)},
	} {
		header, body, _ := strings.Cut(roundTrip(t, c.name, c.text), "\n")
		if !strings.HasPrefix(header, "XFLOW-CHARSET 1 "+c.form+" ") || body != c.body {
			t.Errorf("%s: got %q, then %q", c.name, header, body)
		}
	}
}

func TestEveryCharacterSurvives(t *testing.T) {
	var text strings.Builder
	for r := rune(0); r < 0x110000; r += 1 + r/0x10000*97 {
		// The padding keeps the body from going as base64.
		text.WriteString(string(r) + "         ")
	}
	for _, name := range []string{"gb18030", "big5", "shift_jis", "euc-kr"} {
		if wire := roundTrip(t, name, text.String()); !strings.Contains(wire[:40], " text ") {
			t.Errorf("%s starts %.40q", name, wire)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, name := range []string{"", "klingon", "iso-2022-jp", "iso-2022-kr"} {
		if _, err := open(t, name); !errors.Is(err, sdk.ErrInvalid) || !strings.HasPrefix(err.Error(), "name: ") {
			t.Errorf("%q: %v", name, err)
		}
	}
	c, _ := open(t, "gbk")
	good := roundTrip(t, "gbk", "报表")
	for want, wire := range map[string]string{
		"version \"2\"": strings.Replace(good, " 1 ", " 2 ", 1),
		"checksum":      strings.Replace(good, "gbk", "big5", 1),
		"escape":        good + "\x1a4",
		"does not":      "<a/>",
	} {
		if err := c.Decode(t.Context(), new(bytes.Buffer), sdk.Frame{Data: []byte(wire)}); !errors.Is(err, sdk.ErrBad) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", wire, err, want)
		}
	}
}
