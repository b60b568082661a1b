package logging

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRepeatIsGivenOnceAndThenCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		h := CountRepeats(slog.NewTextHandler(&out, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
				return slog.Attr{}
			}
			return a
		}}))
		expect := func(lines ...string) {
			t.Helper()
			synctest.Wait()
			// A timer writes its count under this lock.
			h.mu.Lock()
			defer h.mu.Unlock()
			if got := strings.TrimSpace(out.String()); got != strings.Join(lines, "\n") {
				t.Errorf("got\n%s\nwant %q", got, lines)
			}
			out.Reset()
		}
		log := slog.New(h)
		for range 500 {
			log.With("task", "a").Warn("held", "reason", "full")
		}
		log.With("task", "b").Warn("held", "reason", "full")
		expect("msg=held task=a reason=full", "msg=held task=b reason=full")
		time.Sleep(countEvery)
		expect("msg=held task=a reason=full repeated=499")

		// A trouble that has ended and come back is news.
		a := log.With("task", "a")
		a.Warn("held", "reason", "full")
		a.Info("free")
		a.Warn("held", "reason", "full")
		a.Warn("held", "reason", "full")
		h.Flush()
		expect("msg=held task=a reason=full repeated=1", "msg=free task=a", "msg=held task=a reason=full", "msg=held task=a reason=full repeated=1")
	})
}
