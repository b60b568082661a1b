package hcltext

import (
	"math/rand/v2"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

func TestValuesAreReadBackAsTheyWereGiven(t *testing.T) {
	pieces := []string{"$", "%", "{", "}", "~", `"`, `\`, "n", "\n", "\t", "\x1b", " ", "#", "for", "true", "null", "0", "7", "-", "站", "\u202e", "\U000e0001"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := ""
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		b := Block{Type: "block", Label: "label"}
		b.Set("scalar", Scalar(text))
		b.Set("list", List([]string{text}))
		b.Set("map", Map(map[string]string{text: text}))
		file, diags := hclsyntax.ParseConfig([]byte(b.String()), "", hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatalf("%q: %v\n%s", text, diags, b)
		}
		value := cty.StringVal(text)
		for name, want := range map[string]cty.Value{
			"scalar": value, "list": cty.ListVal([]cty.Value{value}), "map": cty.MapVal(map[string]cty.Value{text: value}),
		} {
			got, _ := file.Body.(*hclsyntax.Body).Blocks[0].Body.Attributes[name].Expr.Value(nil)
			if got, err := convert.Convert(got, want.Type()); err != nil || !got.RawEquals(want) {
				t.Fatalf("%q as a %s is read as %#v:\n%s", text, name, got, b)
			}
		}
	}
}

func TestCanHold(t *testing.T) {
	for text, want := range map[string]bool{"caf\u00e9": true, "cafe\u0301": false, "caf\xe9": false} {
		if CanHold(text) != want {
			t.Errorf("CanHold(%q) is not %t", text, want)
		}
	}
}
