package peek

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
)

// maxNotices bounds what a parser can have shown.
const maxNotices = 20

// Notices is a log handler that keeps what parsers say of a file.
type Notices struct {
	mu    sync.Mutex
	texts []string
	// guess is the charset that a parser has guessed.
	guess string
}

// Enabled implements [slog.Handler].
func (*Notices) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

// WithAttrs implements [slog.Handler]. Such attributes only say which plugin it is.
func (n *Notices) WithAttrs([]slog.Attr) slog.Handler { return n }

// WithGroup implements [slog.Handler].
func (n *Notices) WithGroup(string) slog.Handler { return n }

// Handle implements [slog.Handler].
func (n *Notices) Handle(_ context.Context, r slog.Record) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	text := r.Message
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "guess" {
			n.guess = a.Value.String()
		}
		if !slices.Contains([]string{"file", "block", "node", "pipeline"}, a.Key) {
			text += fmt.Sprintf(" (%s: %s)", a.Key, a.Value)
		}
		return true
	})
	if len(n.texts) < maxNotices && !slices.Contains(n.texts, text) {
		n.texts = append(n.texts, text)
	}
	return nil
}

func (n *Notices) take() (texts []string, guess string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.texts), n.guess
}
