package conflict

import (
	"fmt"
	"regexp"

	"github.com/xflow-etl/xflow/plugins/kit/db/batch"
	"github.com/xflow-etl/xflow/plugins/kit/db/schema"
	"github.com/xflow-etl/xflow/sdk"
)

// A change from a node that lacks some of a table's columns leaves a row that no other
// node has: its own values, and those that were here in the rest. Under the change's
// version, that node's defaults would replace the rest once it had the columns. So the
// row gets a merged version, which is just above the change's, and is captured and sent on.

// A merged version's node ends with the clock of the values that were kept, so that of
// two nodes that merge one change, the one with the later values wins.
var keptClock = regexp.MustCompile(`\+[0-9a-f]{16}$`)

// unmerged returns the version of the change that v was merged from, or v.
func unmerged(v sdk.Version) sdk.Version {
	if n := len(v.Node) - len("+0123456789abcdef"); n >= 0 && v.Node[n] == '+' && keptClock.MatchString(v.Node) {
		v.Node = v.Node[:n]
	}
	return v
}

// merged returns the version of a row that had before, and has taken a change.
func merged(change, before sdk.Version) sdk.Version {
	suffix := before.Node[len(unmerged(before).Node):]
	if suffix == "" {
		suffix = fmt.Sprintf("+%016x", uint64(before.Clock))
	}
	change.Node += suffix
	return change
}

// merge gives a candidate a merged version if it would win, and leave values that its node has never had.
func (r *Resolver) merge(b *candidate, lacking map[*schema.Binding]bool) {
	lacks, known := lacking[b.To]
	if !known {
		lacks = b.To.Captured && b.To.LacksColumns() && r.captures.Author(b.To.Table.Name) != ""
		lacking[b.To] = lacks
	}
	if !lacks || b.Version.Clock <= Original || b.Version != unmerged(b.Version) {
		return
	}
	before, stored := r.current[b.row.id]
	if b.former.id != "" {
		before, stored = r.current[b.former.id]
	}
	if before.Node == b.Version.Node || (b.Insert && !stored) || Compare(b.Version, unmerged(before)) < 0 {
		return
	}
	// A delete keeps no values. It needs a merged version only to follow a change of its own moment that got one.
	if b.Action == batch.Delete && Compare(b.Version, before) >= 0 {
		return
	}
	b.Version = merged(b.Version, before)
	b.resend = true
}
