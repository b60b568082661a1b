package conform

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/xflow-etl/xflow/sdk"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

const (
	describesItself = "describes itself"
	takesSettings   = "takes its settings"
)

// exitGrace is how long a plugin may outlive xflow.
const exitGrace = 10 * time.Second

// Small limits make even a small sample span batches.
var (
	small = sdk.Limits{Bytes: 4 << 10, Rows: 3}
	large = sdk.Limits{Bytes: 4 << 20, Rows: 50_000}
)

// errStop is what the checks give a plugin to stop it midway.
var errStop = errors.New("stopped by the check")

// open returns an instance with the case's settings, which is closed when the check ends.
func (s *subject) open(changes ...func(*host.Spec)) *host.Instance {
	spec := host.Spec{
		Kind: s.kind(), Code: s.Service.Code, Settings: marshal(s.Settings),
		Node: "local", Pipeline: "check", Block: s.Service.Code, Once: true, Batch: large,
	}
	switch s.kind() {
	case sdk.KindExtract:
		spec.DataDir, spec.State = filepath.Join(s.dir, "data"), state{}.page
	case sdk.KindParse, sdk.KindTransform, sdk.KindFormat:
		spec.DataDir = filepath.Join(s.dir, "data")
	case sdk.KindLoad:
		spec.DataDir, spec.Origins = filepath.Join(s.dir, "data"), []string{"local"}
	}
	for _, change := range changes {
		change(&spec)
	}
	in := s.host.Instance(spec, func(context.Context) (*host.Program, error) {
		// A node would start it again, and hide that it had ended.
		if fate := s.program.Fate(); fate != nil {
			return nil, fmt.Errorf("its process ended: %w", fate)
		}
		return s.program, nil
	})
	s.instances = append(s.instances, in)
	return in
}

func within(limits sdk.Limits) func(*host.Spec) { return func(s *host.Spec) { s.Batch = limits } }

func marshal(settings map[string]any) []byte {
	data, err := json.Marshal(settings)
	if err != nil || settings == nil {
		return []byte("{}")
	}
	return data
}

// closeAll waits for the calls in progress, as Close does.
func (s *subject) closeAll() error {
	for _, in := range s.instances {
		in.Close()
	}
	s.instances = nil
	if fate := s.program.Fate(); fate != nil {
		return fmt.Errorf("its process ended: %w", fate)
	}
	return nil
}

// stopped checks that a call which was given up has ended.
func (s *subject) stopped() error {
	if err := s.closeAll(); err != nil {
		return fmt.Errorf("it must return when its context ends or emit fails, but %w", err)
	}
	return nil
}

// cancelSoon makes a call that is given up after a moment, whatever its outcome.
func (s *subject) cancelSoon(ctx context.Context, in *host.Instance, call func(context.Context) error) error {
	if err := in.Open(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Millisecond)
	defer cancel()
	_ = s.note(call(ctx))
	return nil
}

// refusal checks that an error for input which can never succeed is marked so.
func (s *subject) refusal(what string, err error) error {
	if s.note(err) == nil || errors.Is(err, sdk.ErrBad) {
		return nil
	}
	return fmt.Errorf("%s gave an error that is not marked as bad input (sdk.Bad, or DATA_LOSS), so xflow would try it for ever: %w", what, err)
}

// borrowing makes a call with input that the plugin shares, and must leave as it is.
func borrowing(ctx context.Context, in *host.Instance, input []byte, call func(host.Data) (host.Data, error)) ([]byte, error) {
	lent, err := in.Lend(ctx, input)
	if err != nil {
		return nil, err
	}
	defer lent.Release()
	out, err := call(lent)
	defer out.Release()
	if err == nil && !bytes.Equal(lent.Bytes, input) {
		err = errors.New("it changed its input, which is borrowed and read-only")
	}
	return bytes.Clone(out.Bytes), err
}

var settingName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// reserved lists the settings that xflow takes before a plugin sees its block.
var reserved = map[sdk.Kind][]string{
	sdk.KindExtract: {"at"}, sdk.KindParse: {"pattern"}, sdk.KindTransform: {"at"}, sdk.KindFormat: {"at"}, sdk.KindLoad: {"at", "route"},
}

func (s *subject) description(ctx context.Context) error {
	if err := host.CheckService(s.Service); err != nil {
		return err
	}
	if c := sdk.Content(s.Service.Carries); c != "" && c != sdk.ContentFiles && c != sdk.ContentRecords {
		return fmt.Errorf("it carries %q, which is neither %q nor %q", c, sdk.ContentFiles, sdk.ContentRecords)
	}
	var names []string
	for _, setting := range s.Service.Settings {
		switch name := setting.Name; {
		case !settingName.MatchString(name):
			return fmt.Errorf("setting %q cannot be written in HCL", name)
		case slices.Contains(names, name):
			return fmt.Errorf("it has two settings named %q", name)
		case slices.Contains(reserved[s.kind()], name):
			return fmt.Errorf("setting %q is xflow's own in a %s block, and would never reach the plugin", name, s.kind())
		}
		names = append(names, setting.Name)
	}
	if err := s.program.Ping(ctx); err != nil {
		return fmt.Errorf(`it must serve gRPC's health check under the name "plugin": %w`, err)
	}
	return nil
}

func (s *subject) settings(ctx context.Context) error {
	known := map[string]bool{}
	for _, setting := range s.Service.Settings {
		if known[setting.Name] = true; setting.Required && s.Settings[setting.Name] == nil {
			return lack(fmt.Sprintf("it needs the setting %q", setting.Name))
		}
	}
	for name := range s.Settings {
		if !known[name] {
			return fmt.Errorf("it has no setting %q", name)
		}
	}
	if err := s.program.Validate(ctx, s.kind(), s.Service.Code, marshal(s.Settings)); err != nil {
		return fmt.Errorf("validate: %w", err)
	}
	if err := s.open().Open(ctx); err != nil {
		return fmt.Errorf("open: %w", err)
	}
	return nil
}

// lifeline is the last check, since the host answers no more.
func (s *subject) lifeline(ctx context.Context) error {
	if err := s.program.Ping(ctx); err != nil {
		return err
	}
	defer s.program.Kill()
	s.host.HangUp()
	for limit := time.Now().Add(exitGrace); s.program.Fate() == nil; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(limit) || ctx.Err() != nil {
			return errors.New("it would outlive xflow; it must call Host.Lifeline, and exit when that returns")
		}
	}
	return nil
}
