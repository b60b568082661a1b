// Package status says how each stream is doing.
//
// A running node describes itself as a [Live], which a [Watcher] samples and
// publishes in the node's folder. [Visit] reads that from another process, or
// makes do with the store of a stopped node. [Build] joins what the nodes know
// into a [Report], which the terminal, the console and the metrics all show, so
// that they cannot disagree.
package status

import (
	"time"

	"github.com/xflow-etl/xflow/core/internal/store"
)

// A Live is what a running node knows of itself. It holds moments and never
// ages, so that it stays the same while nothing happens.
type Live struct {
	Node string `json:"node"`
	// Fault is why the broker cannot be used, and Links why that of a trusted hub cannot.
	Fault Trouble            `json:"fault,omitzero"`
	Links map[string]Trouble `json:"links,omitempty"`
	// Linked lists the trusted hubs that have another broker.
	Linked   []string `json:"linked,omitempty"`
	Stopping bool     `json:"stopping,omitempty"`
	// Reload is why the last reload was refused.
	Reload  string `json:"reload,omitempty"`
	Refused int64  `json:"refused,omitempty"`
	// Extracted and Loaded are the content that has entered and left xflow here.
	Extracted Amount  `json:"extracted,omitzero"`
	Loaded    Amount  `json:"loaded,omitzero"`
	Ends      []End   `json:"ends"`
	Stages    []Stage `json:"stages,omitempty"`
	// Sources has, by task, what waits at those that have lately been asked.
	Sources map[string]SourceBacklog `json:"sources,omitempty"`
}

// A Trouble is a fault that lasts. Its zero value is none.
type Trouble struct {
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
}

// A Key names a stream.
type Key struct {
	Task string `json:"task"`
	From string `json:"from"`
	To   string `json:"to"`
}

// A Role is what a node does for a stream.
type Role string

// The roles.
const (
	Sender    Role = "sender"
	Relay     Role = "relay"
	Recipient Role = "recipient"
)

// An End is one node's knowledge of a stream.
type End struct {
	Key
	Role Role    `json:"role"`
	Hold Trouble `json:"hold,omitzero"`
	// Remote is set if a sender's Hold was told to it.
	Remote bool `json:"remote,omitempty"`
	// Backlog is, at a sender, what is not signed for; at a recipient, what waits to be applied.
	Backlog Backlog `json:"backlog,omitzero"`
	// Oldest is when the first packet of the backlog was made.
	Oldest time.Time `json:"oldest,omitzero"`
	// Stuck is since when there has been work and no progress.
	Stuck time.Time `json:"stuck,omitzero"`
	// Owed is since when a receipt has been owed and none has signed for more.
	Owed time.Time `json:"owed,omitzero"`
	// Heard is when the other end last spoke, Receipt when it last signed for more,
	// and Active when data last moved.
	Heard   time.Time `json:"heard,omitzero"`
	Receipt time.Time `json:"receipt,omitzero"`
	Active  time.Time `json:"active,omitzero"`
	// Passing is set while data waits beyond a transforming hub.
	Passing bool `json:"passing,omitempty"`
	Copying bool `json:"copying,omitempty"`
	Retired bool `json:"retired,omitempty"`
	// Reported is the recipient's count of all that it has ever set aside.
	Reported int64 `json:"reported,omitempty"`

	// Moved is what has been queued or applied, and Delivered the bytes of packets
	// that have been signed for, relayed or applied. Both count from the node's start.
	Moved     Amount `json:"moved,omitzero"`
	Delivered int64  `json:"delivered,omitempty"`
	// Rate, ContentRate and RowRate are a second's share of Delivered and Moved. A [Watcher] sets them.
	ContentRate int64    `json:"content_rate,omitempty"`
	Rate        int64    `json:"rate,omitempty"`
	RowRate     int64    `json:"row_rate,omitempty"`
	Transfer    Transfer `json:"transfer,omitzero"`
	// Copy is nil unless tables are being copied.
	Copy *Copy `json:"copy,omitempty"`
}

// A Backlog is packets that have yet to get through.
type Backlog struct {
	Packets int64 `json:"packets"`
	Bytes   int64 `json:"bytes"`
}

// An Amount is content, measured before the wire stages.
type Amount struct {
	Files int64 `json:"files"`
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

// Plus returns the sum of two amounts.
func (a Amount) Plus(b Amount) Amount {
	return Amount{Files: a.Files + b.Files, Rows: a.Rows + b.Rows, Bytes: a.Bytes + b.Bytes}
}

// A Transfer is a file, or a copy of a table, that spans packets and is under
// way. Size and Done are zero for records, whose number is not known beforehand.
type Transfer struct {
	Name string `json:"name"`
	Size int64  `json:"size,omitempty"`
	Done int64  `json:"done,omitempty"`
	Rows int64  `json:"rows,omitempty"`
}

// A Stage totals one stage's work at a node since its start.
type Stage struct {
	Pipeline string `json:"pipeline"`
	// Undoing is set for a wire stage that is run backwards.
	Undoing bool  `json:"undoing,omitempty"`
	Batches int64 `json:"batches"`
	store.Step
}
