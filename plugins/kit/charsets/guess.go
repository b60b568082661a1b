package charsets

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
	"golang.org/x/text/transform"

	"github.com/xflow-etl/xflow/plugins/kit/bounded"
)

// sampleSize is about how much text beyond ASCII a charset is told from.
const sampleSize = 16 << 10

// lastAccent is the greatest first byte, in UTF-8, of the accents and accented letters of Latin words.
const lastAccent = 0xcc

// manyWords is how many words it takes for short ones to count as UTF-8.
const manyWords = 16

// guess returns the charset of a file that has no byte-order mark and no `charset`. It
// tells UTF-8, UTF-16, Chinese in GB18030 and Western text in Windows-1252, and gives up
// on anything that might be something else.
//
// Released pipelines rely on it, but it has misread files. It may give up on more, and
// must never learn another charset.
func guess(file *io.SectionReader, head []byte, log *slog.Logger) (Charset, error) {
	guessed := func(name string) (Charset, error) {
		log.Warn("the file's charset is a guess, which may be wrong; set charset in the parse block", "guess", name)
		return known(name), nil
	}
	if wide := wideCharset(head); wide != "" {
		return guessed(wide)
	}
	words, line, err := sample(file)
	if err != nil {
		return Charset{}, err
	}
	valid := allUTF8(words)
	switch {
	case valid && (!allShort(words) || len(distinct(words)) >= manyWords || !isChinese(words) || !slices.ContainsFunc(words, word.hasCommonChinese)):
		return known(UTF8), nil
	case valid && !slices.ContainsFunc(words, word.hasRareRunes):
		return guessed(UTF8)
	case valid:
	case isChinese(words) && !isWestern(words):
		return guessed("gb18030")
	case isWestern(words) && !isChinese(words) && !mayBeHungarian(words):
		return guessed("windows-1252")
	}
	return Charset{}, fmt.Errorf(`line %d: the charset is uncertain: set charset, such as "gbk", "big5", "shift_jis", "windows-1252" or %q`, line, UTF8)
}

func allUTF8(words []word) bool {
	return !slices.ContainsFunc(words, func(w word) bool { return !utf8.Valid(w.text) })
}

// allShort reports whether words, as UTF-8, have only characters of two bytes, and no accents
// within Latin words. A few Chinese characters can be such by chance: 状态 is U+05F4 U+032C.
func allShort(words []word) bool {
	return len(words) > 0 && !slices.ContainsFunc(words, func(w word) bool {
		return (w.inLatin() && w.text[0] <= lastAccent) || 2*utf8.RuneCount(w.text) != len(w.text)
	})
}

// distinct leaves out the words that repeat an earlier one between the same neighbours.
func distinct(words []word) (once []word) {
	type key struct {
		text          string
		before, after byte
	}
	neighbour := func(c byte) byte {
		if isLetter(c) {
			return 'A' | c&0x20
		}
		return 0
	}
	seen := map[key]bool{}
	for _, w := range words {
		k := key{string(w.text), neighbour(w.before), neighbour(w.after)}
		if !seen[k] {
			once = append(once, w)
		}
		seen[k] = true
	}
	return once
}

// wideCharset tells UTF-16 by the zero half of its ASCII characters.
func wideCharset(head []byte) string {
	var zeros [2]int
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		}
	}
	// Bytes of another charset may hold NULs too, but not beside every line end.
	lines := bytes.Count(head[:max(len(head)-1, 0)], []byte("\n"))
	for half, name := range []string{"utf-16be", "utf-16le"} {
		ends := bytes.Count(head, []byte([]string{"\x00\n", "\n\x00"}[half]))
		if zeros[half] > max(len(head)/10, 1) && zeros[1-half] <= zeros[half]/8 && ends*4 >= lines*3 && (ends > 0 || zeros[half] > len(head)/4) {
			return name
		}
	}
	return ""
}

