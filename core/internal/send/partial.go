package send

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/sdk"
)

// partialMark starts the stored cursor of a fresh copy of some tables. A copyPlace in JSON follows it.
const partialMark = "\x00xflow tables 1\n"

// A copyPlace is where a fresh copy goes on.
type copyPlace struct {
	// Tables is empty for a copy of everything, whose stored cursor is the source's own.
	Tables [][]byte `json:"tables"`
	Cursor []byte   `json:"cursor,omitempty"`
}

func readCopyPlace(stored []byte) (p copyPlace, err error) {
	text, partial := bytes.CutPrefix(stored, []byte(partialMark))
	if !partial {
		return copyPlace{Cursor: stored}, nil
	}
	if err := json.Unmarshal(text, &p); err != nil {
		return p, fmt.Errorf("the place of a fresh copy is damaged; xflow resync starts another: %w", err)
	}
	return p, nil
}

// storedAt returns what is stored for the same copy at one of the source's cursors.
func (p copyPlace) storedAt(cursor []byte) []byte {
	if len(p.Tables) == 0 {
		return cursor
	}
	// Bytes can always be encoded.
	text, _ := json.Marshal(copyPlace{Tables: p.Tables, Cursor: cursor})
	return append([]byte(partialMark), text...)
}

func (p copyPlace) tables() (names []string) {
	for _, name := range p.Tables {
		names = append(names, string(name))
	}
	return names
}

// wanted returns a batch without the runs of other tables. It borrows from batch.
func (p copyPlace) wanted(batch service.Data) (service.Data, error) {
	if len(p.Tables) == 0 || len(batch.Bytes) == 0 {
		return batch, nil
	}
	b, err := sdk.ReadBatch(batch.Bytes)
	if err != nil {
		return batch, err
	}
	names, runs := p.tables(), len(b.Rows)
	b.Rows = slices.DeleteFunc(b.Rows, func(run *sdk.Rows) bool { return !slices.Contains(names, run.Table.Name) })
	if len(b.Rows) == runs {
		return batch, nil
	}
	kept, err := b.Bytes()
	return service.Data{Bytes: kept}, err
}

// ErrCopying is why a copy of some tables cannot begin.
var ErrCopying = errors.New("a fresh copy is under way; xflow wait returns when it has arrived")

// ResyncTables starts a fresh copy of some of the source's tables. It stays in the present epoch,
// since a recipient takes a new one to bring everything.
func (rc *Recipient) ResyncTables(tables []string, reason string) error {
	return rc.reader.streams.resyncTables(rc.Route.To, tables, reason)
}

func (ss *streams) resyncTables(recipient string, tables []string, reason string) error {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.find(recipient)
	switch {
	case s.Retired:
		return errors.New("it is retired, and needs a copy of every table")
	case s.Copying:
		return ErrCopying
	}
	var place copyPlace
	for _, name := range tables {
		place.Tables = append(place.Tables, []byte(name))
	}
	next := s.OutStream
	next.Copying, next.Cursor = true, place.storedAt(nil)
	if err := ss.env.outbox.Save(&next); err != nil {
		return err
	}
	s.OutStream = next
	ss.env.Store.Log(store.Event{Action: store.Resync, Task: ss.env.task, Peer: recipient, Detail: reason + ": " + strings.Join(tables, ", ")})
	ss.env.wakeReader.Raise()
	return nil
}
