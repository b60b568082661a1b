package expr

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/plugins/kit/convert"
	"github.com/xflow-etl/xflow/sdk"
)

// maxSource also bounds the depth of the parser's recursion.
const maxSource = 64 << 10

// The parser hands each string literal to cty, which normalises it: U+F900 would
// become U+8C48, and no longer match the data. So what is not ASCII goes through
// the parser as veilMark and six hex digits.
const veilMark = "\ue000"

var (
	inHeredoc = regexp.MustCompile(`[^\x00-\x7f]`)
	inQuotes  = regexp.MustCompile(`[^\x00-\x7f]|\\(\\|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})`)
	veiled    = regexp.MustCompile(veilMark + `[[:xdigit:]]{6}`)
)

// parse returns an expression's syntax, and the text that its ranges refer to.
func parse(source string) ([]byte, hclsyntax.Expression, error) {
	switch {
	case strings.TrimSpace(source) == "":
		return nil, nil, errors.New("the expression is empty")
	case len(source) > maxSource:
		return nil, nil, fmt.Errorf("the expression is longer than %d KiB; put long lists in locals", maxSource>>10)
	}
	text := []byte(source)
	if _, diags := hclsyntax.ParseExpression(text, "", hcl.InitialPos); diags.HasErrors() {
		return nil, nil, syntaxError(diags)
	}
	text = veil(text)
	syntax, diags := hclsyntax.ParseExpression(text, "", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, nil, syntaxError(diags)
	}
	return text, syntax, nil
}

func syntaxError(diags hcl.Diagnostics) error {
	d := diags[0]
	if d.Subject == nil {
		return fmt.Errorf("%s: %s", d.Summary, d.Detail)
	}
	return fmt.Errorf("line %d, column %d of the expression: %s", d.Subject.Start.Line, d.Subject.Start.Column, d.Detail)
}

// veil takes a source that is known to parse.
func veil(source []byte) []byte {
	tokens, _ := hclsyntax.LexExpression(source, "", hcl.InitialPos)
	var out []byte
	at := 0
	for _, token := range tokens {
		risky := inQuotes
		if token.Type == hclsyntax.TokenStringLit {
			risky = inHeredoc
		} else if token.Type != hclsyntax.TokenQuotedLit {
			continue
		}
		out = append(out, source[at:token.Range.Start.Byte]...)
		out, at = append(out, risky.ReplaceAllFunc(token.Bytes, veilOne)...), token.Range.End.Byte
	}
	return append(out, source[at:]...)
}

func veilOne(match []byte) []byte {
	if string(match) == `\\` {
		return match
	}
	r, _, _, _ := strconv.UnquoteChar(string(match), '"')
	return fmt.Appendf(nil, "%s%06x", veilMark, r)
}

func unveil(s string) string {
	return veiled.ReplaceAllStringFunc(s, func(match string) string {
		r, _ := strconv.ParseInt(match[len(veilMark):], 16, 32)
		return string(rune(r))
	})
}

// readNumber returns a number of HCL or JSON with the digits that it was written with.
func readNumber(text []byte) (sdk.Value, error) {
	if v := sdk.Raw(sdk.TypeInt, text); !bytes.ContainsAny(text, ".eE") && v.Check() == nil {
		return v, nil
	}
	converter, err := convert.New(convert.Options{Decimal: "."})
	if err != nil {
		return sdk.Value{}, err
	}
	v, _, err := converter.Read(text, sdk.TypeDecimal)
	return v, err
}