// A word is a run of bytes beyond ASCII, and the bytes on either side.
type word struct {
	text          []byte
	before, after byte
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func (w word) inLatin() bool { return isLetter(w.before) || isLetter(w.after) }

// hasRareRunes reports whether w, as UTF-8, has phonetic signs, lone combining marks or obsolete letters.
func (w word) hasRareRunes() bool {
	return bytes.ContainsFunc(w.text, func(r rune) bool {
		return (r >= 0x180 && r < 0x370) || (r >= 0x460 && r < 0x490) || (r >= 0x4fa && r <= 0x530) || (r >= 0x590 && r < 0x5d0) || (r > 0x5f4 && r < 0x600)
	})
}

// hasCommonChinese reports whether w, as GBK, has a frequent character.
func (w word) hasCommonChinese() bool {
	text, _ := simplifiedchinese.GBK.NewDecoder().Bytes(w.text)
	return countIn(text, usualChinese) > 0
}

// sample returns the first words of a file, and the line of the first that is not
// UTF-8, or else of the first of all.
func sample(in *io.SectionReader) (words []word, line int64, err error) {
	w := bounded.Window{Source: io.NewSectionReader(in, 0, in.Size())}
	var size, pos int
	lines, invalid := int64(1), false
	for !w.Whole && size < sampleSize {
		// One byte stays, as what comes before a word.
		drop := max(pos-1, 0)
		lines += int64(bytes.Count(w.Data[:drop], []byte("\n")))
		if err := w.Slide(drop); err != nil {
			return nil, 0, err
		}
		for pos -= drop; size < sampleSize; {
			pos = skipASCII(w.Data, pos)
			found, whole := wordAt(w.Data, pos)
			if len(found.text) == 0 || (!whole && !w.Whole) {
				break
			}
			if bad := !utf8.Valid(found.text); line == 0 || (bad && !invalid) {
				line, invalid = lines+int64(bytes.Count(w.Data[:pos], []byte("\n"))), bad
			}
			words = append(words, found)
			size += len(found.text)
			pos += len(found.text)
		}
	}
	return words, line, nil
}

func skipASCII(data []byte, i int) int {
	for i+8 <= len(data) && binary.LittleEndian.Uint64(data[i:])&0x8080808080808080 == 0 {
		i += 8
	}
	for i < len(data) && data[i] < utf8.RuneSelf {
		i++
	}
	return i
}

// wordAt copies the word at pos. whole is false if it may go on past data.
func wordAt(data []byte, pos int) (w word, whole bool) {
	end := pos
	for end < len(data) && data[end] >= utf8.RuneSelf && (end-pos < sampleSize || (!utf8.RuneStart(data[end]) && end-pos < sampleSize+3)) {
		end++
	}
	w.text = bytes.Clone(data[pos:end])
	if pos > 0 {
		w.before = data[pos-1]
	}
	if end < len(data) {
		w.after = data[end]
	}
	return w, end < len(data)
}

// Frequent characters, which settle what the ranges of bytes leave open. Most
// Chinese ones here have the bytes of Korean syllables or of Cyrillic letters too.
const (
	usualChinese = "安按案八把白百班般办板版半包保报北备被本比笔币必边编变便标表别并病波博不部步布才材财采参仓草测层曾查差产常长厂场超车陈成城程承持出初处川传创春此次从村存错" +
		"达打大代带待单但当党导到道得德的等低地第点电店调定订东动都度读段短对队多额儿而二发法反范方房放访非飞费分份丰风否夫服福府复付负富改该干感刚港高告格个各给根更工公功供共购古股固故关观官管光广规贵国果过" +
		"还海含汉行好号合和河何黑很红后湖户花华化划话坏环换黄回会汇活火或货机基积及级极集几己记计技际济加家价甲间检简见件建江将降交教角接街结节解界金今进近京经精景警净九酒久就居局据具决军均" +
		"开看康考科可客课空口库快款来老乐类离里理李力立利历连联量两良辽料林零领另龄流刘六龙楼路录率绿论落马码吗买卖满么没每美门们米面民名明命模末母目那南男难内能你年宁农女排盘配批片票品平评普期七其起气器企千前钱强桥且亲青清情请秋区取去全权确群然让热人认任日" +
		"容如入三色山商上少设社身深生省时十实是市事收手数水说司四他台天条通同统头外完万王为位温文我无五物西息系下先现县线项小新心信星型姓性序学验阳样要也业一以意应用有余员元原月在张站折这真正证值址质中种重州主注状子字自总组作"
	usualKorean = "가각간감강같개거건검것게격결경계고공과관광교구국군권그금기김나날남내너년노는니다단담당대더데도동되된두드들등디라래량러력로록료류르른를름리마만말매면명모목무문물미민바박반발방배백버번법변별보복본부분비" +
		"사산상생서석선설성세소속수순스습시식신실아안액야약양어업없었에여역연영예오온요용우운울원월위유윤으은을음의이인일임입있자작장재적전점정제조종주준중지직진짜차천철청체최추치코타태터통트판평표품프하학한할함합항해했행현형호홍화회후희"
)

// isChinese reports whether words are GB18030, nearly all from its everyday characters.
func isChinese(words []word) bool {
	var everyday, rare int
	var hanzi []byte
	hangul, cyrillic := true, true
	for _, w := range words {
		for i := 0; i < len(w.text); i += 2 {
			lead, trail := w.text[i], w.after
			if i+1 < len(w.text) {
				trail = w.text[i+1]
			}
			switch {
			case lead == 0x80:
				i-- // the euro sign, in one byte
			case trail < '0':
				return false
			case trail <= '9':
				// Half of a character of four bytes, which no rival has.
			case trail < 0xa1:
				rare += 2
			case lead >= 0xb0 && lead <= 0xd7:
				everyday, hanzi = everyday+1, append(hanzi, lead, trail)
				hangul, cyrillic = hangul && lead <= 0xc8, cyrillic && lead >= 0xc0 && trail >= 0xc0
			case lead >= 0xa1 && lead <= 0xa3:
				everyday++
			default:
				rare++
			}
		}
	}
	if len(hanzi) == 0 || everyday < 2*rare {
		return false
	}
	asChinese, _ := simplifiedchinese.GBK.NewDecoder().Bytes(hanzi)
	asKorean, _ := korean.EUCKR.NewDecoder().Bytes(hanzi)
	usual := countIn(asChinese, usualChinese)
	if hangul && usual <= countIn(asKorean, usualKorean) {
		return false
	}
	return (!hangul && !cyrillic && rare*8 <= everyday) || 4*usual >= len(hanzi)
}

func countIn(text []byte, set string) (n int) {
	for _, r := range string(text) {
		if strings.ContainsRune(set, r) {
			n++
		}
	}
	return n
}

// isWestern reports whether words are the accents of Western Europe within Latin
// words, and the signs that go with them. It leaves out what would be an
// everyday letter of Polish, Czech or Turkish in their own code pages.
func isWestern(words []word) bool {
	const (
		punctuation = "\x85\x91\x92\x93\x94\x96\x97\xa0\xab\xb4\xb7\xbb"
		signs       = "\x80\x84\x89\x95\x99\xa1\xa2\xa3\xa5\xa7\xa9\xaa\xae\xb0\xb1\xb2\xb3\xb5\xba\xbc\xbd\xbe\xbf\xd7\xf7"
		alone       = "\xc0\xc5\xc8\xc9\xd8\xe0\xe5\xe8\xe9\xf3\xf8"
		foreign     = "\xd0\xdd\xde\xf0\xfd\xfe"
	)
	in := func(set string, c byte) bool { return strings.IndexByte(set, c) >= 0 }
	return !slices.ContainsFunc(words, func(w word) bool {
		letters, symbols := 0, 0
		for _, c := range w.text {
			switch {
			case in(punctuation, c):
			case in(signs, c):
				symbols++
			case c == 0x8c || c == 0x9c || (unicode.IsLetter(rune(c)) && !in(foreign, c) && (c != 0xec || !isLetter(w.after))):
				letters++
			default:
				return true
			}
		}
		if symbols > 0 {
			return letters > 0 || symbols > 1 || (isLetter(w.before) && isLetter(w.after))
		}
		return letters > 3 || (letters > 0 && !w.inLatin() && (len(w.text) > 1 || !in(alone, w.text[0])))
	})
}

// mayBeHungarian reports whether Western accents are all Hungarian ones too, with an ő
// or an ű that Windows-1252 would read as õ or û. Portuguese has "õe", and French "oû".
func mayBeHungarian(words []word) bool {
	const shared = "\xe1\xe9\xed\xf3\xf6\xfa\xfc"
	doubtful := false
	for _, w := range words {
		text := slices.Concat([]byte{w.before}, w.text, []byte{w.after})
		for i, c := range w.text {
			switch small := c | 0x20; {
			case c < 0xc0 || small == 0xf7:
			case small == 0xf5:
				doubtful = doubtful || text[i+2]|0x20 != 'e'
			case small == 0xfb:
				doubtful = doubtful || text[i]|0x20 != 'o'
			case strings.IndexByte(shared, small) < 0:
				return false
			}
		}
	}
	return doubtful
}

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
	case !allUTF8(words):
		return named, nil
	case (allShort(words) && len(words) < manyWords) || !isPlainUTF8(file, distinct(words), named):
		log.Warn("the file is read in the charset that is named, but its bytes are also valid UTF-8; check charset in the parse block", "charset", named.Name)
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
		// At the edge of a Latin word, a pair may as well be a character of East Asia: Tom猫 has the bytes of Tomè.
		return oneByte || !w.allPairs() || (isLetter(w.before) && isLower(w.after))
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
