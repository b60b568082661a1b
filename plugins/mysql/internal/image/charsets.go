package image

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

const (
	binaryCharset = "binary"
	// mostCharacters bounds what is remembered of one character set, and perQuery what is asked at once.
	mostCharacters, perQuery = 1 << 16, 200
)

// Ask runs a small query at the server, as [tables.Texts] does.
type Ask func(ctx context.Context, query string, args ...string) ([][]string, error)

// Charsets turns text into UTF-8. Its tables differ from everyone else's at the edges,
// so the server is asked about each character when that is first met.
type Charsets struct {
	ask         Ask
	mariaDB     bool
	byCollation map[int]*Charset
	byName      map[string]*Charset
}

// NewCharsets returns one that knows nothing yet.
func NewCharsets(ask Ask, mariaDB bool) *Charsets {
	return &Charsets{ask: ask, mariaDB: mariaDB, byCollation: map[int]*Charset{}, byName: map[string]*Charset{}}
}

// Of returns a collation's character set. For one that the server does not know, it returns one that decodes nothing.
func (c *Charsets) Of(ctx context.Context, collation int) (*Charset, error) {
	if charset := c.byCollation[collation]; charset != nil {
		return charset, nil
	}
	const query = "SELECT s.character_set_name, s.maxlen FROM information_schema.character_sets s JOIN information_schema.%s c USING (character_set_name) WHERE c.id = ?"
	rows, err := c.ask(ctx, fmt.Sprintf(query, "collations"), strconv.Itoa(collation))
	const firstShared = 2048
	if err == nil && len(rows) == 0 && c.mariaDB && collation >= firstShared {
		// From 10.10, several character sets share a collation's name.
		rows, err = c.ask(ctx, fmt.Sprintf(query, "collation_character_set_applicability"), strconv.Itoa(collation))
	}
	if err != nil {
		return nil, fmt.Errorf("look up a character set: %w", err)
	}
	if len(rows) == 0 {
		return &Charset{}, nil
	}
	name := rows[0][0]
	if c.byName[name] == nil {
		c.byName[name] = &Charset{name: name, ask: c.ask, width: widthIn(name, rows[0][1] == "1"), known: map[string]string{}}
	}
	c.byCollation[collation] = c.byName[name]
	return c.byName[name], nil
}

// widthIn returns the function that gives the bytes of a text's first character, or nil if there is none.
func widthIn(charset string, narrow bool) func([]byte) int {
	pick := func(condition bool, then, otherwise int) int {
		if condition {
			return then
		}
		return otherwise
	}
	switch charset {
	case "gbk", "gb2312", "big5", "euckr":
		return func(t []byte) int { return pick(t[0] > 0x80, 2, 1) }
	case "gb18030":
		return func(t []byte) int { return pick(t[0] > 0x80, pick(len(t) > 1 && t[1] <= '9', 4, 2), 1) }
	case "sjis", "cp932":
		return func(t []byte) int { return pick(t[0] > 0x80 && (t[0] < 0xa0 || t[0] >= 0xe0), 2, 1) }
	case "ujis", "eucjpms":
		return func(t []byte) int { return pick(t[0] > 0x80, pick(t[0] == 0x8f, 3, 2), 1) }
	case "ucs2":
		return func([]byte) int { return 2 }
	case "utf16":
		return func(t []byte) int { return pick(t[0]&0xfc == 0xd8, 4, 2) }
	case "utf16le":
		return func(t []byte) int { return pick(len(t) > 1 && t[1]&0xfc == 0xd8, 4, 2) }
	case "utf32":
		return func([]byte) int { return 4 }
	}
	if narrow {
		return func([]byte) int { return 1 }
	}
	return nil
}

// A Charset is one character set.
type Charset struct {
	name  string
	ask   Ask
	width func([]byte) int
	// bytes and known have characters of one byte, and of any size, in UTF-8. One that the server refuses is "".
	bytes [256]string
	known map[string]string
}

// is reports whether it is the one that the catalogue names, where binary has no name.
func (c *Charset) is(name string) bool { return c.name == cmp.Or(name, binaryCharset) }

// Unicode reports whether it is UTF-8.
func (c *Charset) Unicode() bool { return strings.HasPrefix(c.name, "utf8") }

// Decode returns text in UTF-8, which may be data itself. It is not ok if the server might spell it otherwise.
func (c *Charset) Decode(ctx context.Context, data []byte) (text []byte, ok bool, err error) {
	switch {
	case c.name == binaryCharset:
		return data, true, nil
	case c.Unicode():
		return data, utf8.Valid(data), nil
	case c.width == nil:
		return nil, false, nil
	}
	text, missing := c.translate(data)
	if len(missing) == 0 {
		return text, text != nil, nil
	}
	if len(c.known)+len(missing) > mostCharacters {
		clear(c.known)
		return nil, false, nil
	}
	if err := c.learn(ctx, slices.Sorted(maps.Keys(missing))); err != nil {
		return nil, false, fmt.Errorf("convert text from %s: %w", c.name, err)
	}
	text, _ = c.translate(data)
	return text, text != nil, nil
}

// translate returns nil if a character was refused. Its text is of no use if some are missing.
func (c *Charset) translate(data []byte) (text []byte, missing map[string]bool) {
	text = make([]byte, 0, len(data))
	for len(data) > 0 {
		character := data[:min(c.width(data), len(data))]
		data = data[len(character):]
		if len(character) == 1 && c.bytes[character[0]] != "" {
			text = append(text, c.bytes[character[0]]...)
			continue
		}
		spelling, known := c.known[string(character)]
		switch {
		case known && spelling == "":
			return nil, nil
		case known:
			text = append(text, spelling...)
		case missing == nil:
			missing = map[string]bool{string(character): true}
		default:
			missing[string(character)] = true
		}
	}
	return text, missing
}

func (c *Charset) learn(ctx context.Context, characters []string) error {
	for chunk := range slices.Chunk(characters, perQuery) {
		rows, err := c.ask(ctx, "SELECT "+tables.Join(chunk, ", ", func(character string) string {
			return fmt.Sprintf("CONVERT(CONVERT(X'%x' USING %s) USING utf8mb4)", character, c.name)
		}))
		if err != nil {
			return err
		}
		for i, character := range chunk {
			spelling := rows[0][i]
			// A question mark may stand for a character that the server could not convert.
			if utf8.RuneCountInString(spelling) != 1 || (spelling == "?" && strings.Trim(character, "\x00") != "?") {
				spelling = ""
			}
			c.known[character] = spelling
			if len(character) == 1 {
				c.bytes[character[0]] = spelling
			}
		}
	}
	return nil
}
