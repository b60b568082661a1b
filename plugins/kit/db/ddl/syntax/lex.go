// Package syntax reads the SQL text in a database's catalogue: it cuts a statement into tokens,
// and parses the expressions that a description can hold. The server has accepted all that it is given.
package syntax

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/db/ddl"
)

// A Kind is what a token is.
type Kind uint8

// The kinds.
const (
	// Word is a keyword or a bare name, and Name one that was in quotes.
	Word Kind = iota + 1
	Name
	String
	Number
	// Bytes is in hexadecimal, and Bits in 0s and 1s.
	Bytes
	Bits
	// Mark is punctuation or an operator.
	Mark
	// Unclear is a constant whose value cannot be told from the text.
	Unclear
)

// A Token has its text without quotes or escapes.
type Token struct {
	Kind Kind
	Text string
}

// A Lexer knows how one engine spells tokens.
type Lexer struct {
	Engine ddl.Engine
	// Escapes is set if a backslash in a string starts an escape.
	Escapes bool
}

var (
	wordForm   = regexp.MustCompile(`^[A-Za-z_\x{80}-\x{10ffff}][\w$\x{80}-\x{10ffff}]*`)
	hexForm    = regexp.MustCompile(`^0[xX][0-9a-fA-F]+`)
	numberForm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	markForm   = regexp.MustCompile(`^(?s:::|<=>|<>|<=|>=|!=|==|\|\||<<|>>|->>?|!?~~?\*?|.)`)
	// executable starts a comment whose content MySQL runs.
	executable = regexp.MustCompile(`^/\*M?!\d*`)
)

// Lex returns the tokens of any text, without comments.
func (l Lexer) Lex(text string) (list Tokens) {
	mysql := l.Engine == ddl.MySQL
	for text != "" {
		switch {
		case text[0] <= ' ':
			text = text[1:]
		case mysql && executable.MatchString(text):
			text = text[len(executable.FindString(text)):]
		case mysql && strings.HasPrefix(text, "*/"):
			text = text[2:]
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[2:], "*/")
		case l.Engine == ddl.SQLite && strings.HasPrefix(text, "--"):
			_, text, _ = strings.Cut(text, "\n")
		default:
			var t Token
			t, text = l.next(text)
			list = append(list, t)
		}
	}
	return list
}

func (l Lexer) next(text string) (t Token, rest string) {
	switch first := text[0]; {
	case first == '\'':
		inner, rest := unquote(text, l.Escapes)
		return Token{String, inner}, rest
	case first == '"' || first == '`':
		inner, rest := unquote(text, false)
		return Token{Name, inner}, rest
	case first == '[' && l.Engine == ddl.SQLite:
		inner, rest, _ := strings.Cut(text[1:], "]")
		return Token{Name, inner}, rest
	}
	if word := wordForm.FindString(text); word != "" {
		return l.word(word, text[len(word):])
	}
	if digits := hexForm.FindString(text); digits != "" {
		return l.hexadecimal(digits[2:]), text[len(digits):]
	}
	if digits := numberForm.FindString(text); digits != "" {
		return Token{Number, digits}, text[len(digits):]
	}
	mark := markForm.FindString(text)
	return Token{Mark, mark}, text[len(mark):]
}

// hexadecimal reads a constant such as 0xFF, which is bytes to MySQL and a number to SQLite.
func (l Lexer) hexadecimal(digits string) Token {
	if l.Engine == ddl.MySQL {
		return Token{Bytes, strings.Repeat("0", len(digits)%2) + strings.ToLower(digits)}
	}
	n, err := strconv.ParseUint(digits, 16, 64)
	if err != nil {
		return Token{Kind: Unclear}
	}
	return Token{Number, strconv.FormatInt(int64(n), 10)}
}

// word joins a prefix such as x or _utf8mb4 to the string that follows it.
func (l Lexer) word(word, text string) (t Token, rest string) {
	if !strings.HasPrefix(text, "'") {
		return Token{Word, word}, text
	}
	inner, rest := unquote(text, l.Escapes)
	switch prefix := strings.ToLower(word); {
	case prefix == "x":
		return Token{Bytes, strings.ToLower(inner)}, rest
	case prefix == "b":
		return Token{Bits, inner}, rest
	case l.Engine != ddl.MySQL || prefix[0] != '_':
		return Token{Word, word}, text
	case prefix == "_binary":
		return Token{Bytes, hex.EncodeToString([]byte(inner))}, rest
	// MySQL shows a character of four bytes as four question marks, and does not convert from other character sets.
	case strings.Contains(inner, "????"), !strings.HasPrefix(prefix, "_utf8") && utf8.RuneCountInString(inner) != len(inner):
		return Token{Kind: Unclear}, rest
	}
	return Token{String, inner}, rest
}

var escaped = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

// unquote is given text that starts with a quote.
func unquote(text string, escapes bool) (inner, rest string) {
	var out strings.Builder
	quote := text[0]
	for i := 1; i < len(text); i++ {
		more := i+1 < len(text)
		switch {
		case escapes && more && text[i] == '\\':
			i++
			if meant, ok := escaped[text[i]]; ok {
				out.WriteString(meant)
				continue
			}
		case text[i] == quote && more && text[i+1] == quote:
			i++
		case text[i] == quote:
			return out.String(), text[i+1:]
		}
		out.WriteByte(text[i])
	}
	return out.String(), ""
}
