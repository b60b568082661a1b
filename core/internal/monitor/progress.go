package monitor

import (
	"log/slog"

	"github.com/dustin/go-humanize"

	"github.com/xflow-etl/xflow/core/internal/status"
)

// progress gathers what has moved, so that the log has one line for each stream and report.
type progress map[movement]status.Amount

type movement struct {
	Place
	verb string
}

func (p progress) add(at Place, verb string, amount status.Amount) {
	key := movement{at, verb}
	p[key] = p[key].Plus(amount)
}

func (p progress) write(log *slog.Logger) {
	for m, amount := range p {
		args := []any{"task", m.Task}
		if m.Inbound {
			args = append(args, "from", m.Peer)
		} else if m.Peer != "" {
			args = append(args, "to", m.Peer)
		}
		if amount.Files > 0 || amount.Rows == 0 {
			args = append(args, "files", amount.Files)
		}
		if amount.Rows > 0 {
			args = append(args, "rows", amount.Rows)
		}
		log.Info(m.verb, append(args, "size", humanize.Bytes(uint64(amount.Bytes)))...)
	}
}
