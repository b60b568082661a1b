package sqlite

import (
	"regexp"
	"strings"
)

// Some facts about a table or an index are only in the statement that made it.

var token = regexp.MustCompile("(?s)--[^\n]*|/\\*.*?(?:\\*/|$)|(?:'[^']*')+|(?:\"[^\"]*\")+|(?:`[^`]*`)+|\\[[^\\]]*\\]|[\\w$\\x{80}-\\x{10ffff}]+|.")

func isComment(word string) bool {
	return strings.HasPrefix(word, "--") || strings.HasPrefix(word, "/*")
}

// words returns a statement's tokens, without spaces and comments.
func words(statement string) (list []string) {
	for _, word := range token.FindAllString(statement, -1) {
		if !isComment(word) && strings.TrimSpace(word) != "" {
			list = append(list, word)
		}
	}
	return list
}

// unquote returns the name that a token spells, in any of SQLite's four kinds of quotes.
func unquote(word string) string {
	if len(word) < 2 {
		return word
	}
	inner := word[1 : len(word)-1]
	switch mark := word[:1]; mark {
	case "[":
		return inner
	case "'", `"`, "`":
		return strings.ReplaceAll(inner, mark+mark, mark)
	}
	return word
}

// mentions reports whether a name is among some tokens.
func mentions(list []string, name string) bool {
	for _, word := range list {
		if strings.EqualFold(unquote(word), name) {
			return true
		}
	}
	return false
}

// wordAfter returns the name that follows a keyword's last use outside brackets, or "".
func wordAfter(keyword, text string) (name string) {
	list, depth := words(text), 0
	for i, word := range list {
		switch {
		case word == "(":
			depth++
		case word == ")":
			depth--
		case depth == 0 && i+1 < len(list) && strings.EqualFold(word, keyword):
			name = unquote(list[i+1])
		}
	}
	return name
}

// splitList returns the items in a statement's first brackets, and what follows them:
// the columns and options of a table, or the terms and condition of an index.
func splitList(statement string) (items []string, tail string) {
	var text strings.Builder
	depth, closed := 0, false
	for _, word := range token.FindAllString(statement, -1) {
		switch {
		case isComment(word):
			word = " "
		case closed:
		case word == "(":
			depth++
			if depth == 1 {
				text.Reset()
				continue
			}
		case depth == 1 && (word == "," || word == ")"):
			items = append(items, text.String())
			closed = word == ")"
			text.Reset()
			continue
		case word == ")":
			depth--
		}
		text.WriteString(word)
	}
	return items, strings.TrimSpace(text.String())
}
