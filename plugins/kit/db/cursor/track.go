package cursor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// A track is a table in the course of one read, which the state may not have caught up with.
type track struct {
	table
	// at is the position that was last emitted. Its Copy is 0 if there is none.
	at position
	// ledger is nil until it is loaded, and sent then has its digests, in order.
	ledger *ledger
	sent   scratch
}

func (t *track) load(ctx context.Context, env *sdk.Env) (err error) {
	if t.ledger == nil {
		t.ledger, err = loadLedger(ctx, env, t.ID, &t.sent)
	}
	return err
}

// moveTo puts a position in a checkpoint's state.
func (t *track) moveTo(state map[string][]byte, p position) {
	t.at = p
	state[positionPrefix+t.ID] = p.bytes()
}

// A cause is why a table is copied whole. The zero cause is none.
type cause struct {
	// text is a clause about the table.
	text string
	// doubtful is set if the copy may leave rows at the target that the source lacks, and behind if that has gone back.
	doubtful, behind bool
}

var (
	neverCopied = cause{text: "it is new"}
	wentBack    = cause{text: "its cursor has gone back, as when a database is restored", doubtful: true, behind: true}
)

// needsCopy compares the table with what its position says of it.
func (t *track) needsCopy() cause {
	now := t.shape()
	switch {
	case t.at.Copy == 0:
		return neverCopied
	case now.Key != t.at.Key:
		return cause{text: "it has another key", doubtful: true}
	case now.Cursor != t.at.Cursor:
		return cause{text: "it has another cursor"}
	case now.View != t.at.View:
		return cause{text: "it is a view with another definition"}
	case slices.ContainsFunc(now.Columns, func(c string) bool { return !slices.Contains(t.at.Columns, c) }):
		return cause{text: "it has a column that is new, or of another type"}
	}
	return cause{}
}

// orderCopy starts the table afresh from what [column.start] found, and returns the state that says so.
func (t *track) orderCopy(ctx context.Context, env *sdk.Env, why cause, start position) (map[string][]byte, error) {
	if err := t.load(ctx, env); err != nil {
		return nil, err
	}
	if why == neverCopied {
		env.Log.Info("polling for changes; deletes are not seen", "table", t.Sent.Name, "cursor", t.sentCursor())
	} else {
		env.Log.Info("the table is copied again", "table", t.Sent.Name, "cause", why.text)
	}
	if why.doubtful {
		reason := fmt.Sprintf("%s, so it is copied again, and a copy removes no rows", why.text)
		if !why.behind {
			reason += "; xflow verify --repair removes any that the source no longer has"
		}
		if err := env.Doubt(ctx, sdk.Doubt{Table: t.Sent.Name, Reason: reason, Behind: why.behind}); err != nil {
			return nil, err
		}
	}
	state := map[string][]byte{}
	t.ledger.dropFirst(state, len(t.ledger.keys))
	t.ledger.digests = 0
	t.sent.discard()
	t.moveTo(state, position{
		Table: t.Local.Name, shape: t.shape(), Floor: start.Floor, High: start.High, Lists: t.at.Lists,
		Copy: max(time.Now().UnixMicro(), t.at.Copy+1), Recopied: t.at.Copy != 0,
	})
	return state, nil
}

// noteCopied adds to the state of a copy's batch the rows that a poll will read again. Since it
// has them just as they were sent, the poll finds each change since, and sends nothing else.
func (t *track) noteCopied(state map[string][]byte, run *sdk.Rows) error {
	digests := t.digestsOf(run)
	if _, err := t.sent.put(digests); err != nil {
		return err
	}
	t.ledger.add(state, digests)
	if run.Last {
		copied := t.at
		copied.Copied = true
		t.moveTo(state, copied)
	}
	return nil
}

// digestsOf returns those of a copy's rows that a poll will read again.
func (t *track) digestsOf(run *sdk.Rows) (digests []byte) {
	// A spool may be older than the table's layout.
	g, ok := t.digester(run.Table)
	for _, row := range run.All() {
		if ok && g.rankOf(row.Values) >= t.at.Floor {
			digests = g.digest(row.Values).append(digests)
		}
	}
	return digests
}

// nextList returns the one that fresh copies add to, and that the next poll takes in.
func (t *track) nextList(env *sdk.Env) copyList { return copyListOf(env.DataDir, t.ID, t.at.Lists+1) }
