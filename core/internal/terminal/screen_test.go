package terminal

import (
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func fake(columns *int) (*Screen, *strings.Builder) {
	out := &strings.Builder{}
	return &Screen{out: out, size: func() (int, int) { return *columns, 5 }}, out
}

func TestFooterFitsAndHasNoControls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		columns := rapid.IntRange(2, 40).Draw(t, "columns")
		s, out := fake(&columns)
		text := rapid.StringOf(rapid.RuneFrom([]rune("a 数\x1b\x07\u009b\u202e\r\n\t[")))
		s.SetFooter([]Line{{{Bad, text.Draw(t, "first")}, {Plain, text.Draw(t, "second")}}})
		line := strings.TrimSuffix(out.String(), "\n")
		if width(line) >= columns || strings.ContainsFunc(line, func(c rune) bool { return !unicode.IsGraphic(c) }) {
			t.Fatalf("drew %q", line)
		}
	})
}

func TestFooterStaysBelowWhatIsPrinted(t *testing.T) {
	columns := 20
	s, out := fake(&columns)
	s.SetFooter([]Line{{{Text: "0123456789abcdef"}}})
	s.SetFooter([]Line{{{Text: "0123456789abcdef"}}})
	columns = 10
	if err := s.Print(Line{{Text: "log"}}); err != nil {
		t.Fatal(err)
	}
	if want := "0123456789abcdef\n\r\x1b[2A\x1b[Jlog\n0123456789abcdef\n"; out.String() != want {
		t.Errorf("wrote %q", out)
	}
}

func TestTableAlignsWideCharacters(t *testing.T) {
	lines := Table("lr", [][]Span{{{Text: "数量"}, {Text: "1"}}, {{Text: "a"}, {Text: "100"}}})
	if a, b := lines[0].Width(), lines[1].Width(); a != 9 || b != 9 {
		t.Errorf("the rows take %d and %d columns", a, b)
	}
}
