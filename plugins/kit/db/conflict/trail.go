package conflict

import (
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A Trail lists the legs that a change has travelled, with spaces between. No pipeline
// captures a change that has been through it, so none can go round for ever.
type Trail string

// In a database that has a log, a load also writes each trail in its own row of [tables.Positions]:
// TrailColumn has TrailPrefix and the trail, until the transaction stores its position there.
const (
	TrailColumn = "stream"
	TrailPrefix = "trail "
)

// PipelineMark returns what every leg of a pipeline starts with.
func PipelineMark(pipeline string) string { return tables.ID(pipeline)[:10] + "." }

// Leg returns the trail of one step: a pipeline's streams from one origin.
func Leg(pipeline, origin string) Trail {
	return Trail(PipelineMark(pipeline) + tables.ID(origin)[:10])
}

// Resent returns the trail of a row that a load writes so that it is captured again. It is no pipeline's leg.
func Resent() Trail { return resent }

var resent = Leg("", "")

// Extend returns the trail with one more leg.
func (t Trail) Extend(leg Trail) Trail { return Trail(strings.TrimSpace(string(t + " " + leg))) }

// Includes reports whether the change has travelled a leg.
func (t Trail) Includes(leg Trail) bool { return strings.Contains(string(t), string(leg)) }

// EndsWith reports whether a leg is the last that the change has travelled.
func (t Trail) EndsWith(leg Trail) bool { return strings.HasSuffix(string(t), string(leg)) }
