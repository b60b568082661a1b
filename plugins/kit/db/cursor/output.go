package cursor

import (
	"bytes"

	"github.com/xflow-etl/xflow/plugins/kit/db/capture"
	"github.com/xflow-etl/xflow/plugins/kit/db/snapshot"
	"github.com/xflow-etl/xflow/sdk"
)

// An output is what one poll has to emit. It waits in a spool, so that no statement is open while xflow is busy.
type output struct {
	unit   *snapshot.Unit
	limits sdk.Limits
	spool  *scratch
	parts  []part

	// run and tooLarge have the rows that are in no part yet, and digests those of both.
	run, tooLarge *sdk.Rows
	digests       []byte
	// changed counts the rows.
	changed int64

	// next is the position after it.
	next position
	// rewrite, unless it is -1, is the first of the parts whose digests take the place of the whole ledger.
	rewrite int
}

// A part is one batch.
type part struct {
	// rows is a batch of two runs: what is sent, and the keys of what is set aside. It may be empty.
	rows, digests extent
}

func newOutput(u *snapshot.Unit, limits sdk.Limits, spool *scratch) *output {
	return &output{unit: u, limits: limits, spool: spool, run: &sdk.Rows{Table: u.Sent}, tooLarge: &sdk.Rows{Table: u.Sent}, rewrite: -1}
}

// add copies a row that has changed.
func (o *output) add(row sdk.Row, d digest) error {
	if snapshot.SizeOf(row.Values) > sdk.MaxRecord {
		o.tooLarge.Append(sdk.Row{Values: o.unit.KeyOnly(row.Values)})
	} else {
		o.run.Append(row)
	}
	o.changed++
	o.digests = d.append(o.digests)
	if o.limits.Full(o.run) {
		return o.flush()
	}
	return nil
}

// flush makes a part of what has been added, if anything has.
func (o *output) flush() (err error) {
	if len(o.digests) == 0 {
		return nil
	}
	var p part
	if o.run.Len()+o.tooLarge.Len() > 0 {
		data, err := (&sdk.Batch{Rows: []*sdk.Rows{o.run, o.tooLarge}}).Bytes()
		if err != nil {
			return err
		}
		p.rows, err = o.spool.put(data)
		if err != nil {
			return err
		}
	}
	p.digests, err = o.spool.put(o.digests)
	o.parts = append(o.parts, p)
	o.run, o.tooLarge = o.run.Like(), o.tooLarge.Like()
	o.digests = nil
	return err
}

// finish is given the position after the poll. It adds parts that mark the rows which have gone, so that one
// which comes back as it was is sent. If most of the ledger is no longer needed, they have the rest of it instead.
func (o *output) finish(l *ledger, sent *digestMap, next position) error {
	o.next = next
	if err := o.flush(); err != nil {
		return err
	}
	needed := func(s slot) bool { return s.met != bottom && s.met >= next.Floor }
	vanished := func(s slot) bool { return s.met == bottom && s.sum != sumGone }
	var live, gone int64
	err := sent.each(func(s slot) error {
		switch {
		case needed(s):
			live++
		case vanished(s):
			gone++
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case l.wasteful(o.changed+gone, live):
		o.rewrite = len(o.parts)
		return o.addDigests(sent, needed)
	case gone > 0:
		return o.addDigests(sent, vanished)
	}
	return nil
}

// addDigests adds parts that have just the digests of some slots. A row that the poll has not met has gone.
func (o *output) addDigests(sent *digestMap, wanted func(slot) bool) error {
	const digestsPerPart = 16 * pageDigests
	err := sent.each(func(s slot) error {
		if !wanted(s) {
			return nil
		}
		if s.met == bottom {
			s.sum = sumGone
		}
		o.digests = s.append(o.digests)
		if len(o.digests) < digestsPerPart*digestSize {
			return nil
		}
		return o.flush()
	})
	if err != nil {
		return err
	}
	return o.flush()
}

// send emits the parts. Each stores its own digests, and only the last moves the floor and drops
// any, so a poll that is cut short is made again from the same floor, and sends just the rest.
func (o *output) send(env *sdk.Env, t *track, emit capture.Emit) error {
	if len(o.parts) == 0 && o.rewrite < 0 && bytes.Equal(o.next.bytes(), t.at.bytes()) {
		return nil
	}
	if len(o.parts) == 0 || o.rewrite == len(o.parts) {
		o.parts = append(o.parts, part{})
	}
	outdated := 0
	for i, p := range o.parts {
		if i == o.rewrite {
			outdated = len(t.ledger.keys)
		}
		b, err := o.batch(env, p)
		if err != nil {
			return err
		}
		digests, err := o.spool.get(p.digests)
		if err != nil {
			return err
		}
		state := map[string][]byte{}
		t.ledger.add(state, digests)
		if i == len(o.parts)-1 {
			t.ledger.dropFirst(state, outdated)
			t.moveTo(state, o.next)
		}
		if err := emit(b, sdk.Checkpoint{State: state}); err != nil {
			return err
		}
	}
	return nil
}

// batch returns a part's rows, and sets aside those that are too large.
func (o *output) batch(env *sdk.Env, p part) (*sdk.Batch, error) {
	if p.rows.size == 0 {
		return new(sdk.Batch), nil
	}
	data, err := o.spool.get(p.rows)
	if err != nil {
		return nil, err
	}
	b, err := sdk.ReadBatch(data)
	if err != nil {
		return nil, err
	}
	for _, row := range b.Rows[1].All() {
		if err := o.unit.SetAside(env, row.Values, snapshot.ErrTooLarge); err != nil {
			return nil, err
		}
	}
	b.Rows = b.Rows[:min(1, b.Rows[0].Len())]
	return b, nil
}
