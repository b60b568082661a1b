package sdk

import (
	"slices"
	"strings"
)

// The first release had no attributes and no trail, and gave two fields a second
// meaning. Its nodes, its plugins and its stored batches are still about, so this
// file, and no other, knows those meanings.

// capturedByNative is how the first release told a database's records from a file's.
func capturedByNative(t Table) bool {
	return slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Native != "" })
}

// In a batch, a version's trail follows its node in one text.
const (
	trailSeparator = "<"
	trailAlphabet  = "0123456789abcdef. "
	shortestTrail  = len("0123456789.0123456789")
	longestTrail   = 2000
)

// NodeAndTrail returns the one text that a batch holds for both. A protocol may write
// that, and give it back as the Node of a row that it appends.
func (v Version) NodeAndTrail() string {
	if v.Trail == "" {
		return v.Node
	}
	return v.Node + trailSeparator + v.Trail
}

// splitTrail undoes [Version.NodeAndTrail]. What is not a trail stays part of the node.
func splitTrail(text string) (node, trail string) {
	node, trail, _ = strings.Cut(text, trailSeparator)
	if len(trail) < shortestTrail || len(trail) > longestTrail || strings.Trim(trail, trailAlphabet) != "" {
		return text, ""
	}
	return node, trail
}

// keepTrailsInNodes has b's rows show their versions as the first release did, to a
// protocol that knows no [Version.Trail] and would leave it out.
func keepTrailsInNodes(b *Batch) {
	for _, rows := range b.Rows {
		rows.trailInNode = true
	}
}
