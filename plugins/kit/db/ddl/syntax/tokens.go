package syntax

import "strings"

// Tokens are what remains of a statement. A phrase is keywords or marks with spaces between.
type Tokens []Token

func (t Token) is(word string) bool {
	return (t.Kind == Word || t.Kind == Mark) && strings.EqualFold(t.Text, word)
}

// Take removes the first of some phrases that they begin with.
func (t *Tokens) Take(phrases ...string) bool {
next:
	for _, phrase := range phrases {
		rest := *t
		for word := range strings.SplitSeq(phrase, " ") {
			if !rest.Next().is(word) {
				continue next
			}
		}
		*t = rest
		return true
	}
	return false
}

// Starts reports whether they begin with one of some phrases.
func (t Tokens) Starts(phrases ...string) bool { return t.Take(phrases...) }

// Next removes one token. It returns the zero Token if there is none.
func (t *Tokens) Next() Token {
	if len(*t) == 0 {
		return Token{}
	}
	first := (*t)[0]
	*t = (*t)[1:]
	return first
}

// Item removes one token, or a whole pair of brackets with what is between them.
func (t *Tokens) Item() Tokens {
	all := *t
	for depth := 0; len(*t) > 0; {
		if next := t.Next(); next.is("(") {
			depth++
		} else if next.is(")") {
			depth--
		}
		if depth <= 0 {
			break
		}
	}
	return all[:len(all)-len(*t)]
}

// Bracketed removes a pair of brackets that they begin with, and returns what was between them.
func (t *Tokens) Bracketed() Tokens {
	if !t.Starts("(") {
		return nil
	}
	item := t.Item()
	return item[1:max(1, len(item)-1)]
}

// Until removes and returns all that comes before one of some phrases, outside brackets.
func (t *Tokens) Until(phrases ...string) Tokens {
	all := *t
	for len(*t) > 0 && !t.Starts(phrases...) {
		t.Item()
	}
	return all[:len(all)-len(*t)]
}

// After returns what follows the first of some phrases, outside brackets.
func (t Tokens) After(phrases ...string) (rest Tokens, found bool) {
	t.Until(phrases...)
	found = t.Take(phrases...)
	return t, found
}

// Has reports whether one of some phrases is among them, outside brackets.
func (t Tokens) Has(phrases ...string) bool {
	_, found := t.After(phrases...)
	return found
}

// Split cuts them at each comma outside brackets.
func (t Tokens) Split() (parts []Tokens) {
	for len(t) > 0 {
		parts = append(parts, t.Until(","))
		t.Next()
	}
	return parts
}

// Names removes a list in brackets, and returns the name that starts each of its items.
func (t *Tokens) Names() (names []string) {
	for _, item := range t.Bracketed().Split() {
		names = append(names, item.Next().Text)
	}
	return names
}
