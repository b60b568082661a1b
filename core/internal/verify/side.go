package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// An Op is one step of a comparison.
type Op string

// The steps.
const (
	// Scan takes the snapshot of a round.
	Scan Op = "scan"
	// Sums gives the checksum of each range in a round's snapshot.
	Sums Op = "sums"
	// Parts gives the checksums of the narrower ranges within some. See [Answer.GivesParts].
	Parts Op = "parts"
	// Settle returns once the other side has all that this one had to send.
	Settle Op = "settle"
	// List gives the rows of some ranges in the second snapshot, marking those that differ from the first.
	List Op = "list"
	// Match has the target look up some of the source's rows.
	Match Op = "match"
	// Vouch tells the target that the session's table is equal.
	Vouch Op = "vouch"
)

// An Ask is what one side wants of the other.
type Ask struct {
	Op Op `json:"op"`
	// Session names one comparison of one table.
	Session string `json:"session"`
	// Load is the block whose table is meant, and Table a batch with a run of it, which is empty but for a [Match].
	Load   string `json:"load,omitempty"`
	Table  []byte `json:"table,omitempty"`
	Round  int    `json:"round,omitempty"`
	Bits   int    `json:"bits,omitempty"`
	Ranges []int  `json:"ranges,omitempty"`
	// PartBits is the width of the [Parts] that are wanted.
	PartBits int `json:"part_bits,omitempty"`
	// Several is set if the source has other tables too.
	Several bool `json:"several,omitempty"`
	// Checksum asks a scan for [Answer.Checksum].
	Checksum bool `json:"checksum,omitempty"`
	// Cutover names the one that a scan is part of, and Name is the table's at the source.
	Cutover string `json:"cutover,omitempty"`
	Name    string `json:"name,omitempty"`
	// Topic, if set, makes it a Question for a [Handler], in place of its step.
	Topic    Topic           `json:"topic,omitempty"`
	Question json.RawMessage `json:"question,omitempty"`
}

// An Answer has what its Ask's step gives.
type Answer struct {
	Rows int64 `json:"rows,omitempty"`
	// Checksum, after a scan, is as in a [Tally].
	Checksum string `json:"checksum,omitempty"`
	// Reply is a [Handler]'s.
	Reply json.RawMessage `json:"reply,omitempty"`
	// Data is eight bytes for each checksum, or a list of entries.
	Data []byte `json:"data,omitempty"`
	// Repeated, with a list, has the IDs of the keys that several rows have.
	Repeated [][]byte `json:"repeated,omitempty"`
	// Shared, after a scan, says that the target may rightly have rows that the source's scan has not.
	Shared bool `json:"shared,omitempty"`
	// Filtered, after a source's scan, says that transforms or a route held some rows back.
	Filtered bool `json:"filtered,omitempty"`
	// GivesParts, after a scan, says that the side knows the step [Parts], which the first release does not.
	GivesParts bool `json:"gives_parts,omitempty"`
	// Key and Ownership follow the scan of a target that answers [Match].
	Key       []string      `json:"key,omitempty"`
	Ownership sdk.Ownership `json:"ownership,omitempty"`
	Found     []Found       `json:"found,omitempty"`
}

// A Side is one end of a stream, here or elsewhere.
type Side interface {
	Do(context.Context, Ask) (Answer, error)
}

// Local is a side in this process. It serves one session at a time.
type Local struct {
	// Dir is a folder of its own for snapshots.
	Dir    string
	Scan   func(ctx context.Context, load string, t sdk.Table, emit func(*sdk.Rows) error) error
	Settle func(context.Context) error
	// Distinct is set at a source, whose rows that are alike in every column are loaded as one.
	Distinct bool
	// Shared, if set, gives [Answer.Shared] once a table is scanned.
	Shared func(a Ask, table string) bool
	// Filtered, if set, likewise gives [Answer.Filtered].
	Filtered func() bool
	// Match, if set, asks a load as [sdk.Matcher] does. Its result is nil if the load is not one.
	Match func(ctx context.Context, load string, rows *sdk.Rows) (*sdk.Match, error)
	// Vouch, if set, is told of a table that was found equal by a session that began at some time.
	Vouch func(load, table string, began time.Time) error
	// Saw, if set, is told of each scan that is part of a cut-over.
	Saw      func(cutover, load, table string, tally Tally)
	Handlers map[Topic]Handler

	session string
	table   string
	began   time.Time
	rounds  [2]*snapshot
}

