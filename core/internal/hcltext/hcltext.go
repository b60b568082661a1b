// Package hcltext writes blocks of HCL whose values are read back as the text that they were given.
package hcltext

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"golang.org/x/text/unicode/norm"
)

// An Expr is the source of an expression.
type Expr string

// A Block has one label, and either settings or other blocks.
type Block struct {
	Type, Label string
	Settings    []Setting
	Blocks      []Block
}

// A Setting is an attribute of a block.
type Setting struct {
	Name  string
	Value Expr
}

// Set adds a setting. Its name must be an identifier.
func (b *Block) Set(name string, value Expr) {
	b.Settings = append(b.Settings, Setting{name, value})
}

// String returns the block as `xflow fmt` would leave it.
func (b Block) String() string {
	var out strings.Builder
	b.write(&out)
	return string(hclwrite.Format([]byte(out.String())))
}

func (b Block) write(out *strings.Builder) {
	fmt.Fprintf(out, "%s %s {", b.Type, Text(b.Label))
	if len(b.Settings)+len(b.Blocks) > 0 {
		out.WriteString("\n")
	}
	for _, s := range b.Settings {
		fmt.Fprintf(out, "%s = %s\n", s.Name, s.Value)
	}
	for _, inner := range b.Blocks {
		inner.write(out)
	}
	out.WriteString("}\n")
}

// CanHold reports whether text survives as a value. HCL has only UTF-8, and composes accents.
func CanHold(text string) bool {
	return strings.ToValidUTF8(text, "") == text && norm.NFC.IsNormalString(text)
}

// Text returns a string in which nothing is a template, and nothing can drive a terminal. See [CanHold].
func Text(text string) Expr {
	var out strings.Builder
	var last rune
	for _, r := range text {
		switch {
		case r == '"', r == '\\':
			out.WriteString(`\` + string(r))
		case r == '\t':
			out.WriteString(`\t`)
		case !unicode.IsGraphic(r) && r > 0xffff:
			fmt.Fprintf(&out, `\U%08x`, r)
		// HCL's own escape, "$${", goes wrong after a further "$".
		case !unicode.IsGraphic(r), r == '{' && (last == '$' || last == '%'):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
		last = r
	}
	return Expr(`"` + out.String() + `"`)
}

// Scalar is [Text], but leaves out the quotes of a boolean or a whole number, which HCL converts back.
func Scalar(text string) Expr {
	if n, err := strconv.Atoi(text); text == "true" || text == "false" || (err == nil && strconv.Itoa(n) == text) {
		return Expr(text)
	}
	return Text(text)
}

// List returns a list of strings.
func List(texts []string) Expr {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = string(Text(text))
	}
	return Expr("[" + strings.Join(items, ", ") + "]")
}

var plainKey = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Map returns a map of strings, with an entry on each line.
func Map(entries map[string]string) Expr {
	var out strings.Builder
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		written := Text(key)
		if plainKey.MatchString(key) && !slices.Contains([]string{"for", "null", "true", "false"}, key) {
			written = Expr(key)
		}
		fmt.Fprintf(&out, "%s = %s\n", written, Text(entries[key]))
	}
	return Expr("{\n" + out.String() + "}")
}

// Env returns the value of an environment variable.
func Env(name string) Expr { return "env(" + Text(name) + ")" }
