package charsets_test

import (
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/xflow-etl/xflow/plugins/kit/charsets"
)

func encode(t *testing.T, label, text string) string {
	t.Helper()
	c, err := charsets.Lookup(label)
	if err == nil {
		text, err = c.NewEncoder().String(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// read returns a file's text from an offset, and what was logged.
func read(file, label string, offset int64) (text, logged string, err error) {
	var log strings.Builder
	opened, err := charsets.Open(io.NewSectionReader(strings.NewReader(file), 0, int64(len(file))), label, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		return "", log.String(), err
	}
	r, err := opened.Open(offset)
	if err != nil {
		return "", log.String(), err
	}
	data, err := io.ReadAll(r)
	return string(data), log.String(), err
}

func TestLabels(t *testing.T) {
	for label, want := range map[string]string{
		"UTF8": "utf-8", "utf-16": "utf-16le", "UTF-32LE": "utf-32le", "utf-32be": "utf-32be", "CP936": "gbk", "gb2312": "gbk",
		"latin1": "windows-1252", "cp1250": "windows-1250", "sjis": "shift_jis",
		"": "", "klingon": "", "iso-2022-jp": "", "iso-2022-kr": "",
	} {
		if c, err := charsets.Lookup(label); c.Name != want || (err == nil) != (want != "") {
			t.Errorf("%q is %q, want %q: %v", label, c.Name, want, err)
		}
	}
}

func TestByteOrderMarkComesBeforeTheLabel(t *testing.T) {
	for _, saved := range []string{"utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be", "gb18030"} {
		for _, label := range []string{"", "utf-8", "utf-16", "windows-1250"} {
			text, logged, err := read(encode(t, saved, "\ufeffa,站名\n"), label, 2)
			if text != "站名\n" || logged != "" || err != nil {
				t.Errorf("%s with charset = %q gives %q, %v and logs %q", saved, label, text, err, logged)
			}
		}
	}
}

func TestEveryGuessAndNothingElseIsWarnedOf(t *testing.T) {
	for _, c := range []struct{ saved, text, label, guess string }{
		{"gbk", "a\n北京\n", "", "gb18030"},
		{"windows-1252", "a\nMüller\n", "", "windows-1252"},
		{"utf-16be", "a,b\n1,2\n", "", "utf-16be"},
		{"utf-16be", "a,b\n1,2\n", "utf-8", "utf-16be"},
		{"utf-8", "a\n北京\n", "gbk", "utf-8"},
		{"utf-8", "a\n北京 Müller\n", "", ""},
		{"utf-8", "a\nb\n", "gbk", ""},
		{"utf-16be", "a,b\n1,2\n", "utf-16be", ""},
		{"windows-1250", "a\nGyőri Pékség, Dvořák\n", "windows-1250", ""},
	} {
		text, logged, err := read(encode(t, c.saved, c.text), c.label, 0)
		warned := strings.Contains(logged, "level=WARN") && strings.Contains(logged, "charset") && strings.Contains(logged, "guess="+c.guess+"\n")
		if text != c.text || err != nil || (c.guess == "" && logged != "") || (c.guess != "" && !warned) {
			t.Errorf("%+v gives %q, %v and logs %q", c, text, err, logged)
		}
	}
}

func TestOnlyAGenuineReplacementCharacterIsRead(t *testing.T) {
	lines := strings.Repeat("数\ufffd\n", 5000)
	for label, damage := range map[string]string{"gb18030": "\xff", "utf-16le": "\x00\xdc"} {
		file := encode(t, label, "\ufeff"+lines)
		if text, _, err := read(file, label, 0); text != lines || err != nil {
			t.Errorf("%s gives %.20q, %v", label, text, err)
		}
		text, _, err := read(file+damage+file, label, 0)
		if text != lines || err == nil || !strings.HasPrefix(err.Error(), "line 5001: the bytes are not "+label) {
			t.Errorf("damaged %s gives %d bytes, and %v", label, len(text), err)
		}
	}
}
