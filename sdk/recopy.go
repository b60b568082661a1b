package sdk

import "github.com/xflow-etl/xflow/sdk/wire"

const hintRecopy = wire.HintPrefix + "recopy"

// Recopy reports whether the run begins a fresh copy of a table whose changes may have been missed.
// The copy has every row that the table still has, so xflow drops the rows of that table that
// it has set aside. One that was deleted unseen would otherwise come back when it is retried.
func (r *Rows) Recopy() bool { return r.First && r.Attributes.Get(hintRecopy) != "" }

// SetRecopy sets what [Rows.Recopy] returns, in a run that is First.
func (r *Rows) SetRecopy() { r.Attributes = r.Attributes.With(hintRecopy, "true") }
