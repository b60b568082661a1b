package buffer

import (
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
)

// A change's trail lists the legs that it has travelled, with spaces between. No
// pipeline captures a change that has been through it, so none can go round for ever.
// On its way the trail is part of the record's version.

// PipelineMark returns what every leg of a pipeline starts with.
func PipelineMark(pipeline string) string { return tables.ID(pipeline)[:10] + "." }

// Leg stands for a pipeline's streams from one origin.
func Leg(pipeline, origin string) string { return PipelineMark(pipeline) + tables.ID(origin)[:10] }

// Extend adds a leg to a trail.
func Extend(trail, leg string) string { return strings.TrimSpace(trail + " " + leg) }
