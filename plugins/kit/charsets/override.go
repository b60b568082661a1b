package charsets

import (
	"bytes"
	"io"
	"log/slog"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/transform"
)

// override returns the named charset, unless the file is plainly UTF-16 or UTF-8. Released
// pipelines rely on that for folders that have files of both kinds.
func override(file *io.SectionReader, head []byte, named Charset, log *slog.Logger) (Charset, error) {
	guessed := func(name string) (Charset, error) {
		if name != named.Name {
			log.Warn("the file does not seem to be in the charset that is named, and is read as a guess; check charset in the parse block", "charset", named.Name, "guess", name)
		}
		return known(name), nil
	}
	if wide := wideCharset(head); wide != "" && (!named.Wide() || !hasSyntax(head, named)) {
		return guessed(wide)
	}
	if named.Wide() || named.Name == UTF8 {
		return named, nil
	}
	words, _, err := sample(file)
	switch {
	case err != nil:
		return named, err
	case len(words) == 0:
		// ASCII needs no decoding.
		return known(UTF8), nil
	case !allUTF8(words) || (allShort(words) && len(words) < manyWords) || !isPlainUTF8(file, distinct(words), named):
		return named, nil
	}
	return guessed(UTF8)
}

// isPlainUTF8 reports whether a file whose words are valid UTF-8 is to be read as that,
// although another charset is named. Bytes can be valid by chance, however often they
// are repeated, so they must also spell something, or else not fit the named charset.
func isPlainUTF8(in *io.SectionReader, words []word, named Charset) bool {
	telling, odd := 0, 0
	for _, w := range words {
		if w.spellsUTF8(named) {
			telling++
		} else if w.hasRareRunes() {
			odd++
		}
	}
	if 2*telling > odd {
		return true
	}
	if _, err := io.Copy(io.Discard, named.decode(io.NewSectionReader(in, 0, in.Size()))); err == nil {
		return false
	}
	_, err := io.Copy(io.Discard, transform.NewReader(io.NewSectionReader(in, 0, in.Size()), encoding.UTF8Validator))
	return err == nil
}

// spellsUTF8 reports whether w, as UTF-8, is ordinary text that the bytes of ordinary
// text in the given charset would hardly make.
func (w word) spellsUTF8(named Charset) bool {
	runes := bytes.Runes(w.text)
	table, oneByte := named.Encoding.(*charmap.Charmap)
	switch {
	case w.hasRareRunes() && !w.accented(runes):
		return false
	case oneByte && w.endsQuotation(runes):
		return false
	case slices.ContainsFunc(runes, func(r rune) bool { return utf8.RuneLen(r) > 2 }):
		return spellsLongRunes(runes)
	case (named.Name == "gbk" || named.Name == "gb18030") && w.allPairs() && w.hasCommonChinese():
		return false
	case w.accented(runes):
		return true
	case runes[0] <= unicode.MaxLatin1 && oneByte:
		// Such as "Â£": a capital, and a sign where a letter would be.
		return table.DecodeByte(w.text[0]) <= unicode.MaxLatin1 || !unicode.IsLetter(table.DecodeByte(w.text[1]))
	case runes[0] == '°' || runes[0] == 'µ':
		return len(runes) == 1 && isLetter(w.after)
	}
	alphabets := []*unicode.RangeTable{unicode.Cyrillic, unicode.Greek, unicode.Arabic, unicode.Hebrew, unicode.Armenian}
	return len(runes) > 1 && (oneByte || !w.allPairs()) && slices.ContainsFunc(alphabets, func(a *unicode.RangeTable) bool { return allIn(runes, a) })
}

// allPairs reports whether w lies in the range where the charsets of East Asia have their everyday characters.
func (w word) allPairs() bool { return slices.Min(w.text) > 0xa0 }

func isLower(c byte) bool { return c-'a' < 26 }

// accented reports whether w is the accents of a Latin word. A small one beside nothing
// but capitals is more likely a Chinese character after an abbreviation.
func (w word) accented(runes []rune) bool {
	accent := func(r rune) bool {
		return (r >= 0xc0 && r < 0x180) || r == 'ơ' || r == 'ư' || (r >= 'Ș' && r <= 'ț') || (r >= 0x300 && r <= 0x30c) || r == 0x327
	}
	if !w.inLatin() || slices.ContainsFunc(runes, func(r rune) bool { return !accent(r) }) {
		return false
	}
	if unicode.IsUpper(runes[0]) {
		return !isLower(w.before)
	}
	return isLower(w.before) || isLower(w.after) || !w.allPairs()
}

// endsQuotation reports whether w, in a Windows charset, is a word's last letter and
// then closing marks, as in "été »" or “IRMÃ”.
func (w word) endsQuotation(runes []rune) bool {
	const closing = "\x85\x92\x93\x94\xa0\xab\xbb"
	if len(runes) > 1 || !isLetter(w.before) || isLetter(w.after) || isLower(w.before) != (w.text[0] >= 0xdf) {
		return false
	}
	return !slices.ContainsFunc(w.text[1:], func(c byte) bool { return bytes.IndexByte([]byte(closing), c) < 0 })
}

func allIn(runes []rune, script *unicode.RangeTable) bool {
	return !slices.ContainsFunc(runes, func(r rune) bool { return !unicode.Is(script, r) })
}

// spellsLongRunes judges a word that has characters of three or four bytes.
func spellsLongRunes(runes []rune) bool {
	if slices.ContainsFunc(runes, isEveryday) {
		return true
	}
	if len(runes) < 2 {
		return false
	}
	for _, script := range unicode.Scripts {
		if script != unicode.Common && allIn(runes[:2], script) {
			return true
		}
	}
	return false
}

// isEveryday reports whether a character of three or four bytes is in wide use.
func isEveryday(r rune) bool {
	for _, span := range [][2]rune{
		{0x1ea0, 0x1ef9},   // Vietnamese
		{0x2010, 0x2030},   // dashes and quotes
		{0x20a9, 0x20bd},   // currencies
		{0x2103, 0x2122},   // ℃, № and ™
		{0x2190, 0x2193},   // arrows
		{0x2260, 0x2265},   // comparisons
		{0x25a0, 0x27bf},   // shapes and ticks
		{0x3000, 0x30ff},   // kana, and the punctuation of East Asia
		{0xac00, 0xd7a3},   // Korean
		{0xff01, 0xff9f},   // full and half widths
		{0x1f1e6, 0x1faff}, // emoji
	} {
		if r >= span[0] && r <= span[1] {
			return true
		}
	}
	if !unicode.Is(unicode.Han, r) {
		return false
	}
	// Both standards put their frequent characters first.
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(string(r))
	big5, _ := traditionalchinese.Big5.NewEncoder().String(string(r))
	return (len(gbk) == 2 && gbk[0] >= 0xb0 && gbk[0] <= 0xd7 && gbk[1] > 0xa0) || (len(big5) == 2 && big5[0] >= 0xa4 && big5[0] <= 0xc6)
}

// hasSyntax reports whether the start of a file, in a charset, has a line end or a delimiter.
func hasSyntax(head []byte, c Charset) bool {
	text, _ := c.NewDecoder().Bytes(head)
	return bytes.ContainsAny(text, "\n\r,;\t\"<")
}
