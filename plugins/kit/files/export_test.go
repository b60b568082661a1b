package files

import (
	"context"
	"time"
)

// The tests are outside the package, so that they can use real stores, which import it.

const (
	FewAbsent = fewAbsent
	AbsentFor = absentFor
	SweptKey  = sweptKey
)

var ParseRecord = parseRecord

func (s *Source) SetTimeout(d time.Duration) { s.backlog.timeout = d }

func (s *Source) SetSettle(d time.Duration) { s.backlog.settle = d }

func (s *Source) Rescan() { s.schedule.everything() }

// BeginFinish leaves what a crash at the start of Finish does.
func (s *Source) BeginFinish(batch int64) error {
	return writeNumber(s.history.removals.begunPath(), batch)
}

func (s *Source) IDOf(ctx context.Context, name string) (string, error) {
	info, err := s.store.Stat(ctx, name)
	return stampOf(info).id(name), err
}
