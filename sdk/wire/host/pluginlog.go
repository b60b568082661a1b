package host

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"slices"
)

const maxLogLine = 64 << 10

// pluginLog puts a plugin's output in xflow's log. A line in slog's JSON form
// keeps its level and attributes; any other is a warning.
type pluginLog struct{ log *slog.Logger }

func (p *pluginLog) writer() io.Writer { return &lineWriter{each: p.line} }

func (p *pluginLog) line(text []byte) {
	var head struct {
		Level slog.Level
		Msg   string
	}
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if json.Unmarshal(text, &head) != nil || head.Msg == "" || decoder.Decode(&fields) != nil {
		p.log.Warn("plugin printed", "line", string(text))
		return
	}
	var attrs []slog.Attr
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if key != slog.TimeKey && key != slog.LevelKey && key != slog.MessageKey {
			attrs = append(attrs, slog.Any(key, fields[key]))
		}
	}
	p.log.LogAttrs(context.Background(), head.Level, head.Msg, attrs...)
}

type lineWriter struct {
	each    func([]byte)
	pending []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	for {
		line, rest, whole := bytes.Cut(w.pending, []byte("\n"))
		if !whole && len(line) < maxLogLine {
			return len(p), nil
		}
		if len(line) > 0 {
			w.each(line)
		}
		w.pending = rest
	}
}
