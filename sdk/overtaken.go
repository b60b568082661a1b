package sdk

import "github.com/xflow-etl/xflow/sdk/wire"

const hintOvertaken = wire.HintPrefix + "overtaken"

// Overtaken reports whether a parser set the run's records aside, and later records have since
// written some of the columns of their rows. A load must not write the older values over those.
func (r *Rows) Overtaken() bool { return r.Attributes.Get(hintOvertaken) != "" }

// SetOvertaken sets what [Rows.Overtaken] returns.
func (r *Rows) SetOvertaken() { r.Attributes = r.Attributes.With(hintOvertaken, "true") }
