package peek

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
)

// A Candidate is a piece of a file as one charset reads it. Only a person can tell which is right.
type Candidate struct {
	Charset string `json:"charset"`
	Text    string `json:"text"`
}

var (
	candidates = []string{"gb18030", "big5", "shift_jis", "euc-kr", "windows-1252", "windows-1250", "windows-1251"}
	// marks are the byte-order marks, which come before `charset`.
	marks = []string{"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff", "\x00\x00\xfe\xff", "\x84\x31\x95\x33"}
)

// suggestCharset suggests the charset that the parser used. guess is what it said of that, if anything.
func (p *Peek) suggestCharset(r *Report, guess string, readable bool) error {
	builtIn := slices.Contains([]string{"csv", "json", "jsonl", "xml"}, p.Format)
	if !builtIn || p.Given.Values["charset"] != nil {
		return nil
	}
	f, err := os.Open(p.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	text := bufio.NewReaderSize(f, 64<<10)
	// A short file has no more to give, and a fault shows at the next read.
	head, _ := text.Peek(4)
	switch {
	case slices.ContainsFunc(marks, func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }):
		return nil
	case guess != "":
		r.Settings = r.Settings.With("charset", guess)
	case readable && p.Format != "xml":
		r.Settings = r.Settings.With("charset", "utf-8")
	}
	if strings.HasPrefix(guess, "utf-") || (guess == "" && readable) {
		return nil
	}
	line, err := firstOddLine(text)
	r.Charsets = decodings(line)
	return err
}

// firstOddLine returns the first line that is not UTF-8, or nil.
func firstOddLine(text *bufio.Reader) ([]byte, error) {
	for {
		line, err := text.ReadSlice('\n')
		// A long line comes in pieces, which may be cut within a character.
		if !utf8.Valid(line) && len(strings.ToValidUTF8(string(line), "")) < len(line)-slack(err) {
			return line, nil
		}
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
}

// slack is how many bytes of a piece may be invalid only because it was cut.
func slack(err error) int {
	if errors.Is(err, bufio.ErrBufferFull) {
		return 2 * utf8.UTFMax
	}
	return 0
}

// decodings returns the start of a line's text beyond ASCII, in each charset that it could be in.
func decodings(line []byte) (list []Candidate) {
	const before, length = 20, 60
	first := bytes.IndexFunc(line, func(r rune) bool { return r >= utf8.RuneSelf })
	if first < 0 {
		return nil
	}
	for _, name := range candidates {
		// Each of these names is known.
		charset, _ := htmlindex.Get(name)
		decoded, err := charset.NewDecoder().Bytes(line[max(first-before, 0):])
		text := []rune(strings.TrimSpace(string(decoded)))
		text = text[:min(len(text), length)]
		if err == nil && !slices.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || (unicode.IsControl(r) && r != '\t') }) {
			list = append(list, Candidate{Charset: name, Text: string(text)})
		}
	}
	return list
}
