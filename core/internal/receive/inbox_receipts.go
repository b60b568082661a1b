package receive

import "github.com/xflow-etl/xflow/core/internal/delivery"

// receiptState is where the next receipt stands.
type receiptState struct {
	owed, sending bool
	// hello is set if the one that is owed announces the stream, as on connecting.
	hello bool
	// bytes counts those of the packets that have been applied since the last was begun.
	bytes int
}

func (in *inbox) requestReceipt(hello bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.receipt.hello = in.receipt.hello || hello
	in.oweReceipt()
}

// oweReceipt needs the lock.
func (in *inbox) oweReceipt() {
	in.receipt.owed = true
	in.env.wakeSigner.Raise()
}

// beginReceipt returns the receipt that is owed, if any, and how many more bytes it signs for. With
// onlyIfIdle it returns none while packets wait. [inbox.endReceipt] must follow.
func (in *inbox) beginReceipt(onlyIfIdle bool) (r delivery.Receipt, bytes int, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.receipt.owed || (onlyIfIdle && len(in.state.Queue()) > 0) {
		return r, 0, false
	}
	r = in.state.Receipt()
	r.Hello = in.receipt.hello
	bytes = in.receipt.bytes
	in.receipt = receiptState{sending: true}
	return r, bytes, true
}

// endReceipt notes whether r is with the broker. If it is not, another is owed.
func (in *inbox) endReceipt(r delivery.Receipt, sent bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.receipt.sending = false
	if !sent {
		in.receipt.hello = in.receipt.hello || r.Hello
		in.oweReceipt()
	}
}
