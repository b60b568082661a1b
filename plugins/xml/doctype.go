package xml

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/records"
	"github.com/xflow-etl/xflow/sdk"
)

const (
	// maxDoctype bounds the memory of the declarations, and maxDefaults the work for one tag.
	maxDoctype  = 1 << 20
	maxDefaults = 256
	// maxEntityDepth also ends an entity that refers to itself.
	maxEntityDepth = 16
	// Entities and defaults may add freeGrowth bytes to a document, and growthRatio for each that has been read.
	freeGrowth  = 1 << 20
	growthRatio = 100
)

var errGrowth = fmt.Errorf("the DOCTYPE's entities and defaults make the document more than the limit of %d times as large", growthRatio)

// A doctype is what a document declares within its own DOCTYPE. Nothing outside the document is ever read.
type doctype struct {
	// entities holds replacement texts. That of an external entity is nil.
	entities map[string][]byte
	// defaults holds the attributes that have a default, by their element.
	defaults map[string][]attribute
	// added counts the bytes that both have added so far, and read those of the document.
	added, read int64
	depth       int
}

// The quoted texts and the words of a DOCTYPE, and the markup that opens and closes its declarations.
var doctypeToken = regexp.MustCompile(`(?s)<!--.*?-->|<\?.*?\?>|"[^"]*"|'[^']*'|\([^)"'>]*\)|[\[\]>]|[^\s"'(\[\]>]+`)

// parseDoctype returns nil if a DOCTYPE declares nothing that bears on values.
func parseDoctype(text []byte) (*doctype, error) {
	if !bytes.Contains(text, []byte("<!ENTITY")) && !bytes.Contains(text, []byte("<!ATTLIST")) {
		return nil, nil
	}
	if len(text) > maxDoctype {
		return nil, fmt.Errorf("the DOCTYPE is longer than the limit of %d MiB", maxDoctype>>20)
	}
	d := &doctype{entities: map[string][]byte{}, defaults: map[string][]attribute{}}
	declared := map[[2]string]bool{}
	tokens := doctypeToken.FindAll(bytes.Clone(text), -1)
	for len(tokens) > 0 {
		first := string(tokens[0])
		tokens = tokens[1:]
		if first[0] == '%' {
			// A parameter entity is not read, and may override all that follows it (XML 1.0, section 5.1).
			break
		}
		if first != "<!ENTITY" && first != "<!ATTLIST" {
			continue
		}
		end := slices.IndexFunc(tokens, func(token []byte) bool { return token[0] == '>' })
		if end < 0 {
			break
		}
		words := tokens[:end]
		tokens = tokens[end:]
		if len(words) < 2 {
			continue
		}
		if first == "<!ENTITY" {
			d.declareEntity(string(words[0]), words[1])
		} else if err := d.declareAttributes(string(words[0]), words[1:], declared); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func unquote(token []byte) (text []byte, quoted bool) {
	if token[0] != '"' && token[0] != '\'' {
		return nil, false
	}
	return token[1 : len(token)-1], true
}

var characterReference = regexp.MustCompile(`&#\w+;`)

// declareEntity keeps the first declaration of a name. References to characters are
// resolved here, and those to entities where the entity is used.
func (d *doctype) declareEntity(name string, value []byte) {
	if _, taken := d.entities[name]; taken {
		return
	}
	text, internal := unquote(value)
	if !internal {
		d.entities[name] = nil
		return
	}
	d.entities[name] = append([]byte{}, characterReference.ReplaceAllFunc(text, func(written []byte) []byte {
		r, _, err := reference(written)
		if err != nil {
			return written
		}
		return utf8.AppendRune(nil, r)
	})...)
}

// declareAttributes reads a name, a type and a default for each attribute. The first declaration of each counts.
func (d *doctype) declareAttributes(element string, words [][]byte, declared map[[2]string]bool) error {
	words = slices.DeleteFunc(slices.Clone(words), func(word []byte) bool { return string(word) == "NOTATION" || string(word) == "#FIXED" })
	for ; len(words) >= 3; words = words[3:] {
		key := [2]string{element, string(words[0])}
		if value, quoted := unquote(words[2]); quoted && !declared[key] {
			d.defaults[element] = append(d.defaults[element], attribute{name: words[0], value: value})
		}
		declared[key] = true
	}
	if len(d.defaults[element]) > maxDefaults {
		return fmt.Errorf("the DOCTYPE gives <%.40s> more than the limit of %d defaults", element, maxDefaults)
	}
	return nil
}

func (d *doctype) grow(size int) error {
	d.added += int64(size)
	if d.added > freeGrowth+growthRatio*d.read {
		return errGrowth
	}
	return nil
}

// withDefaults adds to the attributes of an element those that it leaves out.
func (d *doctype) withDefaults(element []byte, attributes []attribute) ([]attribute, error) {
	written := attributes
	for _, a := range d.defaults[string(element)] {
		if slices.ContainsFunc(written, func(w attribute) bool { return bytes.Equal(w.name, a.name) }) {
			continue
		}
		if err := d.grow(len(a.name) + len(a.value)); err != nil {
			return nil, err
		}
		attributes = append(attributes, a)
	}
	return attributes, nil
}

// appendReference appends what the reference at the start of text stands for, and returns its size. d may be nil.
func (d *doctype) appendReference(dst, text []byte, p place) (out []byte, size int, err error) {
	r, size, err := reference(text)
	if err == nil {
		return utf8.AppendRune(dst, r), size, nil
	}
	if d == nil || size == 0 {
		return nil, 0, err
	}
	name := text[1 : size-1]
	replacement, declared := d.entities[string(name)]
	switch {
	case !declared:
		return nil, 0, err
	case replacement == nil:
		return nil, 0, fmt.Errorf("&%s; stands for something outside the document, which is never read", name)
	case bytes.IndexByte(replacement, '<') >= 0:
		return nil, 0, fmt.Errorf("&%s; stands for markup, and only text is expanded", name)
	case d.depth == maxEntityDepth:
		return nil, 0, fmt.Errorf("&%s; refers to itself, or through more than %d other entities", name, maxEntityDepth)
	}
	if err := d.grow(len(replacement) + 1); err != nil {
		return nil, 0, err
	}
	d.depth++
	expanded, err := d.unescape(replacement, p)
	d.depth--
	if len(dst)+len(expanded) > sdk.MaxRecord {
		return nil, 0, records.ErrTooLong
	}
	return append(dst, expanded...), size, err
}
