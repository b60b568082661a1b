// Package conform checks that a plugin keeps the contracts of package sdk. It
// sees only the plugin's process, so the plugin may be in any language.
// sdktest.Check and `xflow plugin check` both call it.
//
// Like package wire, it may change in any release.
package conform

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

// patience is how many deadlines one check may take.
const patience = 4

// A Plugin is a program to check.
type Plugin struct {
	Argv []string
	// Deadline is how long it may be silent; see [host.Options].
	Deadline time.Duration
}

// A Case is one service, and what it needs to run. The checks use its settings
// for real: they write to a sink, and acknowledge all that a source holds.
type Case struct {
	Service *wire.Service
	// Settings are as they cross to the plugin, decoded from JSON.
	Settings map[string]any
	// Files are what a parser is given.
	Files []Sample
	// Rows, if not nil, are given to a transform, a formatter or a sink in place of made-up records.
	Rows *sdk.Rows
	// Observe, if not nil, describes all that a sink's writes have done so far.
	Observe func(context.Context) (string, error)
}

// A Sample is a file.
type Sample struct {
	Name string
	Data []byte
}

// An Outcome is how a check ended.
type Outcome string

// The outcomes.
const (
	Passed Outcome = "passed"
	Failed Outcome = "failed"
	// Skipped does not apply, or follows from a failure.
	Skipped Outcome = "skipped"
	// Incomplete lacks something from the [Case].
	Incomplete Outcome = "incomplete"
)

// A Result is the outcome of one check.
type Result struct {
	Check   string  `json:"check"`
	Outcome Outcome `json:"status"`
	// Reason says why it did not pass, and Log what the plugin logged in one that failed.
	Reason string `json:"reason,omitempty"`
	Log    string `json:"log,omitempty"`
}

type check struct {
	name string
	run  func(context.Context) error
}

// A skip is the error of a check that is Skipped, and a lack of one that is Incomplete.
type (
	skip string
	lack string
)

func (s skip) Error() string { return string(s) }
func (l lack) Error() string { return string(l) }

// A subject is a service under test.
type subject struct {
	Case
	host    *host.Host
	program *host.Program
	// id sets this run's data apart from that of earlier runs.
	id, dir   string
	deadline  time.Duration
	log       *transcript
	instances []*host.Instance
	// errs holds the text of every error that the plugin gave.
	errs []string
	// exercise makes the call that a service of this kind lives for.
	exercise func(context.Context, *host.Instance) error
}

func start(p Plugin) (*subject, error) {
	s := &subject{id: strings.ToLower(rand.Text()[:8]), deadline: cmp.Or(p.Deadline, host.DefaultDeadline), log: &transcript{}}
	var err error
	s.host, err = host.Start(host.Options{Deadline: s.deadline, Log: slog.New(s.log)})
	if err == nil {
		s.program = s.host.Program(host.Command{Name: p.Argv[0], Argv: p.Argv})
	}
	return s, err
}

// Describe starts a plugin, and returns its services.
func Describe(ctx context.Context, p Plugin) ([]*wire.Service, error) {
	s, err := start(p)
	if err != nil {
		return nil, err
	}
	defer s.host.Close()
	services, err := s.program.Describe(ctx)
	if log := s.log.since(0); err != nil && log != "" {
		err = fmt.Errorf("%w\nIt printed:\n%s", err, log)
	} else if err == nil && len(services) == 0 {
		err = fmt.Errorf("plugin %s has no services", p.Argv[0])
	}
	return services, err
}

// Run checks one service, and reports each result as it comes. Its error is a
// fault of the surroundings, not a verdict.
func Run(ctx context.Context, p Plugin, c Case, report func(Result)) error {
	s, err := start(p)
	if err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "xflow-check-"); err == nil {
		defer os.RemoveAll(s.dir)
	}
	defer s.host.Close()
	s.Case = c
	for _, c := range s.checks() {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		result := s.run(ctx, c)
		report(result)
		// The rest would fail for the same reason.
		if result.Outcome != Passed && (c.name == describesItself || c.name == takesSettings) {
			break
		}
	}
	return ctx.Err()
}

func (s *subject) checks() []check {
	var own []check
	switch s.kind() {
	case sdk.KindExtract:
		own = s.sourceChecks()
	case sdk.KindParse:
		own = s.parserChecks()
	case sdk.KindTransform:
		own = s.transformChecks()
	case sdk.KindFormat:
		own = s.formatterChecks()
	case sdk.KindLoad:
		own = s.sinkChecks()
	default:
		own = s.stageChecks()
	}
	return slices.Concat(
		[]check{{describesItself, s.description}, {takesSettings, s.settings}}, own,
		[]check{{"keeps secrets", s.secrets}, {"exits with xflow", s.lifeline}})
}

// run adds what every check asks: that the plugin does not hang, panic or exit.
func (s *subject) run(ctx context.Context, c check) Result {
	logged := s.log.len()
	ctx, cancel := context.WithTimeout(ctx, patience*s.deadline)
	defer cancel()
	err := c.run(ctx)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("it did not finish in %s: %w", patience*s.deadline, err)
		s.program.Kill()
	}
	if closing := s.closeAll(); err == nil {
		err = closing
	}
	s.program.Stop()
	log := s.log.since(logged)
	if err == nil && strings.Contains(log, "plugin panicked") {
		err = errors.New("it panicked")
	}
	if reason, ok := errors.AsType[skip](err); ok {
		return Result{Check: c.name, Outcome: Skipped, Reason: string(reason)}
	} else if reason, ok := errors.AsType[lack](err); ok {
		return Result{Check: c.name, Outcome: Incomplete, Reason: s.redact(string(reason))}
	} else if err != nil {
		return Result{Check: c.name, Outcome: Failed, Reason: s.redact(s.note(err).Error()), Log: s.redact(log)}
	}
	return Result{Check: c.name, Outcome: Passed}
}

func (s *subject) kind() sdk.Kind { return sdk.Kind(s.Service.Kind) }

// note keeps an error's text, to be searched for secrets.
func (s *subject) note(err error) error {
	if err != nil {
		s.errs = append(s.errs, err.Error())
	}
	return err
}
