package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/core/internal/retry"
	"github.com/xflow-etl/xflow/core/internal/service"
	"github.com/xflow-etl/xflow/core/internal/store"
	"github.com/xflow-etl/xflow/core/internal/verify"
	"github.com/xflow-etl/xflow/internal/pause"
)

const (
	// Healing takes at most one part in healingParts of the time, and rests for leastRest at least.
	healingParts = 5
	leastRest    = time.Second
	// onceAttempts bounds a single run's healings of a stream, as its source may never stop asking.
	onceAttempts = 4
)

// newBackoff paces work that has failed.
func newBackoff() retry.Backoff { return retry.Backoff{Min: 5 * time.Second, Max: time.Hour} }

// A healer answers a source's asks for one recipient. One pass serves all that have come before it.
type healer struct {
	stream  *stream
	bell    *bell
	backoff retry.Backoff
	// attempts counts its passes.
	attempts int
}

func newHealer(s *stream) *healer { return &healer{stream: s, bell: newBell(), backoff: newBackoff()} }

func (h *healer) run(ctx context.Context) {
	s := h.stream
	h.bell.serve(ctx, func() time.Duration {
		if s.once && h.attempts == onceAttempts {
			return 0
		}
		sv := s.survey(func(string) bool { return true })
		done, err := h.heal(ctx, sv)
		if ctx.Err() != nil || errors.Is(err, errRetired) {
			return 0
		}
		if err != nil {
			s.log.Warn("cannot heal", "cause", err)
		}
		if sv.took > 0 && !s.once {
			pause.For(ctx, max(s.rest(sv.took, healingParts), leastRest))
		}
		if done || s.once {
			h.backoff.Reset()
			return 0
		}
		return h.backoff.Next()
	})
}

// heal makes a pass if any ask is open, and reports whether each has been settled.
func (h *healer) heal(ctx context.Context, sv *survey) (done bool, err error) {
	s := h.stream
	_, asks, err := h.read()
	if err != nil || len(asks) == 0 || s.retired() {
		return err == nil, err
	}
	h.attempts++
	listed, obstacle, err := h.list(ctx, sv)
	if ctx.Err() != nil || errors.Is(err, errRetired) {
		return false, err
	}
	if err != nil {
		return false, errors.Join(err, h.fail(asks, verdict{reason: err.Error()}))
	}
	// Catching up may have brought more. Whatever is raised from here on needs another pass.
	past, asks, err := h.read()
	if err != nil {
		return false, err
	}
	if obstacle != nil {
		return true, h.copy(ctx, sv, asks, obstacle.Error())
	}
	tables, err := h.mend(ctx, sv, listed, asks)
	if err != nil {
		return false, err
	}
	return h.conclude(ctx, sv, findings{listed: listed, tables: tables}, past, asks)
}

// read returns the source's doubts about the past, and those of them that the recipient has yet to be healed of.
func (h *healer) read() (past, asks []store.Doubt, err error) {
	s := h.stream
	past, err = s.doubts.Healing().Past()
	if err != nil || len(past) == 0 {
		return nil, nil, err
	}
	givenUp, err := s.doubts.Healing().GivenUp(s.name)
	if err != nil {
		return nil, nil, err
	}
	peers := s.to.Peers()
	var proved []store.Doubt
	for _, d := range past {
		switch {
		case !d.Heal:
		case d.ProvedAt(s.name) && d.ProvedAt(peers...):
			// The last recipient that it waited for has been retired.
			proved = append(proved, d)
		case !d.ProvedAt(s.name) && !slices.Contains(givenUp, d.ID):
			asks = append(asks, d)
		}
	}
	return past, asks, s.doubts.Prove(proved, s.name, peers)
}

// list returns the source's tables, or the obstacle to comparing any of them.
func (h *healer) list(ctx context.Context, sv *survey) (tables []string, obstacle, err error) {
	route := h.stream.to.Route
	obstacle = verify.Comparable(route)
	if route.Pipeline.TwoWay() {
		obstacle = errors.New("in a two-way pipeline only an operator can tell which side is right")
	}
	if obstacle != nil {
		// A copy for a recipient that is away would only fill the outbox.
		_, err := h.stream.step(ctx, func(context.Context) error { return nil })
		return nil, obstacle, err
	}
	tables, err = sv.list(ctx)
	if errors.Is(err, service.ErrCannotScan) {
		return nil, err, nil
	}
	return tables, nil, err
}

// mend makes a pass over those of the source's tables that are asked for.
func (h *healer) mend(ctx context.Context, sv *survey, listed []string, asks []store.Doubt) ([]*table, error) {
	s := h.stream
	p := &pass{repair: true, check: sv.check, stepped: func(t *table) error {
		if !t.hasNoDrift() {
			return nil
		}
		// An audit may have found the same drift.
		return s.audits.Clear(t.name)
	}}
	for _, name := range listed {
		if slices.ContainsFunc(asks, func(d store.Doubt) bool { return covers(d, name) }) {
			p.tables = append(p.tables, &table{name: name})
		}
	}
	err := p.run(ctx)
	total := sum(p.tables)
	if err == nil {
		logTables(s.log, "healed a table", p.tables)
		s.log.Info("a healing has ended", total.attrs(sv.took)...)
	}
	return p.tables, errors.Join(err, s.audits.Count(store.Repairs{Healed: total.mended}))
}

// conclude ends the doubts that a pass has disproved, and keeps why it has not healed the other asks.
func (h *healer) conclude(ctx context.Context, sv *survey, found findings, past, asks []store.Doubt) (done bool, err error) {
	s := h.stream
	if found.unfollowed, err = s.doubts.Healing().Reviewed(); err != nil {
		return false, err
	}
	if err := s.prove(found, past); err != nil {
		return false, err
	}
	done = true
	var copies []store.Doubt
	var why string
	for _, d := range asks {
		switch v := found.judge(d); {
		case v.reason == "":
		case v.copy:
			copies, why = append(copies, d), v.reason
		default:
			s.log.Warn("a table is not healed", "table", d.Table, "cause", v.reason)
			done = done && v.final
			if err := h.fail([]store.Doubt{d}, v); err != nil {
				return false, err
			}
		}
	}
	return done, h.copy(ctx, sv, copies, why)
}

func (h *healer) fail(asks []store.Doubt, v verdict) error {
	reason := strings.ReplaceAll(v.reason, "\n", "; ")
	for _, d := range asks {
		if err := h.stream.doubts.Healing().Fail(d, h.stream.name, reason, v.final); err != nil {
			return err
		}
	}
	return nil
}

// copy answers some asks with a fresh copy, which leaves them in doubt, and waits until that has arrived.
func (h *healer) copy(ctx context.Context, sv *survey, asks []store.Doubt, why string) error {
	if len(asks) == 0 {
		return nil
	}
	s := h.stream
	start := time.Now()
	s.log.Warn("sending a fresh copy, since the source has missed changes and cannot be compared", "cause", why)
	if err := s.to.Resync("the source has missed changes, and " + why); err != nil {
		return err
	}
	reason := fmt.Sprintf("it was sent a fresh copy, which removes no rows, since it cannot be compared: %s", why)
	if err := h.fail(asks, verdict{reason: reason, final: true}); err != nil {
		return err
	}
	// The copy goes on by itself. This only spaces it from the next, and shows its own faults as holds.
	_ = s.to.CatchUp(ctx)
	sv.took += time.Since(start)
	return nil
}
