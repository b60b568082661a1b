package terminal

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// A Screen is an output that may be a terminal. Its footer stays below what is
// printed, and is redrawn in place.
type Screen struct {
	out io.Writer
	// size is nil unless out is a terminal.
	size   func() (columns, rows int)
	colour bool

	mu     sync.Mutex
	footer []string
	// widths are those of the footer's lines, which take more rows once the window has narrowed.
	widths []int
}

// Open returns the screen of an output. It honours NO_COLOR and TERM=dumb.
func Open(out io.Writer) *Screen {
	s := &Screen{out: out}
	f, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" {
		return s
	}
	s.colour = os.Getenv("NO_COLOR") == ""
	s.size = func() (int, int) {
		if columns, rows, err := term.GetSize(int(f.Fd())); err == nil && columns > 1 && rows > 1 {
			return columns, rows
		}
		return 80, 24
	}
	return s
}

// IsTerminal reports whether a footer can be drawn.
func (s *Screen) IsTerminal() bool { return s.size != nil }

// Columns returns the width of a terminal, and otherwise 0.
func (s *Screen) Columns() (columns int) {
	if s.size != nil {
		columns, _ = s.size()
	}
	return columns
}

// draw returns a line's bytes, cut to some columns unless that is 0.
func (s *Screen) draw(l Line, columns int) string {
	var text strings.Builder
	cut := columns > 0 && l.Width() > columns
	for _, span := range l {
		safe := Safe(span.Text)
		if cut {
			if columns <= 0 {
				break
			}
			whole := runewidth.StringWidth(safe)
			if whole >= columns {
				safe = runewidth.Truncate(safe+" ", columns, "…")
			}
			columns -= whole
		}
		if s.colour && span.Tone != Plain && safe != "" {
			safe = "\x1b[" + string(span.Tone) + "m" + safe + "\x1b[0m"
		}
		text.WriteString(safe)
	}
	return text.String()
}

// Print writes lines above the footer.
func (s *Screen) Print(lines ...Line) error {
	var text strings.Builder
	for _, l := range lines {
		text.WriteString(s.draw(l, 0) + "\n")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.repaint(text.String(), s.footer, s.widths)
}

// SetFooter replaces the footer of a terminal, cut to fit. It writes nothing if that is unchanged.
func (s *Screen) SetFooter(lines []Line) {
	if s.size == nil {
		return
	}
	// The last column is left free, since terminals differ on when it wraps.
	columns, rows := s.size()
	if over := len(lines) - (rows - 1); over > 0 {
		lines = append(slices.Clone(lines[:rows-2]), Line{Faint.Say("… and %d more lines", over+1)})
	}
	footer, widths := make([]string, len(lines)), make([]int, len(lines))
	for i, l := range lines {
		footer[i], widths[i] = s.draw(l, columns-1), min(l.Width(), columns-1)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(footer, s.footer) {
		// A terminal that has gone must not stop the work.
		_ = s.repaint("", footer, widths)
	}
}

// repaint does all in one write, so that nothing flickers.
func (s *Screen) repaint(above string, footer []string, widths []int) error {
	var text strings.Builder
	if len(s.footer) > 0 {
		rows := 0
		for _, w := range s.widths {
			rows += max(w-1, 0)/s.Columns() + 1
		}
		fmt.Fprintf(&text, "\r\x1b[%dA\x1b[J", rows)
	}
	text.WriteString(above)
	for _, line := range footer {
		text.WriteString(line + "\n")
	}
	s.footer, s.widths = footer, widths
	_, err := io.WriteString(s.out, text.String())
	return err
}
