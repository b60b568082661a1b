package json

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/xflow-etl/xflow/sdk/sdktest"
)

func checkQuoting(t rapid.TB, text string, room int) {
	start := func() []byte { return append(make([]byte, 0, 1+room), '{') }
	quoted, err := jsontext.AppendQuote(nil, text)
	if err != nil {
		t.Fatal(err)
	}
	n := newName(quoted)
	if got := appendString(start(), []byte(text)); !bytes.Equal(got[1:], quoted) || got[0] != '{' {
		t.Fatalf("%q is written as %s", text, got)
	}
	if got := n.append(start()); string(got) != "{,"+string(quoted)+":" {
		t.Fatalf("the name %q is written as %s", text, got)
	}
}

func TestQuotingAgreesWithTheLibrary(t *testing.T) {
	for length := range 18 {
		for at := range length {
			for c := range rune(0x100) {
				checkQuoting(t, strings.Repeat("a", at)+string(c)+strings.Repeat("#", length-at-1), 64)
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		text := sdktest.Texts().Draw(t, "text") + strings.Repeat("\u2028", rapid.IntRange(0, 12).Draw(t, "padding"))
		for room := range 50 {
			checkQuoting(t, text, room)
		}
	})
}
