package trigger

import "github.com/xflow-etl/xflow/plugins/kit/db/capture"

func (w *watched) legacy() capture.Legacy {
	r := w.record
	return capture.Legacy{Copy: r.Copy, Recopied: r.Recopied, FormerNames: r.FormerNames, Dropped: r.Dropped}
}