// Close removes the snapshots.
func (l *Local) Close() {
	l.session, l.rounds = "", [2]*snapshot{}
	_ = os.RemoveAll(l.Dir)
}

// Do implements [Side].
func (l *Local) Do(ctx context.Context, a Ask) (Answer, error) {
	inRange := func(r int) bool { return r >= 0 && r < 1<<a.Bits }
	switch {
	case a.Round < 0 || a.Round > 1 || a.Bits < 0 || a.Bits > maxBits || !slices.IsSorted(a.Ranges),
		len(a.Ranges) > 0 && (!inRange(a.Ranges[0]) || !inRange(a.Ranges[len(a.Ranges)-1])),
		a.Op == Parts && (a.PartBits < a.Bits || a.PartBits > maxBits || len(a.Ranges) > 1<<a.Bits):
		return Answer{}, errors.New("the request is out of range")
	case a.Topic != "":
		return l.answer(ctx, a)
	case a.Op == Settle:
		return Answer{}, l.Settle(ctx)
	case a.Op == Scan:
		return l.scan(ctx, a)
	case a.Session != l.session || l.rounds[a.Round] == nil || (a.Op == List && slices.Contains(l.rounds[:], nil)):
		return Answer{}, errors.New("the node was restarted, or began another comparison; run verify again")
	case a.Op == Sums:
		return Answer{Data: l.rounds[a.Round].checksums(a.Bits)}, nil
	case a.Op == Parts:
		return Answer{Data: l.rounds[a.Round].parts(a)}, nil
	case a.Op == List:
		return l.list(a)
	case a.Op == Match:
		return l.match(ctx, a)
	case a.Op == Vouch && l.Vouch != nil:
		return Answer{}, l.Vouch(a.Load, l.table, l.began)
	}
	return Answer{}, fmt.Errorf("this build does not know the step %q", a.Op)
}

func runOf(a Ask) (*sdk.Rows, error) {
	b, err := sdk.ReadBatch(a.Table)
	if err != nil || len(b.Rows) != 1 {
		return nil, errors.New("the request names no table")
	}
	return b.Rows[0], nil
}

func (l *Local) scan(ctx context.Context, a Ask) (Answer, error) {
	run, err := runOf(a)
	if err != nil {
		return Answer{}, err
	}
	if a.Session != l.session {
		l.Close()
		l.table, l.began = run.Table.Name, time.Now()
	}
	s, err := newSnapshot(filepath.Join(l.Dir, strconv.Itoa(a.Round)))
	if err != nil {
		return Answer{}, err
	}
	t := run.Table
	if err := errors.Join(l.Scan(ctx, a.Load, t, func(rows *sdk.Rows) error { return s.add(t, rows) }), s.seal()); err != nil {
		return Answer{}, err
	}
	l.session, l.rounds[a.Round] = a.Session, s
	answer := Answer{Rows: s.rows, GivesParts: true, Shared: l.Shared != nil && l.Shared(a, t.Name), Filtered: l.Filtered != nil && l.Filtered()}
	if a.Checksum {
		answer.Checksum = s.total.String()
	}
	if l.Saw != nil && a.Cutover != "" {
		l.Saw(a.Cutover, a.Load, a.Name, answer.tally())
	}
	if l.Match == nil {
		return answer, nil
	}
	m, err := l.Match(ctx, a.Load, run)
	if m != nil {
		answer.Key, answer.Ownership = m.Rows.Table.Key, m.Ownership
		// An older sender does not look at the ownership.
		answer.Shared = answer.Shared || m.Ownership == sdk.OwnershipShared
	}
	return answer, err
}

func (l *Local) list(a Ask) (out Answer, err error) {
	before, err := l.rounds[0].entries(a.Bits, a.Ranges, l.Distinct)
	if err != nil {
		return out, err
	}
	after, err := l.rounds[1].entries(a.Bits, a.Ranges, l.Distinct)
	if err != nil {
		return out, err
	}
	for id, e := range after {
		e.moving = e.hash != before[id].hash || e.version != before[id].version
		out.Data = e.append(out.Data)
		if e.repeated {
			out.Repeated = append(out.Repeated, id[:])
		}
		delete(before, id)
	}
	for _, e := range before {
		out.Data = entry{key: e.key, moving: true}.append(out.Data)
	}
	return out, nil
}
