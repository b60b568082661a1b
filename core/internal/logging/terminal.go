package logging

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/terminal"
)

// ForPeople is a handler that writes short, coloured lines above a screen's footer.
type ForPeople struct {
	Screen *terminal.Screen
	// Like is the handler whose level it keeps.
	Like slog.Handler
	// Skip, if set, chooses messages that the footer already covers.
	Skip func(message string) bool

	attrs []terminal.Span
	group string
}

// Enabled implements [slog.Handler].
func (h ForPeople) Enabled(ctx context.Context, level slog.Level) bool {
	return h.Like.Enabled(ctx, level)
}

// WithAttrs implements [slog.Handler].
func (h ForPeople) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Clone(h.attrs)
	for _, a := range attrs {
		h.attrs = append(h.attrs, h.spans(a)...)
	}
	return h
}

// WithGroup implements [slog.Handler].
func (h ForPeople) WithGroup(name string) slog.Handler {
	h.group += name + "."
	return h
}

func (h ForPeople) spans(a slog.Attr) []terminal.Span {
	value := a.Value.Resolve().String()
	if value == "" || (strings.Contains(value, " ") && a.Key != "size" && a.Key != "reason" && a.Key != "cause") {
		value = `"` + value + `"`
	}
	return []terminal.Span{terminal.Faint.Say("  %s%s=", h.group, a.Key), {Text: value}}
}

// Handle implements [slog.Handler].
func (h ForPeople) Handle(_ context.Context, r slog.Record) error {
	if h.Skip != nil && h.Skip(r.Message) {
		return nil
	}
	tone, mark := terminal.Plain, ""
	switch {
	case r.Level >= slog.LevelError:
		tone, mark = terminal.Bad, "error: "
	case r.Level >= slog.LevelWarn:
		tone, mark = terminal.Caution, "warning: "
	case r.Level < slog.LevelInfo:
		tone = terminal.Faint
	}
	line := append(terminal.Line{terminal.Faint.Say("%s ", r.Time.Format(time.TimeOnly)), {Tone: tone, Text: mark + r.Message}}, h.attrs...)
	r.Attrs(func(a slog.Attr) bool {
		line = append(line, h.spans(a)...)
		return true
	})
	return h.Screen.Print(line)
}
