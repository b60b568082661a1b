package apply

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/xflow-etl/xflow/plugins/kit/db/conflict"
	"github.com/xflow-etl/xflow/plugins/kit/db/tables"
	"github.com/xflow-etl/xflow/sdk"
)

// A change from a node that lacks some of a table's columns leaves a row that no other
// node has: its own values, and those that were here in the rest. Under the change's
// version, that node's defaults would replace the rest once it had the columns. So the
// row gets a merged version, which is just above the change's, and is captured and sent on.

// resend stands as the trail of a change whose row is to be captured again.
const resend = "resend"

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

// lacksColumns reports whether the table has columns that the records do not write.
func (b *binding) lacksColumns() bool {
	return slices.ContainsFunc(b.table.Columns, func(c *tables.Column) bool { return !c.Generated && !slices.Contains(b.columns, c) })
}

// merge gives a bid a merged version if it would win, and leave values that its node has never had.
func (k *contest) merge(b *bid, lacking map[*binding]bool) {
	lacks, known := lacking[b.to]
	if !known {
		lacks = b.to.captured && b.to.lacksColumns() && k.captures.Author(b.to.table.Name) != ""
		lacking[b.to] = lacks
	}
	if !lacks || b.version.Clock <= conflict.Original || b.version != unmerged(b.version) {
		return
	}
	before, stored := k.standing[b.row.id]
	if b.former.id != "" {
		before, stored = k.standing[b.former.id]
	}
	if before.Node == b.version.Node || (b.insert && !stored) || conflict.Compare(b.version, unmerged(before)) < 0 {
		return
	}
	// A delete keeps no values. It needs a merged version only to follow a change of its own moment that got one.
	if b.action == remove && conflict.Compare(b.version, before) >= 0 {
		return
	}
	b.version = merged(b.version, before)
	b.merged = true
}

// resendMerged has the merged rows captured again, each by its last change. What is captured
// gets the version that its row ends with, under which an earlier change would undo the last.
func (k *contest) resendMerged() {
	later := map[string]bool{}
	for _, b := range slices.Backward(k.bids) {
		if b.row.id == "" && b.former.id == "" {
			continue
		}
		if b.merged && !later[cmp.Or(b.row.id, b.former.id)] {
			b.trail = resend
		}
		later[b.row.id] = true
		later[b.former.id] = true
	}
}
