package buffer

import (
	"strings"

	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A change's trail lists the legs that it has travelled, with spaces between. No
// pipeline captures a change that has been through it, so none can go round for ever.
// On its way the trail follows the node of the record's version.
const (
	trailSeparator = "<"
	longestTrail   = 2000
)

// PipelineMark returns what every leg of a pipeline starts with.
func PipelineMark(pipeline string) string { return tables.ID(pipeline)[:10] + "." }

// Leg stands for a pipeline's streams from one origin.
func Leg(pipeline, origin string) string { return PipelineMark(pipeline) + tables.ID(origin)[:10] }

// Extend adds a leg to a trail.
func Extend(trail, leg string) string { return strings.TrimSpace(trail + " " + leg) }

// JoinTrail returns the version that a record travels with.
func JoinTrail(v sdk.Version, trail string) sdk.Version {
	if trail != "" {
		v.Node += trailSeparator + trail
	}
	return v
}

// SplitTrail undoes [JoinTrail]. What is not a trail stays part of the node's name.
func SplitTrail(v sdk.Version) (own sdk.Version, trail string) {
	node, trail, found := strings.Cut(v.Node, trailSeparator)
	if !found || len(trail) > longestTrail || strings.Trim(trail, "0123456789abcdef. ") != "" {
		return v, ""
	}
	return sdk.Version{Clock: v.Clock, Node: node}, trail
}
