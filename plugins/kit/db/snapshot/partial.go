package snapshot

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/sdk"
)

// CopyTables implements [sdk.TableCopier].
func (s *Source) CopyTables(ctx context.Context, names []string, from []byte, emit func(*sdk.Batch, []byte) error) error {
	defer s.Restrict(names)()
	return s.Copy(ctx, from, emit)
}

// Restrict keeps fresh copies to the tables that travel under some names, until lift is called.
func (s *Source) Restrict(names []string) (lift func()) {
	s.only = names
	return func() { s.only = nil }
}

// wanted returns those of the units that a fresh copy is to read.
func (s *Source) wanted(units []*Unit) []*Unit {
	if s.only == nil {
		return units
	}
	return slices.DeleteFunc(slices.Clone(units), func(u *Unit) bool { return !slices.Contains(s.only, u.Sent.Name) })
}

// compareInstead counts the units as copied, and asks for healing, which sends only the rows that differ.
func (s *Source) compareInstead(ctx context.Context, units []*Unit, emit func(*sdk.Batch, sdk.Checkpoint) error) error {
	if len(units) == 0 {
		return nil
	}
	checkpoint := sdk.Checkpoint{State: map[string][]byte{}}
	round := time.Now().UnixNano()
	for _, u := range units {
		err := s.env.Doubt(ctx, sdk.Doubt{Table: u.Sent.Name, Reason: `with first_copy = "compare", it is not yet known to be equal at the target`, Heal: true})
		if err != nil {
			return err
		}
		s.emitted[u.ID] = progress{Round: round, Done: true, Omitted: u.Local.Omitted}
		checkpoint.State[statePrefix+u.ID], err = json.Marshal(s.emitted[u.ID])
		if err != nil {
			return err
		}
	}
	// Each batch of a copy has one run. This one says nothing, so it makes no packet.
	return emit(&sdk.Batch{Rows: []*sdk.Rows{{Table: units[0].Sent}}}, checkpoint)
}
