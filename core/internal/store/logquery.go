package store

import (
	"encoding/json"
	"iter"
	"strings"
	"time"
)

// events yields the events that a clause selects, each with the items that pass keep.
func (s *Store) events(keep func(name string) bool, clause string, args ...any) iter.Seq2[Event, error] {
	type row struct {
		Event
		micros       int64
		steps, items string
	}
	items := "items"
	if keep == nil {
		items = "''"
	}
	rows := each(s.reader, func(r *row) []any {
		return []any{&r.ID, &r.micros, &r.Action, &r.Task, &r.Peer, &r.Event.Event, &r.Epoch, &r.Seq, &r.Bytes, &r.Aside, &r.Detail, &r.steps, &r.items, &r.Receipt}
	}, `SELECT id, time, action, task, peer, event, epoch, seq, bytes, aside, detail, steps, `+items+`, receipt FROM log `+clause, args...)
	return func(yield func(Event, error) bool) {
		for r, err := range rows {
			if err == nil && r.steps != "" {
				err = json.Unmarshal([]byte(r.steps), &r.Steps)
			}
			if err != nil {
				yield(Event{}, err)
				return
			}
			r.Time, r.Items, r.Receipt = time.UnixMicro(r.micros), readItems(r.items, keep), pad(r.Receipt)
			if r.Content = strings.Count(r.items, "\n"); !yield(r.Event, nil) {
				return
			}
		}
	}
}

func (s *Store) listEvents(keep func(name string) bool, clause string, args ...any) (list []Event, err error) {
	for e, err := range s.events(keep, clause, args...) {
		if err != nil {
			return nil, err
		}
		list = append(list, e)
	}
	return list, nil
}

func anyName(string) bool { return true }

// EventsNaming yields, newest first, the events of packets with a name that
// contains part, whatever the case of its ASCII letters. Each has the items that pass keep.
func (s *Store) EventsNaming(part string, keep func(name string) bool) iter.Seq2[Event, error] {
	return s.events(keep, `WHERE items != '' AND instr(lower(items), lower(?)) ORDER BY id DESC`, asStored(part))
}

// EventsLike returns the events, with all their items, of up to limit packets whose IDs start with prefix.
func (s *Store) EventsLike(prefix string, limit int) ([]Event, error) {
	return s.listEvents(anyName, `WHERE event IN (SELECT DISTINCT event FROM log WHERE event >= ?1 AND event < ?1 || '~' ORDER BY event DESC LIMIT ?2) ORDER BY id`, prefix, limit)
}

// EventsOf returns the events of some packets, without their items.
func (s *Store) EventsOf(packets []string) ([]Event, error) {
	list, err := json.Marshal(packets)
	if err != nil {
		return nil, err
	}
	return s.listEvents(nil, `WHERE event IN (SELECT value FROM json_each(?)) ORDER BY id`, string(list))
}

// Across returns, at a transforming hub, the Queued events of what it made of
// an Applied event's packet, or the Applied event that a Queued one came of.
func (s *Store) Across(e Event) ([]Event, error) {
	const near = ` AND epoch = ?2 AND seq = ?3 AND id BETWEEN ?4 - 5000 AND ?4 + 5000`
	if e.Action == Applied {
		return s.listEvents(nil, `WHERE action = 'queued' AND task = ?1`+near, e.Task+"@"+e.Peer, e.Epoch, e.Seq, e.ID)
	}
	return s.listEvents(nil, `WHERE action = 'applied' AND task || '@' || peer = ?1`+near, e.Task, e.Epoch, e.Seq, e.ID)
}

// Following returns the first event of an action in a Signed event's stream and
// epoch, from that event on. For Signed it is the one that has the receipt.
func (s *Store) Following(e Event, action Action) (Event, bool, error) {
	list, err := s.listEvents(nil, `WHERE id >= ? AND action = ? AND task = ? AND peer = ? AND epoch = ? AND seq >= ?
		AND (action != 'signed' OR receipt IS NOT NULL) ORDER BY id LIMIT 1`, e.ID, action, e.Task, e.Peer, e.Epoch, e.Seq)
	if len(list) == 0 {
		return Event{}, false, err
	}
	return list[0], true, nil
}

// Mishaps returns the last few holds, resends and fresh copies of a task between two times, in Unix microseconds.
func (s *Store) Mishaps(task string, from, to int64) ([]Event, error) {
	return s.listEvents(nil, `WHERE event = '' AND time BETWEEN ? AND ? AND task = ? AND action IN ('held', 'released', 'resent', 'resync')
		ORDER BY id DESC LIMIT 6`, from, to, task)
}

// Owed returns, for each of some packets that is in the outbox, the recipients that have yet to sign.
func (s *Store) Owed(packets []string) (map[string][]string, error) {
	list, err := json.Marshal(packets)
	if err != nil {
		return nil, err
	}
	rows, err := collect(s.reader, func(r *[2]string) []any { return []any{&r[0], &r[1]} },
		`SELECT event, recipient FROM packets JOIN entries ON packet = id WHERE event IN (SELECT value FROM json_each(?))`, string(list))
	owed := map[string][]string{}
	for _, r := range rows {
		owed[r[0]] = append(owed[r[0]], r[1])
	}
	return owed, err
}
