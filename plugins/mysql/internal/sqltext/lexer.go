// Package sqltext reads as much of MySQL's and MariaDB's SQL as the plugin needs: what a logged statement may
// have done, a table's foreign keys, and whether a trigger is guarded. The server has accepted all that it is given.
package sqltext

import "strings"

// A Mode is a session's sql_mode, as a binary log has it.
type Mode uint64

const (
	ansiQuotes Mode = 1 << 2
	// squareQuotes is MariaDB's MSSQL, in which a name may stand in square brackets. The lexer does not read those.
	squareQuotes       Mode = 1 << 10
	noBackslashEscapes Mode = 1 << 20
)

// A token is a word, a mark of punctuation, or what stood between quotes.
type token struct {
	text   string
	quoted bool
}

// is reports whether t is a keyword or a mark.
func (t token) is(word string) bool { return !t.quoted && strings.EqualFold(t.text, word) }

// lex leaves out comments, but for those such as /*!50100 … */, which the server runs.
func lex(text string, mode Mode) (list tokens) {
	executable := false
	for text != "" {
		switch c := text[0]; {
		case c <= ' ':
			text = text[1:]
		case strings.HasPrefix(text, "/*!") || strings.HasPrefix(text, "/*M!"):
			_, text, _ = strings.Cut(text, "!")
			text = strings.TrimLeft(text, "0123456789")
			executable = true
		case executable && strings.HasPrefix(text, "*/"):
			text = text[2:]
			executable = false
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[2:], "*/")
		case c == '#' || (strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' ')):
			_, text, _ = strings.Cut(text, "\n")
		case c == '`' || c == '"' || c == '\'':
			isName := c == '`' || (c == '"' && mode&ansiQuotes != 0)
			var inner string
			inner, text = unquote(text, !isName && mode&noBackslashEscapes == 0)
			list = append(list, token{text: inner, quoted: true})
		default:
			n := 1
			for inWord(c) && n < len(text) && inWord(text[n]) {
				n++
			}
			list = append(list, token{text: text[:n]})
			text = text[n:]
		}
	}
	return list
}

func inWord(c byte) bool { return c >= 0x80 || c == '_' || c == '$' || c-'0' < 10 || (c|0x20)-'a' < 26 }

// unquote is given text that starts with a quote. It leaves backslash escapes as they are, since no name has them.
func unquote(text string, escapes bool) (inner, rest string) {
	quote := text[:1]
	for i := 1; i < len(text); i++ {
		switch {
		case escapes && text[i] == '\\', strings.HasPrefix(text[i:], quote+quote):
			i++
		case text[i] == quote[0]:
			return strings.ReplaceAll(text[1:i], quote+quote, quote), text[i+1:]
		}
	}
	return text[1:], ""
}

// tokens are what remains of a statement.
type tokens []token

// starts reports whether they begin with one of some phrases, whose words have spaces between.
func (t tokens) starts(phrases ...string) bool { return t.take(phrases...) }

// take removes the first of some phrases that they begin with.
func (t *tokens) take(phrases ...string) bool {
next:
	for _, phrase := range phrases {
		rest := *t
		for word := range strings.SplitSeq(phrase, " ") {
			if len(rest) == 0 || !rest[0].is(word) {
				continue next
			}
			rest = rest[1:]
		}
		*t = rest
		return true
	}
	return false
}

// seek removes all up to the end of the first of some phrases, or everything if there is none.
func (t *tokens) seek(phrases ...string) bool {
	for len(*t) > 0 {
		if t.take(phrases...) {
			return true
		}
		*t = (*t)[1:]
	}
	return false
}

// has reports whether one of some phrases is among them.
func (t tokens) has(phrases ...string) bool { return t.seek(phrases...) }

// word removes one token, and returns its text.
func (t *tokens) word() string {
	if len(*t) == 0 {
		return ""
	}
	text := (*t)[0].text
	*t = (*t)[1:]
	return text
}

// A Name is a table's.
type Name struct{ Database, Table string }

// name removes a table's name, which is in a given database unless it says otherwise.
func (t *tokens) name(database string) Name {
	if t.take(".") {
		return Name{database, t.word()}
	}
	first := t.word()
	if t.take(".") {
		return Name{first, t.word()}
	}
	return Name{database, first}
}

// split cuts them at each comma that is not in brackets.
func (t tokens) split() (parts []tokens) {
	depth, start := 0, 0
	for i, token := range t {
		switch {
		case token.is("("):
			depth++
		case token.is(")"):
			depth--
		case token.is(",") && depth == 0:
			parts = append(parts, t[start:i])
			start = i + 1
		}
	}
	return append(parts, t[start:])
}
