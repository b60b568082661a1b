package pgoutput

import (
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/xflow-etl/xflow/plugins/kit/db/logfeed"
)

// ErrDiverged says that what precedes a reader's position is not what was read before.
var ErrDiverged = errors.New("the log has another history")

// A Reader frames a decoder's events in transactions, and gives those that follow a position.
//
// A server that is put back to a copy of its files keeps its identity and its slots, and writes another history
// over the same offsets. Its slot has then gone back too. So a position's Detail names the last transaction before it,
// as "END@MICROSECONDS", and the reader is given the log from the slot's own position, to see that this comes again.
type Reader struct {
	decoder *Decoder
	// start is where the messages begin, and from where the events do.
	start pglogrepl.LSN
	from  logfeed.Position
	// replaying is set until the messages have reached from.
	replaying bool
	// at is the latest position that was given, or while replaying has the last transaction that was passed over.
	at logfeed.Position

	begin pglogrepl.BeginMessage
	// open is set within a transaction, changed once that has changed a row of any table, and begun once it has had an event.
	open, changed, begun bool
	events               []logfeed.Event
}

// NewReader is given where the server starts to send, which is not after from.
func NewReader(d *Decoder, start pglogrepl.LSN, from logfeed.Position) *Reader {
	return &Reader{decoder: d, start: start, from: from, replaying: true}
}

// Transaction returns the ID of the one that began last.
func (r *Reader) Transaction() uint32 { return r.begin.Xid }

// Read lends the events of a message until the next call.
func (r *Reader) Read(message []byte) ([]logfeed.Event, error) {
	if len(message) == 0 {
		return nil, errDamaged
	}
	switch pglogrepl.MessageType(message[0]) {
	case pglogrepl.MessageTypeBegin:
		return nil, r.readBegin(message[1:])
	case pglogrepl.MessageTypeCommit:
		return r.readCommit(message[1:])
	}
	if isChange(message) {
		r.changed = true
		if r.replaying {
			return nil, nil
		}
	}
	events, err := r.decoder.Decode(message)
	if err != nil || r.begun || len(events) == 0 {
		return events, err
	}
	r.begun = true
	// The commit's record may start just where the one before it ends.
	r.give(logfeed.Begin, logfeed.Position{Offset: uint64(r.begin.FinalLSN) + 1})
	r.events[len(r.events)-1].Clock = r.begin.CommitTime.UnixMicro()
	r.events = append(r.events, events...)
	return r.events, nil
}

// Advance takes the server's word that each transaction which ends by an offset has been sent.
func (r *Reader) Advance(offset pglogrepl.LSN) ([]logfeed.Event, error) {
	if r.open {
		return nil, nil
	}
	if err := r.reach(offset); err != nil || r.replaying || uint64(offset) <= r.at.Offset {
		return nil, err
	}
	r.at.Offset = uint64(offset)
	return r.give(logfeed.Progress, r.at), nil
}

// readBegin gives no event yet, since older servers also send transactions that have nothing in them.
func (r *Reader) readBegin(body []byte) error {
	if err := r.begin.Decode(body); err != nil {
		return err
	}
	r.open = true
	r.changed, r.begun = false, false
	return r.reach(r.begin.FinalLSN)
}

func (r *Reader) readCommit(body []byte) ([]logfeed.Event, error) {
	var commit pglogrepl.CommitMessage
	if err := commit.Decode(body); err != nil {
		return nil, err
	}
	r.open = false
	r.at.Offset = uint64(commit.TransactionEndLSN)
	if r.changed {
		detail := strconv.AppendUint(make([]byte, 0, 48), r.at.Offset, 10)
		r.at.Detail = string(strconv.AppendInt(append(detail, '@'), commit.CommitTime.UnixMicro(), 10))
	}
	switch {
	case r.replaying:
		return nil, nil
	case r.begun:
		return r.give(logfeed.Commit, r.at), nil
	}
	return r.give(logfeed.Progress, r.at), nil
}

// reach ends the replay if all the transactions that commit before an offset, which have been read, are all that precede from.
func (r *Reader) reach(offset pglogrepl.LSN) error {
	if !r.replaying || uint64(offset) < r.from.Offset {
		return nil
	}
	digits, _, _ := strings.Cut(r.from.Detail, "@")
	end, _ := strconv.ParseUint(digits, 10, 64)
	expected := r.from.Detail
	if end <= uint64(r.start) {
		expected = ""
	}
	if r.at.Detail != expected {
		return ErrDiverged
	}
	r.at, r.replaying = r.from, false
	return nil
}

func (r *Reader) give(kind logfeed.Kind, at logfeed.Position) []logfeed.Event {
	r.events = append(r.events[:0], logfeed.Event{Kind: kind, Position: at})
	return r.events
}
